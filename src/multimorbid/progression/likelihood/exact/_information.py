"""The information of the exact-time likelihood, added up from points: a step of one person, for one transition."""

from typing import NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.progression.likelihood.exact._expected import Points
from multimorbid.progression.likelihood.exact._vectors import blend
from multimorbid.progression.likelihood.exact.histories import ACTS, Steps, toggle


class Entries(NamedTuple):
    """The distinct entries for baseline × baseline, then parent × baseline, then parent × parent, each run padded."""

    parts: np.ndarray
    """2 × columns: the fixed and the moving part of each. One past the last moving part is the extra covariate."""
    columns: np.ndarray
    """2 × entries: the two columns that each is the product of."""
    cross_start: int
    pair_start: int
    place_of: np.ndarray
    """Lanes × nodes: the place of each among the lane's parents, or -1."""
    starts: np.ndarray
    """From here, a lane has the baseline's entries, and each parent's with the baseline and the parents up to it."""


@kernel()
def add_information(
    steps: Steps,
    fixed: np.ndarray,
    moving: np.ndarray,
    extra: np.ndarray,
    points: Points,
    entries: Entries,
    scratch: tuple,
    totals: np.ndarray,
) -> None:
    offsets, _, _, cells, targets, switches, levels = steps
    people, places, lanes, weights = points
    parts, columns, cross_start, pair_start, place_of, starts = entries
    row, values, acting, on = scratch
    crosses, pairs = pair_start - cross_start, len(values) - pair_start
    person = step = size = -1
    for point in range(len(weights)):
        if places[point] != step:
            if people[point] != person:
                person, size = people[point], 0
                step = offsets[person]
            for passed in range(step, places[point]):
                if switches[passed] & ACTS:
                    size = toggle(acting, size, targets[passed])
            step = places[point]
            for column in range(len(row)):
                part = parts[1, column]
                in_time = moving[cells[step], part] if part < moving.shape[1] else extra[levels[step]]
                row[column] = fixed[person, parts[0, column]] * in_time
            for entry in range(np.uint64(len(values))):
                values[entry] = row[columns[0, entry]] * row[columns[1, entry]]

        lane, weight, count = lanes[point], weights[point], np.uint64(0)
        for place in range(np.uint64(size)):
            on[count] = parent = place_of[lane, acting[place]]
            count += np.uint64(parent >= 0)
        blend(totals, starts[lane], 1.0, values, 0, weight, cross_start)
        first = starts[lane] + cross_start
        for one in range(count):
            parent = on[one]
            own = first + parent * crosses + (parent * (parent + 1) >> 1) * pairs
            blend(totals, own, 1.0, values, cross_start, weight, crosses)
            for other in range(one, count):
                high, low = max(parent, on[other]), min(parent, on[other])
                both = first + (high + 1) * crosses + ((high * (high + 1) >> 1) + low) * pairs
                blend(totals, both, 1.0, values, pair_start, weight, pairs)
