"""Time at risk, cut into cells of age, period or exposure, and the onsets and person-years in each."""

from typing import NamedTuple

import numpy as np

from multimorbid import limits
from multimorbid.cohort import Episodes, Shard, offsets_of, owners
from multimorbid.cohort.sex import SEXES, who_can_have
from multimorbid.compute import kernel
from multimorbid.records import DAYS_PER_YEAR

SAME_DAY = 0.5 / DAYS_PER_YEAR
"""Two times that are closer than this are tied."""
SINGLE_YEARS = np.arange(1.0, limits.AGE)
"""The edges between single years of age."""


class Spans(NamedTuple):
    """Stretches of age, open on the left, in order of person and then of age."""

    who: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @property
    def years(self) -> np.ndarray:
        return self.end - self.start

    def cut(self, edges: np.ndarray, origin: np.ndarray | None = None) -> tuple["Spans", np.ndarray]:
        """The pieces between `edges`, which count from each person's `origin`, and how many edges lie before each."""
        zero = np.zeros(len(self.who)) if origin is None else origin[self.who]
        first = np.searchsorted(edges, self.start - zero, "right")
        pieces = np.maximum(np.searchsorted(edges, self.end - zero, "left") - first, 0) + 1
        cut = Spans(np.repeat(self.who, pieces), *np.empty((2, pieces.sum())))
        place = np.empty(len(cut.who), np.int64)
        _cut(np.array([self.start, self.end, zero]), np.array(edges, float), first, pieces, cut.start, cut.end, place)
        return cut, place

    def band(self, edges: np.ndarray) -> np.ndarray:
        """For spans that are already cut at these ages, how many lie before each."""
        return np.searchsorted(edges, self.start, "right")

    def hold(self, who: np.ndarray, age: np.ndarray) -> np.ndarray:
        """Whether each of these people is inside one of their spans at each age."""
        times = who + 1j * age.clip(-1, limits.AGE + 1)  # Complex numbers sort by person and then by age.
        begun, ended = (np.searchsorted(self.who + 1j * edge, times) for edge in (self.start, self.end))
        return begun > ended

    def end_in_death(self, shard: Shard) -> np.ndarray:
        return self.end == shard.death[self.who]

    def remaining(self, who: np.ndarray, age: np.ndarray) -> np.ndarray:
        """How much of each of these people's spans lies after each age."""
        offsets, left = offsets_of(self.who, who.max(initial=0) + 1), np.zeros(len(who))
        _add_remaining(offsets, np.array(self[1:]), who.astype(np.int64), np.array(age, float), left)
        return left


def at_risk(shard: Shard) -> Spans:
    """The time in which an onset or a death would be counted."""
    periods = shard.periods
    who = owners(periods.offsets)
    start = np.maximum(periods.start, shard.entry[who])
    kept = start < periods.end
    return Spans(who[kept], start[kept], periods.end[kept])


def onsets_and_years(
    shard: Shard, spans: Spans, cell: np.ndarray, cells: int, sexes: np.ndarray, limited_to: np.ndarray
) -> np.ndarray:
    """2 × cells × conditions: first onsets, and the person-years of those who could have had one."""
    by_sex = np.bincount(cell * len(SEXES) + sexes[spans.who], spans.years, cells * len(SEXES))
    sums = np.zeros((2, cells, len(limited_to)))
    _add_onsets(offsets_of(spans.who, len(shard)), spans.start, spans.end, cell, shard.episodes, *sums)
    whole = by_sex.reshape(cells, len(SEXES)) @ who_can_have(np.arange(len(SEXES)), limited_to)
    # Where everyone has the condition, subtraction leaves rounding error in place of zero.
    sums[1] = np.where(whole - sums[1] > 1e-10 * whole, whole - sums[1], 0)
    return sums


def deaths_and_years(shard: Shard, spans: Spans, cell: np.ndarray, cells: int) -> np.ndarray:
    """2 × cells."""
    return np.array([np.bincount(cell, weights, cells) for weights in (spans.end_in_death(shard), spans.years)], float)


@kernel()
def _cut(
    spans: np.ndarray,
    edges: np.ndarray,
    first: np.ndarray,
    pieces: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    place: np.ndarray,
) -> None:
    """`spans` has rows of starts, ends and origins."""
    made = 0
    for span in range(len(first)):
        now = spans[0, span]
        for edge in range(first[span], first[span] + pieces[span]):
            start[made], place[made] = now, edge
            end[made] = now = edges[edge] + spans[2, span] if edge < first[span] + pieces[span] - 1 else spans[1, span]
            made += 1


@kernel()
def _add_remaining(offsets: np.ndarray, spans: np.ndarray, who: np.ndarray, age: np.ndarray, left: np.ndarray) -> None:
    for row, person in enumerate(who):
        for span in range(offsets[person], offsets[person + 1]):
            left[row] += max(spans[1, span] - max(spans[0, span], age[row]), 0)


@kernel()
def _add_onsets(
    offsets: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    cell: np.ndarray,
    episodes: Episodes,
    onsets: np.ndarray,
    years_after: np.ndarray,
) -> None:
    for person in range(len(offsets) - 1):
        for span in range(offsets[person], offsets[person + 1]):
            for episode in range(episodes.offsets[person], episodes.offsets[person + 1]):
                onset, condition = episodes.onset[episode], episodes.condition[episode]
                if onset > end[span]:
                    break
                if episodes.first[episode]:
                    years_after[cell[span], condition] += end[span] - max(onset, start[span])
                    if onset > start[span] and not episodes.prevalent[episode]:
                        onsets[cell[span], condition] += 1
