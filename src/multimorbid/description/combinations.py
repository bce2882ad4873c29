"""The commonest sets of two to four conditions, against how many people would have them by chance."""

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard
from multimorbid.cohort.sex import SEXES
from multimorbid.compute import sum_over_shards
from multimorbid.description.ages import AgeBands
from multimorbid.description.cells import crossed
from multimorbid.description.holders import columns_of, commonest, extended, first_records, holders_of
from multimorbid.description.intervals import poisson_ratio
from multimorbid.description.person_time import at_risk

SIZES = (2, 3, 4)
MEMBERS = [f"condition_{place + 1}" for place in range(max(SIZES))]
RATIO = poisson_ratio("ratio", "people", "expected")
_EXTENDED = 500
"""Larger sets are sought by adding a condition to at least this many of the commonest smaller ones."""
_FOLLOW_UP_EDGES = np.array([0, 1, 2, 5, 10, 20])
"""Years. Diagnoses add up with time under observation, so each band about doubles the last."""


def combination_table(cohort: Cohort, counted: np.ndarray, bands: AgeBands, listed: int) -> pd.DataFrame:
    chosen = commonest(cohort.people_with * counted)
    columns = columns_of(chosen, len(counted))
    people, having = sum_over_shards(_count_strata, cohort.shards, columns, bands)
    shares = having[people > 0] / people[people > 0, None]
    holders, sets, tables = holders_of(cohort, columns, onsets_only=False), np.arange(len(chosen))[:, None], []
    for _ in SIZES:
        sets, observed = _commonest_extensions(sets, extended(holders, sets), max(_EXTENDED, 2 * listed))
        rows = named(sets[:listed], cohort.conditions["condition"].to_numpy()[chosen]).assign(
            people=observed[:listed], expected=people[people > 0] @ shares[:, sets[:listed]].prod(axis=-1)
        )
        tables.append(rows)
    return pd.concat(tables, ignore_index=True).assign(**RATIO)


def named(sets: np.ndarray, names: np.ndarray) -> pd.DataFrame:
    """The size of each set, and a column for each member that any set may have."""
    members = pd.DataFrame(names[sets], columns=MEMBERS[: sets.shape[1]]).reindex(columns=MEMBERS).astype("str")
    return members.assign(size=sets.shape[1])[["size", *MEMBERS]]


def _commonest_extensions(sets: np.ndarray, counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    np.put_along_axis(counts, sets, 0, axis=1)
    # A larger set turns up once for each of its members at most, so the commonest are among these.
    enough = min(np.count_nonzero(counts), most * (sets.shape[1] + 1))
    row, added = np.unravel_index(np.argsort(-counts, axis=None, kind="stable")[:enough], counts.shape)
    larger, first = np.unique(np.sort(np.column_stack([sets[row], added]), axis=1), axis=0, return_index=True)
    people = counts[row, added][first]
    order = np.argsort(-people, kind="stable")[:most]
    return larger[order], people[order]


def _count_strata(shard: Shard, columns: np.ndarray, bands: AgeBands) -> tuple[np.ndarray, np.ndarray]:
    """People, and those with each condition, by sex, age when last seen and length of follow-up."""
    spans, last_seen = at_risk(shard), np.zeros(len(shard))
    np.maximum.at(last_seen, spans.who, spans.end)
    followed = np.searchsorted(_FOLLOW_UP_EDGES, np.bincount(spans.who, spans.years, len(shard)).round(6))
    shape = len(SEXES), bands.size, len(_FOLLOW_UP_EDGES) + 1
    stratum = np.ravel_multi_index((shard.sex, np.searchsorted(bands.edges, last_seen), followed), shape)
    who, column, _ = first_records(shard, columns, onsets_only=False)
    strata = int(np.prod(shape))
    return np.bincount(stratum, minlength=strata), crossed(stratum[who], strata, column, columns.max(initial=-1) + 1)
