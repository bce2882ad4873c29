"""Dates in any usual spelling, as days since 1970-01-01. Nothing is guessed where two readings fit."""

import re
from collections.abc import Iterable
from datetime import date

from multimorbid.errors import InputError
from multimorbid.settings.base import option
from multimorbid.tables.sql import let, literals, quoted, refusal
from multimorbid.tables.table import InputTable, is_missing, trimmed

_EPOCH = date(1970, 1, 1)
_COUNTS = {  # The origin, and how many units make a day.
    "excel": (date(1899, 12, 30), 1),
    "stata": (date(1960, 1, 1), 1),
    "sas": (date(1960, 1, 1), 1),
    "spss": (date(1582, 10, 14), 86_400),
    "r": (_EPOCH, 1),
    "unix": (_EPOCH, 86_400),
}
_EITHER_ORDER = r"(\d\d?)[-/. ](\d\d?)[-/. ](\d{4})(?:[ T].*)?"
_SHORT_YEAR = r"\d\d?[-/. ]?(?:[A-Za-z]{3}|[-/.]\d\d?[-/.])[-/. ]?\d\d(?:[ :].*)?"
_YEAR_OR_COMPACT_DATE = r"((18[89]|19\d|2[012]\d)\d([01]\d[0-3]\d)?|[29]999(0101|1231))(\.0)?"
_TIME_OF_DAY = r"[ T:]\d\d?:\d\d.*$"
_UNAMBIGUOUS = (
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"%d{mark}%{month}{mark}%Y" for mark in ("", "-", " ", "/") for month in "bB"),
    *(f"%{month} %d{comma} %Y" for comma in ("", ",") for month in "bB"),
)
_NO_DATE = "which is not a date. Write dates as YYYY-MM-DD, or leave the cell blank."
_CENTURY = "whose century is unclear. Write years with four digits."
_ORDERS = "Give --dates day-first or --dates month-first."


def day_of(day: date) -> float:
    return float((day - _EPOCH).days)


def day_given(text: str, setting: str) -> float:
    try:
        return day_of(date.fromisoformat(text))
    except ValueError:
        raise InputError(f"{option(setting)} cannot be {text!r}. Write the date as YYYY-MM-DD.") from None


def days(value: str) -> str:
    """SQL for a DATE or TIMESTAMP as whole days. Without its time, a discharge cannot follow that day's death."""
    return f"({value}::DATE - DATE '1970-01-01')::DOUBLE"


def date_of(day: str) -> str:
    return f"(DATE '1970-01-01' + floor({day})::INTEGER)"


def is_among(day: str, dates: Iterable[str]) -> str:
    return f"{day} IN ({', '.join(str(day_of(date.fromisoformat(text))) for text in dates)})"


def read_date(table: InputTable, column: str, *, beside: Iterable[str] = (), strict: bool = True) -> str:
    """SQL for a column of dates. Those `beside` it in the table may settle the order of day and month.

    A year stands for 1 July and a month for its 15th. What is no date stops the scan if `strict`, and else is NULL.
    """
    if table.types[column].startswith(("DATE", "TIMESTAMP")):
        return f"floor(epoch({quoted(column)}) / 86400)"  # NULL if infinite, and quicker than a cast to DATE.
    text, sample = table.raw(column), table.sample(column)
    are_numbers = sample and all(re.fullmatch(r"-?\d+(\.\d+)?(e\+?\d+)?", value) for value in sample)
    if are_numbers and (counted := _counted(table, column, strict)):
        return counted
    order = _order(table, column, [column, *beside])
    usual = _usual_spelling(text, sample, order)
    if sample and not re.fullmatch(r"\d{4}-\d\d-\d\d.*", sample[0]):
        readable = (
            f"SELECT count({_any_spelling('day_text', order)}) FROM unnest([{literals(sample)}]) AS sample(day_text)"
        )
        if not table.fetch(readable)[0][0]:
            advice = _CENTURY if re.fullmatch(_SHORT_YEAR, sample[0]) else _NO_DATE
            raise InputError(f'{table.place(column)} holds "{sample[0]}", {advice}')
    place = table.place(column)
    doubts = [
        f"WHEN regexp_full_match(day_text, '{_SHORT_YEAR}') THEN {refusal(place, 'day_text', _CENTURY)}",
        _wrong_order(place, "day_text", order),
        f"WHEN NOT {is_missing('day_text')} THEN {refusal(place, 'day_text', _NO_DATE)}" * strict,
    ]
    unusual = let(
        "day_text", trimmed(text), f"coalesce({_any_spelling('day_text', order)}, CASE {' '.join(doubts)} END::DATE)"
    )
    return days(f"coalesce({usual}, CASE WHEN {text} IS NOT NULL THEN {unusual} END)")


def _counted(table: InputTable, column: str, strict: bool) -> str | None:
    """SQL for numbers that count from an origin, or `None` if they are years or YYYYMMDD."""
    sample = table.sample(column)
    spelled = sum(bool(re.fullmatch(_YEAR_OR_COMPACT_DATE, value)) for value in sample)
    # Counts of days seldom look like years or YYYYMMDD, so where most do, the rest are faulty dates.
    if spelled == len(sample) or (spelled > 0.8 * len(sample) and table.dates not in _COUNTS):
        return None
    if table.dates not in _COUNTS:
        choices = ", ".join(_COUNTS)
        advice = f"If it counts from a program's origin, name that with --dates ({choices})."
        raise InputError(f'{table.place(column)} holds numbers such as "{sample[0]}", not dates. {advice}')
    origin, units = _COUNTS[table.dates]
    return f"(floor({table.number(column, strict=strict)} / {units}) + {day_of(origin)})"


def _order(table: InputTable, column: str, witnesses: list[str]) -> str | None:
    """ "day-first", "month-first", or `None` if no date in sight depends on it."""
    if table.dates in ("day-first", "month-first"):
        return table.dates
    if not any(re.fullmatch(_EITHER_ORDER, value) for value in table.sample(column)):
        return None
    texts = [name for name in dict.fromkeys(witnesses) if table.types[name] == "VARCHAR"]
    for name in texts:
        for value in table.sample(name):
            if order := _order_shown_by(value):
                return order
    for name in texts:
        shows = r"^\s*((1[3-9]|2\d|3[01])[-/. ](0?[1-9]|1[012])|(0?[1-9]|1[012])[-/. ](1[3-9]|2\d|3[01]))[-/. ]\d{4}"
        query = f"SELECT trim({quoted(name)}) FROM {table.sql} WHERE regexp_matches({quoted(name)}, '{shows}') LIMIT 1"
        for (value,) in table.fetch(query):
            return _order_shown_by(value)
    for value in table.sample(column):
        if (parts := re.fullmatch(_EITHER_ORDER, value)) and int(parts[1]) != int(parts[2]):
            raise InputError(f'{table.place(column)} holds "{value}", whose day and month could be swapped. {_ORDERS}')
    return None


def _order_shown_by(value: str) -> str | None:
    parts = re.fullmatch(_EITHER_ORDER, value)
    if not parts or not 1 <= min(int(parts[1]), int(parts[2])) <= 12 < max(int(parts[1]), int(parts[2])) <= 31:
        return None
    return "day-first" if int(parts[1]) > 12 else "month-first"


def _in_order(text: str, order: str) -> str:
    spelled = r"\3-\2-\1" if order == "day-first" else r"\3-\1-\2"
    rewritten = f"regexp_replace({text}, '^{_EITHER_ORDER}$', '{spelled}')"
    return f"CASE WHEN regexp_full_match({text}, '{_EITHER_ORDER}') THEN try_cast({rewritten} AS DATE) END"


def _wrong_order(place: str, text: str, order: str | None) -> str:
    if order is None:
        fits = f"coalesce({_in_order(text, 'day-first')}, {_in_order(text, 'month-first')})"
        advice = f"but other dates there do not tell day from month. {_ORDERS}"
    else:
        fits = _in_order(text, "month-first" if order == "day-first" else "day-first")
        advice = f"which is not {order}. Write all dates one way, and check --dates."
    return f"WHEN {fits} IS NOT NULL THEN {refusal(place, text, advice)}"


def _usual_spelling(text: str, sample: list[str], order: str | None) -> str:
    """A quick reading of the spelling that the column starts with. It is NULL for any other."""
    first = sample[0] if sample else ""
    if order and (parts := re.fullmatch(r"\d\d?([-/.])\d\d?\1\d{4}", first)):
        spelling = parts[1].join(["%d", "%m", "%Y"] if order == "day-first" else ["%m", "%d", "%Y"])
        return f"CASE WHEN {text} LIKE '%{parts[1]}____' THEN try_strptime({text}, '{spelling}')::DATE END"
    if re.fullmatch(r"\d{8}", first):
        return f"CASE WHEN {text} LIKE '________' THEN try_strptime({text}, '%Y%m%d')::DATE END"
    if re.fullmatch(r"\d\d[A-Za-z]{3}\d{4}", first):
        return f"CASE WHEN {text} LIKE '_________' THEN try_strptime({text}, '%d%b%Y')::DATE END"
    if re.fullmatch(r"\d{4}", first):
        return f"""CASE WHEN {text} LIKE '____' AND {text} BETWEEN '1880' AND '2299'
            THEN try_cast({text} || '-07-01' AS DATE) END"""
    return f"CASE WHEN {text} LIKE '____-__-__%' THEN try_cast({text} AS DATE) END"


def _any_spelling(text: str, order: str | None) -> str:
    day_first, month_first = _in_order(text, "day-first"), _in_order(text, "month-first")
    ordered = _in_order(text, order) if order else f"CASE WHEN {day_first} = {month_first} THEN {day_first} END"
    without_time = f"regexp_replace({text}, '{_TIME_OF_DAY}', '')"
    return f"""CASE
        WHEN regexp_full_match({text}, '(18[89]|19\\d|2[012]\\d)\\d(\\.0)?') THEN (left({text}, 4) || '-07-01')::DATE
        WHEN regexp_full_match({text}, '\\d{{4}}[-/]\\d\\d') THEN try_cast(replace({text}, '/', '-') || '-15' AS DATE)
        WHEN regexp_full_match({text}, '\\d{{8}}(\\.0)?') THEN try_strptime(left({text}, 8), '%Y%m%d')::DATE
        WHEN regexp_matches({text}, '\\d{{4}}')
            THEN coalesce({ordered}, try_strptime({without_time}, [{literals(_UNAMBIGUOUS)}])::DATE)
        END"""
