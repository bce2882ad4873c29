"""What became of every row of measurements."""

import pandas as pd

from multimorbid.cohort.measurements.plan import Measure, Outcome
from multimorbid.cohort.measurements.series import Counts
from multimorbid.outputs import first_few
from multimorbid.records import Notice

COLUMNS = ["measurement", "unit", "outcome", "rows", "people"]
# The words of the table; and for a fault, those of its warning, with the cure.
_WORDS = {
    Outcome.NO_PERSON: (
        "Person missing from the people table",
        "because their person is not in the table of people",
        "Check that the identifiers are spelt alike, leading zeros included.",
    ),
    Outcome.LEFT_OUT: ("Person left out of the cohort",),
    Outcome.NO_NAME: ("No name", "for want of a name", "Fill it in on every row."),
    Outcome.BLANK: ("No value",),
    Outcome.FREE_TEXT: ("Free text", "because they have too many different texts", "Group them into levels."),
    Outcome.NOT_A_NUMBER: ("Not a number", "because they are not numbers", "Replace text such as <5 with a number."),
    Outcome.OTHER_UNIT: ("In another unit", "because they are in another unit", "Convert them, or give --units."),
    Outcome.IMPOSSIBLE: ("Impossible value", "as impossible", "To set other limits, give --valid-range."),
    Outcome.NO_TIME: ("No readable date or age", "for want of a time", "Give every value its date or age."),
    Outcome.IMPOSSIBLE_TIME: (
        "Before birth, or at an impossible age",
        "as taken before birth or at an impossible age",
        "",
    ),
    Outcome.CONTRADICTED: ("Contradicted on the same day", "because another of the same day contradicts them", ""),
    Outcome.KEPT: ("Kept",),
}


def table_of(counts: Counts) -> pd.DataFrame:
    lines = sorted(counts.rows, key=lambda line: (line.measurement, -line.outcome, line.unit))
    rows = [(*line[:2], _WORDS[line.outcome][0], counts.rows[line], counts.people[line]) for line in lines]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"rows": "int64", "people": "int64"})


def notices_of(counts: Counts, small_count: int) -> list[Notice]:
    """A name or a unit is text from the data, so a warning shows it only where many people share it."""
    notices: dict[tuple[str, str], int] = {}
    for line, rows in sorted(counts.rows.items()):
        if words := _WORDS[line.outcome][1:]:
            is_common = counts.people[line] > small_count
            name = (
                line.measurement if line.measurement and is_widely_held(line.measurement, counts, small_count) else ""
            )
            unit = f" ({line.unit or 'none stated'})" * (line.outcome == Outcome.OTHER_UNIT and is_common)
            what = f"Values of {name} left out {words[0]}{unit}" if name else f"Measurements left out {words[0]}"
            notices[what, words[1]] = notices.get((what, words[1]), 0) + rows
    return [Notice(what, rows, cure) for (what, cure), rows in notices.items()]


def is_widely_held(name: str, counts: Counts, small_count: int) -> bool:
    return any(line.measurement == name and people > small_count for line, people in counts.people.items())


def notes_of(measures: list[Measure]) -> list[str]:
    changing = [measure.name for measure in measures if measure.is_covariate]
    note = f"Rates follow these covariates as they change, and tables give their first values: {first_few(changing)}."
    return [note] * bool(changing)


def reasons_to_stop(counts: Counts, measures: list[Measure]) -> list[str]:
    given = {measure.name for measure in measures if not measure.is_covariate}
    lines = [line for line in sorted(counts.rows) if line.measurement in given]
    if not lines or any(line.outcome in (Outcome.KEPT, Outcome.LEFT_OUT) for line in lines):
        return []
    words = _WORDS[max(lines, key=counts.rows.__getitem__).outcome]
    return [f"No measurement can be used. The commonest cause: {words[0].lower()}. {' '.join(words[2:])}".strip()]
