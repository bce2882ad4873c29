"""What registries write in place of a date or an age that they do not know, or that has not come."""

from datetime import date

from multimorbid.records import Clock
from multimorbid.tables.dates import day_of, is_among

# The earliest takes in the zeros of many databases and the codes of CPRD and HES. Then come those of UK Biobank, and
# the usual ceilings.
_EARLIEST, _LATEST = day_of(date(1901, 1, 1)), day_of(date(2500, 1, 1))
_DATES = ("1902-02-02", "1903-03-03", "1909-09-09", "2037-07-07", "2079-06-06", "2099-12-31")
_AGES = "-999, -99, -9, 999, 9999"


def _replaced(time: str, instead: str, clock: Clock) -> str:
    if clock != "date":
        return f"CASE WHEN {time} IN ({_AGES}) THEN {instead} ELSE {time} END"
    # Most dates lie in the first range, and need no other test.
    usual = f"{time} BETWEEN {day_of(date(1910, 1, 1))} AND {day_of(date(2037, 1, 1))}"
    listed = f"{time} <= {_EARLIEST} OR {time} >= {_LATEST} OR {is_among(time, _DATES)}"
    return f"CASE WHEN {usual} THEN {time} WHEN {listed} THEN {instead} ELSE {time} END"


def unless_placeholder(time: str, clock: Clock = "date") -> str:
    return _replaced(time, "NULL", clock)


def with_unknown_dates(events: str, clock: Clock = "date") -> str:
    time = _replaced('"time"', "'-Infinity'", clock)
    return f'SELECT * REPLACE ({time} AS "time") FROM ({events})'
