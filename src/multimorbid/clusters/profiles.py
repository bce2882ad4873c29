"""Who expresses each cluster, and at what age."""

import numpy as np
import pandas as pd

from multimorbid.clusters.links.activity import StratumCounts
from multimorbid.clusters.onsets import AGES
from multimorbid.clusters.stratum_fit import StratumFit

_BAND = 5  # Years, as in the usual tables by age.


def prevalence_table(counts: StratumCounts, stratum: StratumFit) -> pd.DataFrame:
    """The people who express each cluster, and the median age at its peak."""
    by_age = counts.peaks.cumsum(axis=1)
    people = by_age[:, -1]
    return pd.DataFrame(
        {
            "stratum": stratum.name,
            "cluster": np.arange(stratum.rank) + 1,
            "median_age": np.where(people > 0, (by_age >= people[:, None] / 2).argmax(axis=1), np.nan),
            "people": people,
            "total": counts.people,
        }
    )


def age_table(counts: StratumCounts, stratum: StratumFit) -> pd.DataFrame:
    """For each band of age, the people whose cluster peaks in it, and those whose observation spans any of it."""
    starts = np.arange(0, AGES, _BAND)
    observed = np.array([counts.spans[: start + _BAND, start:].sum() for start in starts])
    people = np.add.reduceat(counts.peaks, starts, axis=1)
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
