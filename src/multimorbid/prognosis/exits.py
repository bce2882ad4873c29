"""For every outcome at once, when and why matched people stop being at risk of it."""

from typing import NamedTuple

import numpy as np

from multimorbid.cohort import Episodes, Shard
from multimorbid.cohort.sex import SEXES, who_can_have
from multimorbid.compute import kernel
from multimorbid.prognosis.matching import Matched

SLACK = 1e-7
"""Years by which a difference of two ages may pass an edge and still lie on it."""
_EVENTS, _DEATHS, _LEAVING, _YEARS = range(4)


class Exits(NamedTuple):
    """Each is (any axes) × intervals × outcomes, of which death is the last.

    The first interval is the day of diagnosis alone. Each other ends at an edge, and the last never does.
    """

    events: np.ndarray
    deaths: np.ndarray
    """Those that come before the outcome."""
    at_risk: np.ndarray
    """At the start of the interval."""
    years: np.ndarray

    def at(self, *index: int) -> "Exits":
        return Exits(*(each[index] for each in self))


def exit_sums(
    shard: Shard, rows: Matched, group: np.ndarray, groups: int, weights: np.ndarray, edges: np.ndarray, conditions: int
) -> np.ndarray:
    """What `exits_from` reads, once added over shards. `weights` has a column for each way to weight the rows."""
    sums = np.zeros((groups, len(edges) + 1, conditions + len(SEXES), weights.shape[1], 4))
    died = rows.until == shard.death[rows.who]
    _add_exits(rows, group, conditions + shard.sex[rows.who], died, weights, edges, shard.episodes, sums)
    return sums


def exits_from(sums: np.ndarray, edges: np.ndarray, limited_to: np.ndarray) -> Exits:
    """With the axes groups and ways of weighting."""
    changes, by_sex = np.split(sums.transpose(4, 0, 3, 1, 2), [len(limited_to)], axis=-1)
    of_death = by_sex.sum(axis=-1, keepdims=True)[[_DEATHS, _EVENTS, _LEAVING, _YEARS]]
    of_conditions = changes + by_sex @ who_can_have(np.arange(len(SEXES)), limited_to)
    events, deaths, leaving, years = np.concatenate([of_conditions, of_death], axis=-1)
    at_risk = np.flip(np.flip(leaving, -2).cumsum(axis=-2), -2)
    widths = np.concatenate([[0], np.diff(edges), [0]])[:, None]
    # Rounding clears what subtraction leaves in place of zero.
    return Exits(*(each.round(7).clip(0) for each in (events, deaths, at_risk, years + widths * (at_risk - leaving))))


@kernel()
def _add_exits(
    rows: Matched,
    group: np.ndarray,
    own_column: np.ndarray,
    died: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    episodes: Episodes,
    sums: np.ndarray,
) -> None:
    """Most outcomes end for a person when observation does. That goes in their sex's column, and each condition that
    they ever have gets only the change from it.
    """
    for row in range(len(group)):
        own, person = sums[group[row]], rows.who[row]
        last, last_years = _interval(edges, rows.until[row] - rows.age[row])
        for way in range(weights.shape[1]):
            _leave(own[last, own_column[row], way], weights[row, way], 0, died[row], last_years)
        for episode in range(episodes.offsets[person], episodes.offsets[person + 1]):
            wait, condition = episodes.onset[episode] - rows.age[row], episodes.condition[episode]
            if episodes.onset[episode] > rows.until[row]:
                break
            if not episodes.first[episode]:
                continue
            interval, years = _interval(edges, wait) if wait > 0 else (0, 0.0)
            for way in range(weights.shape[1]):
                _leave(own[last, condition, way], -weights[row, way], 0, died[row], last_years)
                if wait >= 0:  # On the same day, the outcome came second as often as first.
                    weight = weights[row, way] * (1.0 if wait else 0.5)
                    _leave(own[interval, condition, way], weight, 1 - episodes.prevalent[episode], False, years)


@kernel(inline=True)
def _interval(edges: np.ndarray, wait: float) -> tuple[int, float]:
    """The interval that holds a time, and how far into it that lies."""
    interval = np.searchsorted(edges, wait - SLACK)
    return int(interval), wait - edges[interval - 1] if interval else 0.0


@kernel(inline=True)
def _leave(cell: np.ndarray, weight: float, events: int, died: bool, years: float) -> None:
    cell[_EVENTS] += weight * events
    cell[_DEATHS] += weight * died
    cell[_LEAVING] += weight
    cell[_YEARS] += weight * years
