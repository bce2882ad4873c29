"""A weighted sample of people that stands for a large cohort's time at risk.

A person is the more likely to be drawn the rarer their rarest condition or level, so that each is well represented.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from multimorbid.cohort import counting
from multimorbid.compute import Part, derive
from multimorbid.network.windows import ABSENT
from multimorbid.progression.likelihood.exact.counts import CohortCounts
from multimorbid.progression.likelihood.exact.histories import Histories, Steps, stages_of_move

_HOLDERS = 1_000
"""For each condition, both new and prevalent. Their expected events then have a sampling error of about 4%."""
_PEOPLE = 20_000
_FEWEST_BUNDLES, _PEOPLE_A_BUNDLE = 2, 40_000
_LARGEST_SHARE = 0.4  # Above this, a rough fit costs more than the passes that it saves.


@dataclass(frozen=True)
class Bundle:
    """Parts that are worked through as one, since adding up their large results would cost more than making them."""

    parts: Sequence[Part[Histories]]

    def load(self) -> Sequence[Part[Histories]]:
        return self.parts


class Sample(NamedTuple):
    bundles: list[Bundle]
    is_everybody: bool

    @classmethod
    def of(cls, parts: Sequence[Part[Histories]], counts: CohortCounts) -> Self:
        chances = _Chances.of(counts)
        share = float(chances.of_people(parts[0].load()).mean()) if counts.followed > _PEOPLE else 1.0
        if is_everybody := share > _LARGEST_SHARE:
            share = 1.0
        else:
            parts = derive(_drawn, parts, chances, keep=True)
        # An even number, for two threads. It must not depend on how many there are, or the rounding would.
        count = min(max(_FEWEST_BUNDLES, 2 * round(share * counts.followed / _PEOPLE_A_BUNDLE / 2)), len(parts))
        return cls([Bundle(parts[first::count]) for first in range(count)], is_everybody)


def rarity_of(histories: Histories, counts: CohortCounts) -> np.ndarray:
    """At least 1, and about one over the share of people at the person's rarest level."""
    squares = histories.updates.largest_squares(histories.fixed)
    return (squares * counts.followed / np.maximum(counts.squares, 1e-9)).max(axis=1, initial=1)


class _Chances(NamedTuple):
    by_arrival: np.ndarray
    counts: CohortCounts

    @classmethod
    def of(cls, counts: CohortCounts) -> Self:
        by_arrival = np.where(counts.arrivals > 0, _HOLDERS / np.maximum(counts.arrivals, 1), 0)
        # The last row serves death, and steps that move nothing.
        return cls(np.pad(by_arrival, [(0, 1), (0, 0)]).astype(np.float32), counts._replace(pair_events=np.zeros(0)))

    def of_people(self, histories: Histories) -> np.ndarray:
        steps = histories.steps
        before, after = stages_of_move(steps.move)
        by_step = self.by_arrival[steps.node, after] * (before == ABSENT)
        by_condition = np.maximum.reduceat(np.append(by_step, np.float32(0)), steps.offsets[:-1])
        by_level = rarity_of(histories, self.counts) * _PEOPLE / self.counts.followed
        return np.maximum(by_condition, by_level).clip(max=1)


def _drawn(histories: Histories, chances: _Chances) -> Histories:
    chance, steps = chances.of_people(histories), histories.steps
    people = np.flatnonzero(histories.draws[1] < chance)
    lengths = np.diff(steps.offsets)[people]
    kept = np.repeat(steps.offsets[people], lengths) + counting(lengths)
    years = (steps.years[kept] / np.repeat(chance[people], lengths)).astype(np.float32)
    steps = Steps(np.cumsum(np.append(0, lengths), dtype=np.int32), years, *(values[kept] for values in steps[2:]))
    own = histories.fixed[people], histories.sex[people], histories.draws.take(people, axis=1)
    return Histories(steps, *own, histories.updates.of(people))
