"""A look at a source before any study is made: what is recognised, and what would be left out."""

from collections import Counter
from typing import Any

import pandas as pd

from multimorbid import limits
from multimorbid.codes import Grouping, group_codes
from multimorbid.cohort.window import window_notes, window_of
from multimorbid.records import DAYS_PER_YEAR, PERSON_COLUMNS, Records
from multimorbid.settings.cohort import CohortSettings
from multimorbid.settings.source import SourceSettings
from multimorbid.sources import read
from multimorbid.tables import reading
from multimorbid.tables.dates import date_of

_LISTED = 20
_CLOCKS = {"date": "dates", "age": "ages", "elapsed": "years since the first visit"}


def check(source: Any, source_settings: SourceSettings, cohort_settings: CohortSettings) -> dict[str, pd.DataFrame]:
    """Titled tables for the user's own eyes: their counts are exact, so they are not for export."""
    records = read(source, **source_settings.checked())
    with reading():
        counts = _event_counts(records)
        faults = _faults_of_events(counts, records) | _faults_of_people(records)
        people = len(records.people)
        observation = window_notes(records, window_of(records, cohort_settings))
    codes = counts[counts["code"].notna()].groupby(["system", "code"], dropna=False, as_index=False)["rows"].sum()
    grouping = group_codes(codes, cohort_settings.for_panel() if records.is_panel else cohort_settings, records.labels)
    codes = codes.assign(system=grouping.systems, code=grouping.codes, reason=grouping.left_out)
    settings = source_settings.checked() | {"format": records.format} | cohort_settings.checked()
    return {
        "Recognised": _frame(_recognised(records, people, counts, codes, grouping), "what", "value"),
        "Codes": _mapped(codes, int(counts.loc[counts["code"].isna(), "rows"].sum())),
        "Commonest unmapped codes": _commonest_unmapped(codes),
        "Impossible dates and other faults": _frame({fault: n for fault, n in faults.items() if n}, "fault", "count"),
        "Settings": _frame({name: _shown(value) for name, value in settings.items()}, "setting", "value"),
        "Notes": pd.DataFrame({"note": records.notes + grouping.notes + observation}, dtype="str"),
    }


def _frame(values: dict[str, Any], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(list(values.items()), columns=list(columns))


def _shown(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else "" if value is None else str(value)


def _age(records: Records, time: str) -> str:
    return f"({time} - birth) / {DAYS_PER_YEAR}" if records.clock == "date" else time


def _event_counts(records: Records) -> pd.DataFrame:
    """One pass: the rows of each code with each fault, and their earliest and latest time."""
    age = _age(records, '"time"')
    resolved = "NULL" if records.is_panel else "resolved"
    fault = f"""CASE WHEN e.person IS NULL THEN 'Events with no person identifier'
        WHEN p.person IS NULL THEN 'Events of people missing from the people table'
        WHEN "time" IS NULL THEN 'Events with no readable date or age'
        WHEN isinf("time") THEN 'Events of unknown date, which count as prevalent'
        WHEN {age} < 0 THEN 'Events before birth'
        WHEN {age} > {limits.AGE} THEN 'Events at an impossible age'
        WHEN "time" > death THEN 'Events after death'
        WHEN {resolved} < "time" THEN 'Events resolved before they began' END"""
    people = records.people.select("person, birth, death").set_alias("p")
    rows = records.events.set_alias("e").join(people, "e.person = p.person", how="left")
    totals = 'system, code, fault, count(*) AS "rows", min("time") AS first, max("time") AS last'
    counts = rows.select(f'system, code, "time", {fault} AS fault').aggregate(totals, "system, code, fault").df()
    return counts.astype({"system": "str", "code": "str", "fault": "str"})


def _faults_of_events(counts: pd.DataFrame, records: Records) -> dict[str, int]:
    faults: Counter[str] = Counter(counts.groupby("fault")["rows"].sum().to_dict())
    for step, people, events in records.left_out:
        faults.update({f"{step} (people)": people, f"{step} (rows)": events})
    return dict(faults)


def _faults_of_people(records: Records) -> dict[str, int]:
    death = _age(records, "death")
    tests = {
        "People with no date of birth": "birth IS NULL" if records.clock == "date" else "false",
        "Deaths before birth or at an impossible age": f"{death} NOT BETWEEN 0 AND {limits.AGE}",
    }
    faults = {fault: len(records.people.filter(test)) for fault, test in tests.items()}
    periods = records.periods.join(records.people.select("person, death"), "person")
    return faults | {
        "Periods that end before they start": len(periods.filter('"end" < "start"')),
        "Periods that start after death": len(periods.filter('"start" > death')),
    }


def _recognised(
    records: Records, people: int, counts: pd.DataFrame, codes: pd.DataFrame, grouping: Grouping
) -> dict[str, str]:
    sound = counts[counts["fault"].isna()]
    span = [sound["first"].min(), sound["last"].max()] if len(sound) else []
    if records.clock == "date":
        span = [records.connection.sql(f"SELECT {date_of(str(day))}::VARCHAR").fetchall()[0][0] for day in span]
    mapped = codes.loc[codes["reason"].isna(), "rows"].sum() / max(counts["rows"].sum(), 1)
    return {
        "format": records.format,
        "people": str(people),
        "event rows": str(counts["rows"].sum()),
        "times": f"{_CLOCKS[records.clock]}, {' to '.join(str(end)[:10] for end in span)}",
        "code systems": ", ".join(sorted(set(grouping.systems))),
        "rows with a mapped code": f"{mapped:.1%}",
        "conditions": str(len(grouping.conditions)),
        "covariates": ", ".join(name for name in records.people.columns if name not in PERSON_COLUMNS),
    }


def _commonest_unmapped(codes: pd.DataFrame) -> pd.DataFrame:
    """Some for each reason, so that chapters left out on purpose do not hide the codes that nothing recognises."""
    unmapped = codes[codes["reason"].notna()].sort_values(["rows", "code"], ascending=[False, True])
    each = max(3, _LISTED // max(unmapped["reason"].nunique(), 1))
    return unmapped.groupby("reason").head(each).reset_index(drop=True)


def _mapped(codes: pd.DataFrame, blank: int) -> pd.DataFrame:
    outcomes = codes.assign(outcome=codes["reason"].fillna("Mapped"), codes=1)[["outcome", "codes", "rows"]]
    if blank:
        outcomes = pd.concat([outcomes, pd.DataFrame({"outcome": ["No code"], "codes": [0], "rows": [blank]})])
    table = outcomes.groupby("outcome", as_index=False).sum().sort_values("rows", ascending=False, ignore_index=True)
    return table.assign(share=(table["rows"] / table["rows"].sum()).round(4))
