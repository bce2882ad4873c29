"""A look at a source before any study is made: what is recognised, and what would be left out."""

import tempfile
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.cohort.build import Built, build_cohort
from multimorbid.compute import current
from multimorbid.errors import InputError
from multimorbid.records import Records
from multimorbid.settings.cohort import CohortSettings
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.source import SourceSettings
from multimorbid.sources import read
from multimorbid.stages.preflight import try_network

_LISTED = 20
_CLOCKS = {"date": "dates", "age": "ages", "elapsed": "years since the first visit"}


def check(
    source: Any,
    source_settings: SourceSettings,
    cohort_settings: CohortSettings,
    learning: ProgressionSettings | None = None,
) -> dict[str, pd.DataFrame]:
    """Titled tables for the user's own eyes: their counts are exact, so they are not for export.

    The cohort is built and thrown away, so that this can say nothing else than a study would.
    """
    records = read(source, **source_settings.checked())
    with tempfile.TemporaryDirectory(prefix="multimorbid-", dir=current().scratch) as scratch:
        built = build_cohort(records, cohort_settings, Path(scratch))
        cohort = Cohort(**built.fields)
        if learning:
            try_network(cohort, learning)
    codes = built.codes.assign(system=built.grouping.systems, code=built.grouping.codes, reason=built.grouping.left_out)
    settings = source_settings.checked() | {"format": records.format} | cohort_settings.checked()
    return {
        "Recognised": _frame(_recognised(records, built, cohort, codes), "what", "value"),
        "Observation": _sentences(built.observation, "rule"),
        "Codes": _mapped(codes, built.blank_codes),
        "Commonest unmapped codes": _commonest_unmapped(codes),
        "From the source to the cohort": cohort.flow,
        **({"Measurements": cohort.measurement_flow} if cohort.measurements else {}),
        "Settings": _frame({name: _shown(value) for name, value in settings.items()}, "setting", "value"),
        "Notes": _sentences([note for note in cohort.notes if note not in built.observation], "note"),
        "Warnings": cohort.warnings,
        "What would stop the study": _sentences([*built.stops, *_refusal_of_rates(cohort)], "cause and cure"),
    }


def _frame(values: dict[str, Any], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(list(values.items()), columns=list(columns))


def _sentences(sentences: list[str], column: str) -> pd.DataFrame:
    return pd.DataFrame({column: sentences}, dtype="str")


def _shown(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else "" if value is None else str(value)


def _refusal_of_rates(cohort: Cohort) -> list[str]:
    try:
        cohort.require_follow_up()
    except InputError as error:
        return [str(error)]
    return []


def _recognised(records: Records, built: Built, cohort: Cohort, codes: pd.DataFrame) -> dict[str, str]:
    span = built.times.index[[0, -1]] if len(built.times) else []
    ends = [_date(time) if records.clock == "date" else f"{time:g}" for time in span]
    rows = codes["rows"].sum() + built.blank_codes
    return {
        "format": records.format,
        "people": str(len(records.people)),
        "event rows": str(rows),
        "times": f"{_CLOCKS[records.clock]}, {' to '.join(ends)}",
        "code systems": ", ".join(sorted(set(built.grouping.systems))),
        "rows with a mapped code": f"{codes.loc[codes['reason'].isna(), 'rows'].sum() / max(rows, 1):.1%}",
        "conditions": str(len(cohort.conditions)),
        "covariates": ", ".join(cohort.covariates),
    }


def _date(day: float) -> str:
    epoch = date(1970, 1, 1)
    return str(epoch + timedelta(min(max(day, (date.min - epoch).days), (date.max - epoch).days)))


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
