"""A weighted sample of people that stands for a large cohort's time at risk.

A person is the more likely to be drawn the rarer their rarest condition or level, so that each is well represented;
and the more conditions they have, since ratios multiply and a few such people can expect most of an edge's events.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from multimorbid.cohort import counting
from multimorbid.compute import Part, derive, kernel
from multimorbid.network.windows import ABSENT
from multimorbid.progression.likelihood.exact.counts import CohortCounts
from multimorbid.progression.likelihood.exact.histories import Histories, Steps, stages_of_move

_HOLDERS = 400
"""For each condition, both new and prevalent."""
_PEOPLE = 20_000
"""Drawn for each of two reasons: by level, and by number of conditions. Expected events then err by about 3%."""
_GROWS_FROM = 200_000
"""In a larger cohort the sample grows with the square root of the people, to keep pace with the standard errors."""
_FEWEST_BUNDLES, _PEOPLE_A_BUNDLE = 2, 40_000
_LARGEST_SHARE = 0.4  # Above this, a rough fit costs more than the passes that it saves.
_PILOT_SHARE, _SMALLEST_PILOT = 0.2, 20_000  # These decide only the time, since the last steps are on everybody.


@dataclass(frozen=True)
class _Bundle:
    """Parts that are worked through as one, since adding up their large results would cost more than making them."""

    parts: Sequence[Part[Histories]]

    def load(self) -> Sequence[Part[Histories]]:
        return self.parts


class Sample(NamedTuple):
    bundles: list[Part[Histories]]
    is_everybody: bool
    pilot: list[Part[Histories]] | None = None
    """Where no sample can stand for a large cohort, a smaller one that serves only to find a start."""

    @classmethod
    def of(cls, parts: Sequence[Part[Histories]], counts: CohortCounts) -> Self:
        chances = _Chances.of(counts, parts[0].load())
        share = float(chances.of_people(parts[0].load()).mean()) if counts.followed > _PEOPLE else 1.0
        if share <= _LARGEST_SHARE:
            return cls(_bundled(derive(_drawn, parts, chances), share * counts.followed), False)
        everybody = _bundled(parts, counts.followed)
        if counts.followed * _PILOT_SHARE < _SMALLEST_PILOT:
            return cls(everybody, True)
        fewer = chances._replace(scale=_PILOT_SHARE / float(chances.wanted(parts[0].load()).mean()))
        return cls(everybody, True, _bundled(derive(_drawn, parts, fewer), _PILOT_SHARE * counts.followed))

    def parts(self, roughly: bool) -> list[Part[Histories]]:
        return self.pilot if roughly and self.pilot else self.bundles


def _bundled(parts: Sequence[Part[Histories]], people: float) -> list[Part[Histories]]:
    # An even number, for two threads. It must not depend on how many there are, or the rounding would.
    count = min(max(_FEWEST_BUNDLES, 2 * round(people / _PEOPLE_A_BUNDLE / 2)), len(parts))
    return derive(_joined, [_Bundle(parts[first::count]) for first in range(count)], keep=True)


def _joined(parts: Sequence[Part[Histories]]) -> Histories:
    steps, fixed, sex, draws, updates = zip(*(part.load() for part in parts), strict=True)
    return Histories(_end_to_end(steps), np.vstack(fixed), np.concatenate(sex), np.hstack(draws), _end_to_end(updates))


def _end_to_end(ragged: Sequence[Any]) -> Any:
    offsets, *values = zip(*ragged, strict=True)
    lengths = np.concatenate([[0], *map(np.diff, offsets)])
    return type(ragged[0])(np.cumsum(lengths, dtype=np.int32), *map(np.concatenate, values))


def rarity_of(histories: Histories, counts: CohortCounts) -> np.ndarray:
    """At least 1, and about one over the share of people at the person's rarest level."""
    squares = histories.updates.largest_squares(histories.fixed)
    return (squares * counts.followed / np.maximum(counts.squares, 1e-9)).max(axis=1, initial=1)


class _Chances(NamedTuple):
    by_arrival: np.ndarray
    mean_square: float
    """Of the number of conditions that a person has."""
    counts: CohortCounts
    scale: float = 1.0

    @classmethod
    def of(cls, counts: CohortCounts, some: Histories) -> Self:
        by_arrival = np.where(counts.arrivals > 0, _HOLDERS / np.maximum(counts.arrivals, 1), 0)
        # The last row serves death, and steps that move nothing.
        by_arrival = np.pad(by_arrival, [(0, 1), (0, 0)]).astype(np.float32)
        squares = np.square(_arrivals(some.steps, by_arrival)[1]).sum() / max(
            np.count_nonzero(np.diff(some.steps.offsets)), 1
        )
        return cls(by_arrival, max(squares, 1.0), counts._replace(pair_events=np.zeros(0)))

    def of_people(self, histories: Histories) -> np.ndarray:
        return self.wanted(histories).clip(max=1)

    def wanted(self, histories: Histories) -> np.ndarray:
        """Each person's chance, were it free to pass 1."""
        by_condition, conditions = _arrivals(histories.steps, self.by_arrival)
        weight = np.maximum(rarity_of(histories, self.counts), np.square(conditions) / self.mean_square)
        growth = np.sqrt(max(self.counts.followed / _GROWS_FROM, 1))
        return self.scale * growth * np.maximum(by_condition, weight * _PEOPLE / self.counts.followed)


def _arrivals(steps: Steps, by_arrival: np.ndarray) -> np.ndarray:
    """2 × people: the largest chance that any of their conditions gives, and how many those are."""
    found = np.zeros((2, len(steps.offsets) - 1))
    _find_arrivals(steps, by_arrival, found)
    return found


@kernel()
def _find_arrivals(steps: Steps, by_arrival: np.ndarray, found: np.ndarray) -> None:
    for person in range(len(steps.offsets) - 1):
        largest, count = np.float32(0), 0
        for step in range(steps.offsets[person], steps.offsets[person + 1]):
            before, after = stages_of_move(steps.move[step])
            chance = by_arrival[steps.node[step], after] * np.float32(before == ABSENT)
            largest, count = max(largest, chance), count + (chance > 0)
        found[0, person], found[1, person] = largest, count


def _drawn(histories: Histories, chances: _Chances) -> Histories:
    chance, steps = chances.of_people(histories), histories.steps
    people = np.flatnonzero(histories.draws[1] < chance)
    lengths = np.diff(steps.offsets)[people]
    kept = np.repeat(steps.offsets[people], lengths) + counting(lengths)
    years = (steps.years[kept] / np.repeat(chance[people], lengths)).astype(np.float32)
    steps = Steps(np.cumsum(np.append(0, lengths), dtype=np.int32), years, *(values[kept] for values in steps[2:]))
    own = histories.fixed[people], histories.sex[people], histories.draws.take(people, axis=1)
    return Histories(steps, *own, histories.updates.of(people))
