"""Which of point and comma marks the decimals, and which the thousands."""

import re
from collections.abc import Iterable

_OTHER = {".": ",", ",": "."}
SPACERS = " \xa0\u2009\u202f’\\x27"
"""What sets thousands apart in any locale: spaces of four kinds, and apostrophes, of which SQL needs one escaped."""


def grouped(marks: str) -> str:
    """The pattern of a number whose thousands are set apart by one of these marks."""
    decimals = "".join(mark for mark in ".," if mark not in marks)
    return rf"[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+" + (rf"([{decimals}]\d+)?" if decimals else "")


def number_with(decimal: str) -> str:
    """The pattern of any number with this decimal mark."""
    return rf"[-+]?(\d+[{decimal}]?\d*|[{decimal}]\d+)([eE][-+]?\d+)?|{grouped(thousands_beside(decimal))}"


def thousands_beside(decimal: str) -> str:
    return _OTHER[decimal] + SPACERS


def decimal_mark(values: Iterable[str]) -> str | None:
    """The mark that most numbers show, or `None` if all fit both, as 12, 12.500 and 12,500 do."""
    point, comma = (re.compile(number_with(mark)) for mark in ".,")
    lead = sum(bool(point.fullmatch(value)) - bool(comma.fullmatch(value)) for value in values)
    return "." if lead > 0 else "," if lead < 0 else None


def number_from(text: str, decimal: str = ".") -> float:
    """One number, such as a cell of a small table. `decimal` decides where its mark could be either."""
    decimal = decimal_mark([text]) or decimal
    if not re.fullmatch(number_with(decimal), text):
        raise ValueError(text)
    return float(re.sub(f"[{thousands_beside(decimal)}]", "", text).replace(",", "."))
