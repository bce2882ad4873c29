"""ICD-9-CM: the spelling of its codes, and their way to ICD-10 through the CMS General Equivalence Mappings."""

import csv
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from multimorbid.codes import icd10

_CODE = re.compile(r"(\d{3}|V\d\d|E\d{3})\.?(\d{0,2})")
_LOST_ZEROS = re.compile(r"(\d\d?)\.(\d\d?)")
# Sweden writes the fourth digit as a letter, from A for 0 to X for 9. Finland adds a letter to the four digits.
_NORDIC = re.compile(r"(\d{3})([A-HWX])|(\d{4})[A-Z]")
_SWEDISH_DIGITS = "ABCDEFGHWX"


def normalise(code: str) -> str | None:
    """A code in upper case without its dot, or `None` if it has not the shape of one."""
    code = code.strip().upper().rstrip("-")
    if parts := _LOST_ZEROS.fullmatch(code):
        return parts[1].zfill(3) + parts[2]
    if parts := _NORDIC.fullmatch(code):
        return parts[3] or f"{parts[1]}{_SWEDISH_DIGITS.index(parts[2])}"
    parts = _CODE.fullmatch(code)
    return parts[1] + parts[2] if parts else None


@cache
def _targets() -> dict[str, list[str]]:
    """Where a mapping needs several codes together, only the first, which names the disease, is kept."""
    targets: dict[str, list[str]] = {}
    with icd10.published("icd9toicd10cmgem.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            usable = row["no_map"] == "0" and int(row["choice_list"]) <= 1
            targets.setdefault(row["icd9cm"], []).extend([row["icd10cm"].upper()] * usable)
    return targets


@cache
def _sorted_codes() -> list[str]:
    return sorted(_targets())


def is_complete(code: str) -> bool:
    return code in _targets()


def _completions(code: str) -> list[str]:
    codes = _sorted_codes()
    return codes[bisect_left(codes, code) : bisect_left(codes, code + "~")]


def exists(code: str) -> bool:
    return bool(_completions(code))


def without_its_zeros(codes: Iterable[str]) -> str | None:
    """A code that shows its column to have been stored as numbers, so that 0389 (sepsis) reads 389 (deafness)."""
    numbers = sorted({code.strip() for code in codes if code.strip().isdigit()})
    if any(code[0] == "0" and len(code) >= 3 for code in numbers):
        return None
    if short := [code for code in numbers if len(code) < 3 and int(code)]:
        return short[0]
    if not any(len(code) > 3 and is_complete(code) for code in numbers):
        return None
    # Among whole codes, those that are not whole were either cut short or lost a zero.
    broken = [code for code in numbers if not is_complete(code)]
    mended = [code for code in broken if is_complete("0" + code) or is_complete("00" + code)]
    return mended[0] if 2 * len(mended) > len(broken) else None


@cache
def to_icd10(code: str) -> str | None:
    """The ICD-10-CM category, within the leaf block, that most of a code's targets lie in, and what more they share.

    A truncated code takes the targets of all its completions, each of which has one vote. A tie goes to the target
    listed first. A code with one digit more than the tables know is cut back.
    """
    completions = _completions(code) or _completions(code[:-1]) * (len(code) > 3 + code.startswith("E"))
    votes = [(target, 1 / len(_targets()[each])) for each in completions for target in _targets()[each]]
    if code.startswith("V"):  # A status, such as a fused joint, is no disease if it need not be.
        votes = [vote for vote in votes if vote[0].startswith("Z")] or votes
    if not votes:
        return None
    for part in (_leaf, lambda target: target[:3]):
        totals: defaultdict[str, float] = defaultdict(float)
        for target, weight in votes:
            totals[part(target)] += weight
        best = max(totals.items(), key=lambda total: round(total[1], 9))[0]
        votes = [vote for vote in votes if part(vote[0]) == best]
    first, last = min(votes)[0], max(votes)[0]
    return next(first[:length] for length in range(len(first), 2, -1) if last.startswith(first[:length]))


def _leaf(code: str) -> str:
    leaf = icd10.group(code, "leaf-blocks")
    return leaf.name if leaf else code[0]
