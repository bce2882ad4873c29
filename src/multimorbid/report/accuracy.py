"""How far predictions were tested, and where they failed."""

from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from multimorbid.report import words
from multimorbid.report.results import Results

# Among a thousand groups, fifty miss their interval by chance alone. Few miss it by a further quarter.
_LEEWAY = 1.25


def judged(results: Results, table: str) -> pd.DataFrame:
    """The network's rows in a table of the evaluation, or else the first model's, for new cases."""
    rows = results[table]
    if rows.empty:
        return rows
    models = results["evaluation"]["model"]
    rows = rows[rows["model"] == ("fctbn" if (models == "fctbn").any() else models.iloc[0])]
    return rows[rows["scope"] == "new"] if "scope" in rows else rows


def tested_years(results: Results) -> float | None:
    """The longest horizon at which this study's own network was judged."""
    scores = judged(results, "evaluation")
    if scores.empty or results.study.settings("evaluate").get("saved_model"):
        return None
    years = scores["years"][(scores["model"] == "fctbn") & scores["auc"].notna()]
    return float(years.max()) if len(years) else None


@lru_cache(maxsize=4)
def misses(results: Results, table: str = "calibration") -> dict[str, Any]:
    """For each poorly calibrated outcome, the group whose risk was predicted worst. The worst outcome comes first."""
    bins = judged(results, table)
    if bins.empty:
        return {}
    bins = bins.dropna(subset=["predicted", "observed", "low", "high"])
    bins = bins[(bins["predicted"] > _LEEWAY * bins["high"]) | (_LEEWAY * bins["predicted"] < bins["low"])]
    gaps = (bins["predicted"] - bins["observed"]).abs().to_numpy(float)
    worst = bins.iloc[np.argsort(-gaps, kind="stable")].drop_duplicates("condition")
    return {str(row.condition): row for row in worst.itertuples()}


def miss_in_words(miss: Any) -> str:
    return (
        f"where {words.chance(miss.predicted)} was predicted within {words.years(miss.years)},"
        f" {words.chances(miss.observed, miss.low, miss.high, '95% CI ')} was observed"
    )


def calibration_finding(results: Results) -> str:
    outcomes, poor = _outcomes_judged(results, "calibration"), misses(results)
    found = f"Over {words.counted(outcomes, 'outcome')}, no group's predicted risk was clearly far from that observed."
    if not outcomes:
        found = "There were too few cases to judge calibration."
    for name, miss in islice(poor.items(), 1):
        found = (
            f"Calibration was poor for {len(poor):,} of {words.counted(outcomes, 'outcome')}, and worst for"
            f" {words.in_sentence(results.label(name))}: {miss_in_words(miss)}."
        )
    if poor := misses(results, "calibration_onset"):
        outcomes = _outcomes_judged(results, "calibration_onset")
        found += f" From the day of a diagnosis it was poor for {len(poor):,} of {words.counted(outcomes, 'outcome')}."
    return found


def _outcomes_judged(results: Results, table: str) -> int:
    bins = judged(results, table)
    return 0 if bins.empty else bins.dropna(subset="observed")["condition"].nunique()
