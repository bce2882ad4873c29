"""Sequences of three and four diagnoses, chained from pairs that have a direction, as in Jensen et al. (2014)."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from multimorbid.cohort import Cohort
from multimorbid.description.combinations import named
from multimorbid.description.holders import columns_of, commonest, extended, holders_of
from multimorbid.description.intervals import Formulas, q_values, wilson_limit
from multimorbid.description.mortality import AFTERMATH, MORTALITY
from multimorbid.description.order import GAP_STEPS, Chance, chance_of, pair_orders, sequence_orders

FALSE_DISCOVERY_RATE = 0.05  # The conventional one.
GAPS = ["gap_1", "gap_2", "gap_3"]
_LEAST_ODDS = 1.1
"""An order must beat chance's odds by this much. In a large cohort any small fault of that model is significant."""
_TESTED = 500
"""The most pairs that are chained, and chains that are tested. It bounds the time, and is five times those listed."""


def _limit(table: pd.DataFrame, upper: bool) -> Any:
    with_all = table["with_all"]
    return wilson_limit(table["people"] / with_all, with_all, upper) * with_all / table["expected"]


IN_ORDER: Formulas = {
    "ratio": lambda table: table["people"] / table["expected"],
    "low": lambda table: _limit(table, upper=False),
    "high": lambda table: _limit(table, upper=True),
}


def sequence_table(
    cohort: Cohort, counted: np.ndarray, year_edges: np.ndarray, death_rates: np.ndarray, listed: int
) -> pd.DataFrame:
    chosen = commonest(cohort.onsets_of * counted)
    columns, most = columns_of(chosen, len(counted)), max(_TESTED, listed)
    chance, holders = chance_of(cohort, columns, year_edges), holders_of(cohort, columns, onsets_only=True)
    found, tables = _directed_pairs(cohort, chance)[:most], []
    for _ in range(2):
        candidates = _chained(found, extended(holders, found))[:most]
        rows = _tested(cohort, chance, candidates, death_rates)
        rows = named(candidates, cohort.conditions["condition"].to_numpy()[chosen]).join(rows)
        is_found = (rows["q_value"] <= FALSE_DISCOVERY_RATE).to_numpy()
        found = candidates[is_found]
        tables.append(rows[is_found].sort_values("people", ascending=False, kind="stable").head(listed))
    return pd.concat(tables, ignore_index=True).assign(**MORTALITY)


def _p_values(people: np.ndarray, with_all: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """A binomial tail, which errs on the safe side where people's chances differ."""
    raised = _LEAST_ODDS * expected
    with np.errstate(invalid="ignore"):
        chance = (raised / (raised + with_all - expected)).clip(0, 1)
    return np.where(people > 0, bdtrc(people.astype(np.int64) - 1, with_all.astype(np.int64), chance), 1)


def _directed_pairs(cohort: Cohort, chance: Chance) -> np.ndarray:
    """The clearest first."""
    people, expected = pair_orders(cohort, chance)
    with_both = people + people.T
    pairs, seen = np.argwhere(with_both > 0), with_both > 0
    is_directed = q_values(_p_values(people[seen], with_both[seen], expected[seen])) <= FALSE_DISCOVERY_RATE
    excess = (people - expected)[seen] / np.sqrt(with_both[seen])
    return pairs[is_directed][np.argsort(-excess[is_directed], kind="stable")]


def _chained(shorter: np.ndarray, with_all: np.ndarray) -> np.ndarray:
    """Each sequence that both begins and ends with one of `shorter`, by how many have its conditions in any order."""
    overlaps = (shorter[:, None, 1:] == shorter[None, :, :-1]).all(axis=-1)
    head, tail = np.nonzero(overlaps & (shorter[:, None, 0] != shorter[None, :, -1]))
    people = with_all[head, shorter[tail, -1]]
    order = np.argsort(-people, kind="stable")[: np.count_nonzero(people)]
    return np.column_stack([shorter[head], shorter[tail, -1]])[order]


def _tested(cohort: Cohort, chance: Chance, sequences: np.ndarray, death_rates: np.ndarray) -> pd.DataFrame:
    # With nothing to count, one shard gives a table of the right shape.
    counted_in = cohort if len(sequences) else replace(cohort, shards=cohort.shards[:1])
    with_all, people, expected, gaps, after = sequence_orders(counted_in, chance, sequences, death_rates)
    medians = (gaps.cumsum(axis=-1) >= people[:, None, None] / 2).argmax(axis=-1) / GAP_STEPS
    return (
        pd.DataFrame({"people": people, "with_all": with_all, "expected": expected})
        .assign(**IN_ORDER, q_value=q_values(_p_values(people, with_all, expected)))
        .join(pd.DataFrame(medians, columns=GAPS[: medians.shape[1]]).reindex(columns=GAPS))
        .join(pd.DataFrame(after, columns=list(AFTERMATH)).astype({"deaths": int}))
    )
