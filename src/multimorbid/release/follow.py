"""What may leave of the outcomes after a diagnosis."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from multimorbid.outputs import SavedModel, Table
from multimorbid.prognosis import Prognosis
from multimorbid.release.counts import is_small, pooled_bands
from multimorbid.release.precision import Precision

_SERIES = ["after", "outcome"]
_ESTIMATES = ("risk", "low", "high")


def released(exact: Prognosis, rare: Collection[str], largest_hidden: int) -> dict[str, Table | SavedModel]:
    def named(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[~rows[_SERIES].isin(rare).any(axis=1)]

    precision, risks = Precision(largest_hidden), named(exact.risks)
    ratios = _in_wider_windows(exact, largest_hidden) if largest_hidden else exact.ratios
    return {
        "follow.csv": _risks(risks, "The risk of each outcome after a diagnosis, with death competing.", precision),
        "follow_curves.csv": _risks(
            _apart_from(named(exact.curves), risks, largest_hidden), "The same risks at more times.", precision
        ),
        "follow_ratios.csv": Table(
            _whole(named(ratios), "events", "comparison_events"),
            "Hazard ratios of each outcome after a diagnosis. Windows with few events are joined to their neighbours.",
            counts=("events", "comparison_events"),
            # The two sides add up to a condition's onsets, so neither is shown without the other.
            support=("events", "comparison_events", "comparison_people"),
            amounts=("person_years", "comparison_person_years"),
            derived=precision.digits(3, "hazard_ratio", "low", "high") | precision.upper_bound("q_value"),
        ),
    }


def _risks(rows: pd.DataFrame, about: str, precision: Precision) -> Table:
    return Table(
        _whole(rows, "people", "events"),
        about,
        counts=("people", "events", "at_risk"),
        support=("people",),
        derived=precision.digits(3, *_ESTIMATES, "comparison_risk"),
        rests_on={_ESTIMATES: ("at_risk",), ("comparison_risk",): ("at_risk", "comparison_people")},
        running={"events": tuple(_SERIES)},
    )


def _whole(rows: pd.DataFrame, *counts: str) -> pd.DataFrame:
    """A tie counts as half an event. Rounded down, no half makes a small count seem large, and none makes it zero."""
    return rows.assign(**{name: np.floor(rows[name]).mask(rows[name].between(0, 1, "neither"), 1) for name in counts})


def _apart_from(curves: pd.DataFrame, risks: pd.DataFrame, largest_hidden: int) -> pd.DataFrame:
    """Without the points that lie a few events before a row of `risks`, which would then be a small step."""
    curves = curves.reset_index(drop=True)
    events = _whole(curves, "events")["events"]
    upcoming = events.where(curves["years"].isin(risks["years"])).groupby([curves[name] for name in _SERIES]).bfill()
    return curves[~is_small(upcoming - events, largest_hidden)]


def _in_wider_windows(exact: Prognosis, largest_hidden: int) -> pd.DataFrame:
    """Every adjustment gets the same windows, since their events are nearly the same people's."""
    narrow, edges = exact.ratios.dropna(subset="since"), np.array([0, *exact.windows, np.nan])
    counts = _whole(narrow, "events")[["events", "comparison_people"]].to_numpy()
    wanted = []
    for series, positions in narrow.groupby(_SERIES, sort=False).indices.items():
        by_window = counts[positions].reshape(-1, len(edges) - 1, 2).swapaxes(0, 1).reshape(len(edges) - 1, -1)
        firsts = np.unique(pooled_bands(by_window, largest_hidden), return_index=True)[1]
        wanted += [(*series, *limits) for limits in zip(edges[firsts], edges[[*firsts[1:], -1]], strict=True)]
    keys, rows = [*_SERIES, "since", "until"], exact.all_ratios
    chosen = pd.DataFrame(wanted, columns=keys).astype({"since": float, "until": float})
    is_chosen = rows[keys].merge(chosen.assign(chosen=True), how="left")["chosen"].notna()
    return rows[rows["since"].isna() | is_chosen]
