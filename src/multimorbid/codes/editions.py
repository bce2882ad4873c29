"""What national editions of ICD-10 add to a column of diagnoses, and what only looks like ICD-10."""

import re
from collections.abc import Callable, Mapping

from multimorbid.codes import icd10

_PAIR = re.compile(r"(?<=[\dA-Za-z])\s*[*+†&#]\s*(?=[A-Za-z]\d\d)")
# Germany's marks of certainty (G confirmed, Z past, V suspected, A excluded) and of the side (R, L, B), in any order.
_GERMAN = re.compile(r"([A-Z]\d\d(?:\.?\d\d?)?)[-.†*+! ]*[RLB]? ?([GZVA])? ?[RLB]?")
_NOT_HELD = {"V": "Diagnosis marked as suspected (ICD-10-GM)", "A": "Diagnosis marked as excluded (ICD-10-GM)"}
# Other countries subdivide codes by letters from A onwards, so that few of their rows end in G or V.
_GERMAN_SHARE = 0.05
_MORPHOLOGY = re.compile(r"M[89]\d{3}/?[012369]")
_ICPC = re.compile(r"([ABDFHKLNPRSTUWXYZ])(\d\d)(\.[01]\d)?")

Rows = Mapping[str, int]
"""The rows that each code of a column has."""


def parts(text: str) -> list[str]:
    """A Nordic cell may hold a manifestation with its cause, as in H36.0*E11.3."""
    return _PAIR.split(text)


def _share(column: Rows, holds: Callable[[str], object]) -> float:
    return sum(rows for code, rows in column.items() if holds(code.strip().upper())) / max(sum(column.values()), 1)


def _certainty(code: str) -> str | None:
    marked = _GERMAN.fullmatch(code)
    return marked[2] if marked else None


def looks_like_icpc(column: Rows) -> bool:
    """ICPC lacks nine of ICD-10's letters, numbers its diagnoses from 70, and keeps 30 to 69 for procedures."""

    def numbered(low: int, high: int) -> float:
        return _share(column, lambda code: (found := _ICPC.fullmatch(code)) and low <= int(found[2]) <= high)

    chapters = {code.strip()[:1].upper() for code in column}
    return len(chapters) > 1 and numbered(0, 99) > 0.95 and numbered(70, 99) > max(numbered(30, 69), 0.2)


class Edition:
    """How one column of ICD-10 is to be read. `is_german` is `None` where the codes must tell."""

    def __init__(self, column: Rows, is_german: bool | None) -> None:
        if is_german is None:  # A mark after a dot and a space is no subdivision, nor the NHS's mark of an asterisk.
            shown = _share(column, lambda code: _certainty(code) in ("G", "V") or re.search(r"\.\d+ +[AZ]$", code))
            is_german = shown > _GERMAN_SHARE
        self.is_german = is_german
        # Without its slash, a tumour's morphology may spell a bone disease of ICD-10-CM.
        shaped = {code: rows for code, rows in column.items() if _MORPHOLOGY.fullmatch(code.strip().upper())}
        self._has_morphology = bool(shaped) and _share(shaped, icd10.begins_american_code) <= 0.5

    def why_no_diagnosis(self, text: str) -> str | None:
        code = text.strip().upper()
        if self._has_morphology and _MORPHOLOGY.fullmatch(code):
            return "Morphology of a tumour"
        return _NOT_HELD.get(_certainty(code) or "") if self.is_german else None

    def unmarked(self, text: str) -> str:
        marked = _GERMAN.fullmatch(text.strip().upper()) if self.is_german else None
        return marked[1] if marked else text
