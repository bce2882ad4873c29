"""Who is in each cluster, and how soon they die."""

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.compute import sum_over_shards
from multimorbid.description.cells import crossed, grid
from multimorbid.description.groups import Grouping
from multimorbid.description.mortality import AFTERMATH, MORTALITY, aftermath


def membership_table(clusters: Cohort, groupings: list[Grouping], rates: np.ndarray) -> pd.DataFrame:
    """`clusters` has clusters for conditions. Deaths count from joining, so nobody is credited with surviving to it."""
    nodes = clusters.conditions
    sums = sum_over_shards(_count, clusters.shards, groupings, len(nodes), rates, label="Clusters")
    tables = []
    for grouping, (everyone, by_cluster) in zip(groupings, sums, strict=True):
        people, ages, *after = by_cluster.reshape(len(by_cluster), -1)
        rows = grid(cluster=nodes["condition"], by=[grouping.name], level=grouping.levels).assign(
            people=people.astype(int),
            everyone=np.resize(everyone, len(people)),
            mean_age=ages / np.where(people > 0, people, np.nan) if clusters.has_ages else np.nan,
            **dict(zip(AFTERMATH, after, strict=True)),
        )
        rows.insert(1, "name", np.repeat(nodes["label"].to_numpy(), len(grouping.levels)))
        tables.append(rows[rows["everyone"] > 0])
    table = pd.concat(tables, ignore_index=True).astype({"deaths": int})
    return table.assign(share=table["people"] / table["everyone"], **MORTALITY)


def _count(
    shard: Shard, groupings: list[Grouping], clusters: int, rates: np.ndarray
) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    episodes = shard.episodes
    who = owners(episodes.offsets)
    values = np.ones(len(who)), episodes.onset, *aftermath(shard, rates, who, episodes.onset).T
    sums = []
    for grouping in groupings:
        codes, size = grouping.codes(shard), len(grouping.levels)
        by_cluster = [crossed(episodes.condition, clusters, codes[who], size, each) for each in values]
        sums.append((np.bincount(codes, minlength=size), np.array(by_cluster, float)))
    return tuple(sums)
