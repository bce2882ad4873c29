"""UK Biobank's column headers, in each of their spellings, and its fields of first occurrence."""

import re
from functools import cache
from typing import NamedTuple

# The fields run in steps of two through the WHO's categories, from the first field of each stretch.
_FIRST_OCCURRENCES = {
    130000: ("A00-09 A15-28 A30-44 A46 A48-60 A63-71 A74-75 A77-99 B00-09 B15-27 B30 B33-60 B64-83 B85-92 B94-99 "),
    130622: (
        "D50-53 D55-77 D80-84 D86 D89 E00-07 E10-16 E20-32 E34-35 E40-46 E50-56 E58-61 E63-68 E70-80 E83-90 F00-07 "
        "F09-25 F28-34 F38-45 F48 F50-55 F59-66 F68-73 F78-84 F88-95 F98-99 G00-14 G20-26 G30-32 G35-37 G40-41 G43-47 "
        "G50-64 G70-73 G80-83 G90-99 H00-06 H10-11 H13 H15-22 H25-28 H30-36 H40 H42-55 H57-62 H65-75 H80-83 H90-95 "
        "I00-02 I05-13 I15 I20-28 I30-52 I60-74 I77-89 I95 I97-99 J00-06 J09-18 J20-22 J30-47 J60-70 J80-82 J84-86 "
        "J90-96 J98-99 K00-14 K20-23 K25-31 K35-38 K40-46 K50-52 K55-67 K70-77 K80-83 K85-87 K90-93 L00-05 L08 L10-14 "
        "L20-30 L40-45 L50-60 L62-68 L70-75 L80-95 L97-99 M00-03 M05-25 M30-36 M40-43 M45-51 M53-54 M60-63 M65-68 "
        "M70-73 M75-77 M79-96 M99 N00-08 N10-23 N25-37 N39-51 N60-64 N70-77 N80-99 O00-08 O10-16 O20-26 O28-36 O40-48 "
        "O60-75 O80-92 O94-99 P00-05 P07-08 P10-15 P20-29 P35-39 P50-61 P70-72 P74-78 P80-81 P83 P90-96 Q00-07 Q10-18 "
        "Q20-28 Q30-45 Q50-56 Q60-87 Q89-93 Q95-99 "
    ),
}
_NUMBERED = re.compile(r"(?:participant\.)?(?:f[._]?|p|x|n_|s_|ts_)?(\d+)(?:[-._]i?(\d+))?(?:[._](\d+)|_a(\d+))?")
_TITLES = {
    "sex": 31,
    "year of birth": 34,
    "month of birth": 52,
    "date of attending assessment centre": 53,
    "date lost to follow-up": 191,
    "date of death": 40000,
    "date of cancer diagnosis": 40005,
    "type of cancer: icd10": 40006,
    "type of cancer: icd9": 40013,
    "diagnoses - icd10": 41270,
    "diagnoses - icd9": 41271,
    "date of first in-patient diagnosis - icd10": 41280,
    "date of first in-patient diagnosis - icd9": 41281,
}


class Field(NamedTuple):
    number: int
    instance: int = 0
    position: int = 0


def field_of(header: str) -> Field | None:
    header = header.lower()
    if parts := _NUMBERED.fullmatch(header):
        return Field(int(parts[1]), int(parts[2] or 0), int(parts[3] or parts[4] or 0))
    title = header.partition("|")[0].strip()
    instance, position = (re.search(rf"\| *{word} (\d+)", header) for word in ("instance", "array"))
    if title in _TITLES:
        return Field(_TITLES[title], int(instance[1]) if instance else 0, int(position[1]) if position else 0)
    return None


def first_occurrence_in(header: str) -> str | None:
    """The ICD-10 category whose first date a column holds."""
    if titled := re.match(r"date[ _.]([a-z]\d\d)[ _.]first[ _.]reported", header, re.IGNORECASE):
        return titled[1].upper()
    field = field_of(header)
    return _categories().get(field.number) if field else None


@cache
def _categories() -> dict[int, str]:
    categories: dict[int, str] = {}
    for first, spans in _FIRST_OCCURRENCES.items():
        codes = [f"{span[0]}{n:02}" for span in spans.split() for n in range(int(span[1:3]), int(span[-2:]) + 1)]
        categories |= {first + 2 * step: code for step, code in enumerate(codes)}
    return categories
