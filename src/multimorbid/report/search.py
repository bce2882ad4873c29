"""The words and codes by which a reader may look for a condition."""

import csv
import re
from functools import cache
from pathlib import Path

from multimorbid.network import DEATH

_ICD_10 = re.compile(r"([A-Z]\d\d)(?:-([A-Z]\d\d))?")


def search_terms(condition: str, label: str) -> list[str]:
    """In lower case: its label and code, the ICD-10 categories within it, and the common names of what it holds."""
    categories, own = _categories(condition), f" {_plain(label)} "
    terms = [label, condition, *categories, *["mortality"] * (condition == DEATH)]
    for codes, names in _synonyms():
        # A condition from a code list has no ICD-10 code, but may go by one of the names.
        if codes.intersection(categories) if categories else any(f" {_plain(name)} " in own for name in names):
            terms += names
    return list(dict.fromkeys(term.lower() for term in terms))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.lower())


def _categories(condition: str) -> list[str]:
    if not (found := _ICD_10.fullmatch(condition)):
        return []
    first, last = (100 * ord(code[0]) + int(code[1:]) for code in (found[1], found[2] or found[1]))
    return [f"{chr(number // 100)}{number % 100:02}" for number in range(first, last + 1)]


@cache
def _synonyms() -> list[tuple[set[str], list[str]]]:
    with Path(__file__).with_name("synonyms.csv").open(encoding="utf-8") as file:
        return [(set(_categories(row["codes"])), row["names"].split("|")) for row in csv.DictReader(file)]
