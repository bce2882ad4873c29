"""Several codes in one cell."""

import re

_ICD = re.compile(r"([A-Za-z]\d[\dA-Za-z]|\d{3})[.\dA-Za-z-]{0,5}[†‡*+!]?")
_ANY_CODE = re.compile(r"(?=.*\d)[.\dA-Za-z-]{3,20}[†‡*+!]?")
# A space or a stroke may as well stand inside a name, so only ICD codes are parted by one.
_SEPARATORS = ((re.compile(r"\s*[,;|][\s,;|]*"), _ANY_CODE), (re.compile(r"[\s,;|/]+"), _ICD))
_LIST_MARKS = re.compile(r"""[][{}"']""")


def codes_in(cell: str) -> list[str]:
    """Each code, if the cell holds nothing but codes and separators. Any other cell is one code, as it stands."""
    bare = _LIST_MARKS.sub("", cell).strip()
    for separator, shape in _SEPARATORS:
        parts = [part for part in separator.split(bare) if part]
        if parts and parts != [cell.strip()] and all(map(shape.fullmatch, parts)):
            return parts
    return [cell]
