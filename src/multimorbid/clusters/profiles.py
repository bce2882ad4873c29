"""Who expresses each cluster, and at what age."""

import numpy as np
import pandas as pd

from multimorbid.clusters.links.activity import ActivityCounts
from multimorbid.clusters.onsets import AGES
from multimorbid.clusters.stratum_fit import StratumFit

_BAND = 5


def prevalence_table(total: ActivityCounts, stratum: StratumFit, small_count: int) -> pd.DataFrame:
    """The people who express each cluster, and the median age at its peak where enough lie on each side of it."""
    by_age = total.peaks.sum(axis=0).cumsum(axis=1)
    people = by_age[:, -1]
    median = np.where(people > 2 * small_count, (by_age >= people[:, None] / 2).argmax(axis=1), np.nan)
    return pd.DataFrame(
        {
            "stratum": stratum.name,
            "cluster": np.arange(stratum.rank) + 1,
            "median_age": median,
            "people": people.astype(int),
            "total": int(total.people[0]),
        }
    )


def age_table(total: ActivityCounts, stratum: StratumFit) -> pd.DataFrame:
    """For each band of age, the people whose cluster peaks in it, and those whose observation spans any of it."""
    starts = np.arange(0, AGES, _BAND)
    spans = total.spans.sum(axis=0)
    observed = np.array([spans[: start + _BAND, start:].sum() for start in starts], int)
    people = np.add.reduceat(total.peaks.sum(axis=0), starts, axis=1).astype(int)
    cluster, band = np.nonzero(np.broadcast_to(observed > 0, people.shape))
    return pd.DataFrame(
        {
            "stratum": stratum.name,
            "cluster": cluster + 1,
            "age": starts[band],
            "people": people[cluster, band],
            "observed": observed[band],
        }
    )
