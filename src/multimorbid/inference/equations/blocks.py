"""People in blocks. Each has steps of their own, which end where a condition leaves a window that matters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.inference.course import GAUSS_POINTS, allowed_for, columns_at
from multimorbid.inference.equations.layout import Layout
from multimorbid.inference.people import People
from multimorbid.inference.wiring import plain
from multimorbid.network import Network

_BLOCK_CELLS = 120_000  # People × conditions: enough to outweigh the calls to NumPy, and few enough for the cache.
_VECTORS = 32  # A block is whole vectors, so that nobody's arithmetic depends on their place in it.
_SHORTEST = 1e-4
# A window that adds less than this share to any rate over a step is averaged over it, which errs by a fifth as much.
_SLIGHT = 0.1


class Block(NamedTuple):
    """People lie along the last axis. The last may be repeated, to fill it."""

    rows: np.ndarray
    grid: np.ndarray
    """The years to the end of each step, after a 0."""
    marks: np.ndarray
    """For each time asked for, the number of steps before it."""
    baseline: np.ndarray
    rise: np.ndarray
    modifiers: np.ndarray
    """These three are steps × columns: the means over each step, and the rise of the baseline's."""
    can_begin: np.ndarray
    """1 or 0 for each outcome."""
    holder: np.ndarray
    held: np.ndarray
    years_since: np.ndarray
    """These three have an entry for each condition that someone has."""


def blocks_of(network: Network, layout: Layout, people: People, years: np.ndarray, longest: float) -> Iterator[Block]:
    """Those with the same number of steps go together."""
    states, numbering = people.states, network.numbering
    can_begin = np.ones((len(people), numbering.conditions + 1), bool)
    can_begin[:, :-1] = ~states & allowed_for(network, people.profiles, len(people))
    can_begin &= network.possible[~numbering.is_remission]
    grid, marks = _grids(layout, people, years, longest)
    order = np.argsort(marks[:, -1], kind="stable")
    size = _VECTORS * int(np.clip(_BLOCK_CELLS // _VECTORS // numbering.conditions, 1, 64))
    for rows in _runs(order, marks[order, -1], size):
        filled = np.pad(rows, (0, -len(rows) % _VECTORS), "edge")
        some, ends = people[filled], grid[filled, : marks[rows[-1], -1] + 1]
        points = ends[:, :-1, None] + np.diff(ends)[..., None] * GAUSS_POINTS
        (early, late), modifiers = (
            plain(values.transpose(2, 1, 3, 0)) for values in columns_at(network, some.profiles, points)
        )
        columns = (
            (early + late) / 2,
            (late - early) / np.float32(GAUSS_POINTS[1] - GAUSS_POINTS[0]),
            modifiers.mean(axis=0),
        )
        entries = np.flatnonzero(states[filled])
        holder, held = np.divmod(entries, numbering.conditions)
        since = np.where(network.timed[held], some.years_since.take(entries), np.inf)
        opens = plain(plain(can_begin[filled].T, np.bool_))
        yield Block(rows, plain(ends.T, np.float64), marks[filled].T, *columns, opens, holder, held, since)


def _runs(rows: np.ndarray, steps: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Of at most so many `rows`. A run takes in people with more `steps` only to reach a quarter of that."""
    first = 0
    while first < len(rows):
        like = steps[min(first + most // 4, len(rows) - 1)]
        last = min(first + most, int(np.searchsorted(steps, like, side="right")))
        yield rows[first:last]
        first = last


def _grids(layout: Layout, people: People, years: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """People × step ends, and people × the number of steps before each of the `years`."""
    entries = np.flatnonzero(people.years_since < max(layout.windows, default=0))
    holder, held = np.divmod(entries, layout.conditions)
    ends = np.array(layout.windows) - people.years_since.take(entries)[:, None]
    entry, window = np.nonzero((ends > 0) & (ends < years[-1]))
    holder, held, ends = holder[entry], held[entry], ends[entry, window]
    cell = holder * len(layout.windows) + window
    drop = layout.edge_drop[held, window] + layout.score_drop[held, window] * np.log2(1 + np.bincount(cell)[cell])
    within = np.minimum(ends, np.diff(layout.bounds)[window])
    matters = np.expm1(drop) * within > _SLIGHT * np.minimum(years[np.searchsorted(years, ends)], longest)
    holder, ends = holder[matters], ends[matters]
    counts = np.bincount(holder, minlength=len(people))
    grid = np.zeros((len(people), 2 + counts.max() + len(years) + int(years[-1] / longest)))
    marks = np.empty((len(people), len(years)), np.int64)
    _fill_grids(ends[np.lexsort((ends, holder))], counts.cumsum(), plain(years, np.float64), longest, grid, marks)
    return grid, marks


@kernel()
def _fill_grids(
    breaks: np.ndarray, last: np.ndarray, years: np.ndarray, longest: float, grid: np.ndarray, marks: np.ndarray
) -> None:
    """Cut the time between one break or mark and the next into equal steps. Tiny steps fill the rest of a row."""
    place = 0
    for person in range(len(grid)):
        steps = mark = 0
        while mark < len(years):
            is_break = place < last[person] and breaks[place] < years[mark]
            begin, end = grid[person, steps], breaks[place] if is_break else years[mark]
            pieces = int(np.ceil((end - begin - (_SHORTEST if is_break else 1e-9)) / longest))
            for piece in range(1, pieces + 1):
                steps += 1
                grid[person, steps] = begin + (end - begin) * piece / pieces
            if is_break:
                place += 1
            else:
                marks[person, mark] = steps
                mark += 1
        for step in range(steps + 1, grid.shape[1]):
            grid[person, step] = grid[person, step - 1] + _SHORTEST
