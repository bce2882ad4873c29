"""Read codes: five characters name a concept, and two more digits may name one of its terms. Case matters.

A term is not always a synonym: under ZV104, term 14 is cancer of the ovary and term 16 cancer of the testis.
"""

import re

_PREFERRED_TERM = "00"
_CONCEPT = r"(?=[0-9A-Za-z.]{5})[0-9A-Za-z]+\.*"
_WHOLE = re.compile(rf"(?=.{{5}}(\d\d)?$){_CONCEPT}(\d\d)?")
_ONLY_READ = re.compile(
    r"([0-9A-Za-z][0-9A-Za-z.]{3}\.|(?=.{0,3}\d)[0-9A-Z][0-9A-Za-z]{3}[a-z]|X[aE](?![a-z]{3})\w{3})(\d\d)?"
)


def normalise(code: str) -> str:
    """With the dots that fill a concept, and as it was before a program took it for a number or an ellipsis."""
    code = re.sub(r"^(\d{5}|\d{7})\.0$", r"\1", code.strip().replace("…", "..."))
    return code + "0" if re.fullmatch(r"\d{4}\.\d", code) else code.ljust(5, ".")


def has_shape(code: str) -> bool:
    return bool(_WHOLE.fullmatch(code))


def is_unmistakable(code: str) -> bool:
    return bool(_ONLY_READ.fullmatch(code))


def concept(code: str) -> str:
    return code[:5] if len(code) == 7 and code[5:].isdigit() else code


def preferred(code: str) -> str:
    """The code of the term that stands for the concept itself."""
    return concept(code) + _PREFERRED_TERM


def listed_as(code: str) -> tuple[str, str]:
    """The entries that hold a code: its concept, which takes every term, and its own term."""
    return concept(code), preferred(code) if code == concept(code) else code
