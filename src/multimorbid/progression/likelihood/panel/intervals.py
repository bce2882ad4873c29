"""The gaps of a panel: from each visit to the next, or to the end of observation."""

from typing import NamedTuple

import numpy as np

from multimorbid.cohort import Shard, owners
from multimorbid.cohort.sex import who_can_have
from multimorbid.progression.design.frame import Frame


class VisitGaps(NamedTuple):
    person: np.ndarray
    visit: np.ndarray
    """Where the gap starts."""
    start: np.ndarray
    years: np.ndarray
    arrives: np.ndarray
    """Whether it ends at the next visit."""
    dies: np.ndarray


def visit_gaps(shard: Shard, with_death: bool) -> VisitGaps:
    """Only time at risk has gaps. What follows the last visit says nothing unless death is modelled."""
    visits, periods = shard.visits, shard.periods
    person, period_of = owners(visits.offsets), owners(periods.offsets)
    apart = 2 * np.abs(visits.age).max(initial=1.0) + 2 * np.abs(periods.start).max(initial=1.0)
    period = np.searchsorted(period_of * apart + periods.start, person * apart + visits.age, side="right") - 1
    inside = (np.append(period_of, -1)[period] == person) & ~(visits.age < shard.entry[person])
    closes = np.append(periods.end, 0.0)[period]
    inside &= visits.age <= closes
    arrives = np.append(inside[1:] & (np.diff(period) == 0), False)[: len(inside)]
    end = np.where(arrives, np.roll(visits.age, -1), closes)
    dies = ~arrives & (shard.death[person] <= end)
    visit = np.flatnonzero(inside & (arrives | (with_death & (dies | (end > visits.age)))))
    return VisitGaps(person[visit], visit, visits.age[visit], (end - visits.age)[visit], arrives[visit], dies[visit])


def flags_of(shard: Shard, frame: Frame) -> np.ndarray:
    """Visits × nodes: 1, 0, or -1 if missing. Those who cannot have a condition do not."""
    flags = shard.visits.state[:, frame.node_of >= 0]
    return flags * who_can_have(frame.sexes(shard)[owners(shard.visits.offsets)], frame.limited_to)
