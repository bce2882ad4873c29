"""What registries write in place of a date or an age that they do not know, or that has not come."""

from datetime import date

from multimorbid.records import Clock
from multimorbid.tables.dates import day_of, is_among

# The earliest takes in the zeros of many databases and the codes of CPRD and HES. Then come those of UK Biobank, and
# the usual ceilings.
_EARLIEST, _LATEST = day_of(date(1901, 1, 1)), day_of(date(2500, 1, 1))
_DATES = ("1902-02-02", "1903-03-03", "1909-09-09", "2037-07-07", "2079-06-06", "2099-12-31")
_AGES = "-999, -99, -9, 999, 9999"


def is_placeholder(time: str, clock: Clock = "date") -> str:
    if clock != "date":
        return f"{time} IN ({_AGES})"
    # Most dates lie in the first range, and need no other test.
    usual = f"{time} BETWEEN {day_of(date(1910, 1, 1))} AND {day_of(date(2037, 1, 1))}"
    listed = f"{time} <= {_EARLIEST} OR {time} >= {_LATEST} OR {is_among(time, _DATES)}"
    return f"CASE WHEN {usual} THEN false ELSE {listed} END"


def unless_placeholder(time: str, clock: Clock = "date") -> str:
    return f"CASE WHEN NOT ({is_placeholder(time, clock)}) THEN {time} END"


def with_unknown_dates(events: str, clock: Clock = "date") -> str:
    unknown = is_placeholder('"time"', clock)
    return f"""SELECT * REPLACE (CASE WHEN {unknown} THEN '-Infinity' ELSE "time" END AS "time") FROM ({events})"""
