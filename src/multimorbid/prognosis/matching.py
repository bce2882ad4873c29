"""People at a diagnosis, each beside people like them who were then free of it."""

from typing import NamedTuple

import numpy as np

from multimorbid.cohort import Shard, offsets_of, owners
from multimorbid.compute import kernel
from multimorbid.description.person_time import Spans, at_risk

COMPARATORS = 5
"""With k for each diagnosis, a ratio has k / (k + 1) of the precision that the whole cohort would give."""
BIRTH_YEARS = 2.5
"""How far apart a person and their comparators may have been born: the width of a five-year band in all."""
_MOST_TRIED = 2_000
"""It bounds the search at ages that few reach. A diagnosis may then have fewer comparators."""


class Matched(NamedTuple):
    """A row for each diagnosis and each comparator. A person may have several."""

    who: np.ndarray
    age: np.ndarray
    """At the diagnosis, or on the day when a comparator was just as old."""
    until: np.ndarray
    """The age at which unbroken observation ends."""
    is_diagnosed: np.ndarray
    weight: np.ndarray
    """1 for a diagnosis, which its comparators share among them."""


def first_record(shard: Shard, condition: int) -> tuple[np.ndarray, np.ndarray]:
    """Each person's age at it, or infinity, and whether it is prevalent."""
    episodes = shard.episodes
    found = np.flatnonzero((episodes.condition == condition) & (episodes.first == 1))
    age, is_prevalent, who = np.full(len(shard), np.inf), np.zeros(len(shard), bool), owners(episodes.offsets)[found]
    age[who], is_prevalent[who] = episodes.onset[found], episodes.prevalent[found]
    return age, is_prevalent


def matched(shard: Shard, condition: int, has_calendar: bool) -> Matched:
    """A shard is a random sample in random order, so its nearest eligible people are a fair choice of comparators.

    Nothing after the day of matching decides who is chosen: a comparator may be diagnosed later.
    """
    spans, (onset, is_prevalent) = at_risk(shard), first_record(shard, condition)
    cases = np.flatnonzero(
        (spans.start < onset[spans.who]) & (onset[spans.who] <= spans.end) & ~is_prevalent[spans.who]
    )
    sex, birth = shard.sex, shard.birth.copy() if has_calendar else np.zeros(len(shard))
    order, chosen = np.lexsort((birth, sex)), np.full((len(cases), 1 + COMPARATORS), -1)
    chosen[:, 0] = cases
    _choose(spans, offsets_of(spans.who, len(shard)), order, np.argsort(order), sex, birth, onset, chosen)
    case, place = np.nonzero(chosen >= 0)
    span, found = chosen[case, place], np.maximum((chosen[:, 1:] >= 0).sum(axis=1), 1)
    age = onset[spans.who[cases]][case]
    return Matched(spans.who[span], age, spans.end[span], place == 0, np.where(place == 0, 1, 1 / found[case]))


@kernel()
def _choose(
    spans: Spans,
    offsets: np.ndarray,
    order: np.ndarray,
    rank: np.ndarray,
    sex: np.ndarray,
    birth: np.ndarray,
    onset: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Each row of `chosen` starts with a diagnosis's span, and gets its comparators' spans."""
    for row in range(len(chosen)):
        case, found = spans.who[chosen[row, 0]], 0
        for tried in range(_MOST_TRIED):
            place = rank[case] + (tried // 2 + 1) * (1 if tried % 2 else -1)
            if not 0 <= place < len(order):
                continue
            other = order[place]
            if sex[other] != sex[case] or abs(birth[other] - birth[case]) > BIRTH_YEARS or onset[other] <= onset[case]:
                continue
            for span in range(offsets[other], offsets[other + 1]):
                if spans.start[span] < onset[case] <= spans.end[span]:
                    found += 1
                    chosen[row, found] = span
            if found == COMPARATORS:
                break
