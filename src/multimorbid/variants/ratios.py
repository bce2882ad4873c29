"""The hazard ratios of one analysis in one table, with the counts that they rest on."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.compute import sum_over_shards
from multimorbid.description.person_time import at_risk
from multimorbid.network import DEATH
from multimorbid.prognosis.ratios import ADJUSTED
from multimorbid.progression.design.fitting import covariates_used
from multimorbid.progression.missing.complete import complete_time
from multimorbid.settings.progression import ProgressionSettings

NETWORK, MATCHED = "network", "matched"
PAIR = ["parent", "child", "transition", "method"]
KEYS = [*PAIR, "since", "until"]
VALUES = ["hazard_ratio", "low", "high", "events"]


def ratio_rows(table: Callable[[str], pd.DataFrame | None]) -> pd.DataFrame:
    """From those of its tables that the analysis has. A blank `since` is all time."""
    found = [table(name) for name in ("edges.csv", "edge_timing.csv")]
    parts = [rows.assign(method=NETWORK) for rows in found if rows is not None]
    if (rows := table("follow_ratios.csv")) is not None:
        rows = rows[rows["adjustment"] == ADJUSTED].rename(columns={"after": "parent", "outcome": "child"})
        parts.append(rows.assign(transition="onset", method=MATCHED))
    types = dict.fromkeys(PAIR, "str") | dict.fromkeys(["since", "until", *VALUES], "float")
    rows = pd.concat([part.reindex(columns=list(types)).astype(types) for part in parts], ignore_index=True)
    return rows[(rows["since"] != 0) | rows["until"].notna()]  # A window over all time repeats the overall ratio.


def events_of(cohort: Cohort, settings: ProgressionSettings | None = None) -> pd.Series:
    """The events at risk, by child and transition. With `settings`, those that such a network is fitted to."""
    if settings and settings.missing == "complete" and (used := covariates_used(cohort, settings)):
        cohort = cohort.map(complete_time, used)
    names = cohort.conditions["condition"].tolist()
    keys = [*((name, change) for change in ("onset", "remission") for name in names), (DEATH, "onset")]
    counts = sum_over_shards(_count_events, cohort.shards, len(names))
    return pd.Series(counts, pd.MultiIndex.from_tuples(keys)).groupby(level=[0, 1]).sum()


def _count_events(shard: Shard, conditions: int) -> np.ndarray:
    episodes, spans = shard.episodes, at_risk(shard)
    owner = owners(episodes.offsets)
    changes = (episodes.condition[spans.hold(owner, ages)] for ages in (episodes.onset, episodes.end))
    deaths = spans.end_in_death(shard).sum()
    return np.concatenate([*(np.bincount(each, minlength=conditions) for each in changes), [deaths]])
