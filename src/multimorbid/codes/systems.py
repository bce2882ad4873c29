"""Tells which system each code belongs to, and gives it one spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from multimorbid.codes import editions, icd9, icd10, read
from multimorbid.codes.editions import Rows
from multimorbid.errors import InputError
from multimorbid.tables import MISSING, key

ICD = ("icd10", "icd9", "mixed")
_NAMES = {
    "icd10": r"(10|0|100|00)|.*(icd10|icdx)(?!.*pcs).*|.*2168401113883(63|690)|sks",
    "icd9": r"(9|09|90)|.*icd9(?!.*(proc|pcs)).*|.*21684011138836103",
    "mixed": r"icd|mixed",
    "read": r"read(v|version)?[23]?|(read)?ctv[23](id)?|.*readinfo.*|.*readv2.*",
    "snomed": r".*snomed.*|sct|.*2168401113883696",
    "medcode": r"(cprd)?(gold)?med",
    "medcodeid": r"(cprd)?(aurum)?medid",
    "opcs": r"opcs4?\d*",
    "icpc": r".*icpc.*",
    "medicine": r"medicines?|medications?|drugs?|atc|ndc|bnf|dmd|prod(id)?|.*rxnorm.*",
}
_ROUNDED = re.compile(r"(\d[.,])?\d+[eE]\+\d\d")


class Code(NamedTuple):
    system: str
    """icd10, icd9, mixed (it could be either), another of `_NAMES`, other, or the source's own word."""
    text: str


@cache
def system_named(name: str | None) -> str | None:
    if name is None or name.strip().lower() in MISSING:
        return None
    short = re.sub("codes?", "", key(name))
    return next((system for system, pattern in _NAMES.items() if re.fullmatch(pattern, short)), key(name))


def plain(text: str) -> str:
    """With single spaces, one form of each accented letter, and no ".0" after a number too long to be ICD-9."""
    return re.sub(r"^(\d{6,})\.0$", r"\1", " ".join(unicodedata.normalize("NFKC", text).split()))


def is_blank(code: str) -> bool:
    return code.strip().lower() in MISSING


def spelled(system: str, code: str) -> Code | None:
    """The one spelling of a code, or `None` if it cannot be of this system."""
    if system == "mixed":
        return _either(code)
    if system in ICD:
        text = (icd10 if system == "icd10" else icd9).normalise(code)
    elif system == "read":
        text = read.normalise(code)
    elif system == "opcs":
        text = code.strip().upper().replace(".", "")
    elif system == "medcode":  # Lists that have passed through pandas write 93 as 93.0.
        text = code.strip().removesuffix(".0")
    else:
        text = plain(code).casefold()
    return Code(system, text) if text else None


def _either(code: str) -> Code | None:
    tenth, ninth = icd10.normalise(code), icd9.normalise(code)
    if tenth and ninth:
        could_be_tenth = icd10.begins_american_code(tenth)
        if could_be_tenth and icd9.is_complete(ninth):
            return Code("mixed", tenth)
        if could_be_tenth or not icd9.exists(ninth):
            ninth = None
    return Code("icd9", ninth) if ninth else Code("icd10", tenth) if tenth else None


def refuse_rounded(codes: Iterable[str], place: str) -> None:
    if rounded := next((code for code in codes if "+" in code and _ROUNDED.search(code)), None):
        raise InputError(
            f'{place} holds "{rounded[:60]}", a code that has been rounded as a number, as spreadsheets do. '
            "Go back to the original, and keep its codes as text."
        )


def system_of_column(column: Rows) -> str:
    """The system of codes that name none, decided once for them all. "icpc" means that they could be ICD-10 too."""
    column = {code: rows for code, rows in column.items() if not is_blank(code)}
    counts: Counter[str] = Counter()
    for code, rows in column.items():
        counts[_evidence(editions.parts(code.strip())[0])] += rows
    total, ninth, tenth = counts.total(), counts["icd9"] + counts["truncated"], counts["icd10"] + counts["danish"]
    # Many Read codes have the shape of ICD-10, so a minority that only Read could have written decides.
    if counts["read"] > 0.1 * total and counts["read"] + tenth > 0.25 * total:
        return "read"
    if counts["read"] and sum(rows for code, rows in column.items() if read.has_shape(code.strip())) > 0.9 * total:
        return "read"
    if editions.looks_like_icpc(column):
        return "icpc"
    if 2 * (tenth + ninth + counts["either"]) <= total:
        return "other"
    # Denmark went from ICD-8 straight to ICD-10, so its numbers only look like ICD-9.
    if counts["danish"] > counts["icd10"] or (tenth and not counts["icd9"] and counts["truncated"] < 0.05 * total):
        return "icd10"
    return "mixed" if tenth or not ninth else "icd9"


def _evidence(code: str) -> str:
    if read.is_unmistakable(code):
        return "read"
    if code[1:2].isalpha():  # DX01 is more often a made-up name than a Danish record of a fire.
        return "danish" if icd10.normalise(code) and code[1] not in "Xx" else "other"
    if code[0] in "EVev" and "." not in code and icd9.normalise(code):
        found = _either(code)
        # One that only ICD-9 knows may yet be of a national ICD-10, so it weighs no more than a truncated code.
        return {"icd10": "icd10", "icd9": "truncated"}.get(found.system if found else "", "either")
    if icd10.normalise(code):
        return "either" if code[0] in "Vv" else "icd10"
    ninth = icd9.normalise(code)
    if ninth and icd9.exists(ninth):
        return "icd9" if icd9.is_complete(ninth) and len(ninth) > 3 else "truncated"
    return "other"


def as_icd10(code: Code) -> str | None:
    return code.text if code.system == "icd10" else icd9.to_icd10(code.text) if code.system == "icd9" else None
