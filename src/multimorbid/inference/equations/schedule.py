"""People in groups. Each has steps of their own, which end where a condition leaves a window that matters."""

from typing import NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.compute.vectors import WIDTH
from multimorbid.inference.course import GAUSS_POINTS, columns_at, possible_for
from multimorbid.inference.equations.layout import Layout
from multimorbid.inference.people import People
from multimorbid.inference.wiring import plain
from multimorbid.network import Network
from multimorbid.network.terms import damped

_SHORTEST = 1e-4  # Years: about an hour. Windows that end closer together than this share a step.
# A window that adds less than this share to any rate over a step is averaged over it, which errs by a fifth as much.
_SLIGHT = 0.1


class Schedule(NamedTuple):
    rows: np.ndarray
    """Groups × people. The last person may be repeated, to fill the last group."""
    grid: np.ndarray
    """Groups × steps × people: the years to the end of each step, after a 0."""
    first: np.ndarray
    """The place of each group's first step among the steps of all."""
    baseline: np.ndarray
    modifiers: np.ndarray
    """The design's columns × all steps × two points in the step × people."""
    marks: np.ndarray
    """By row, as are the rest: the number of steps before each time that is asked for."""
    years_since: np.ndarray
    possible: np.ndarray
    """Whether each outcome is modelled, and open to the person's sex."""


def schedule_of(network: Network, layout: Layout, people: People, years: np.ndarray, longest: float) -> Schedule:
    """With steps of at most `longest` years. Those with the same number of steps go together."""
    grid, marks = _grids(layout, people, years, longest)
    order = np.argsort(marks[:, -1], kind="stable")
    rows = np.pad(order, (0, -len(order) % WIDTH), "edge").reshape(-1, WIDTH)
    steps, grid = marks[rows[:, -1], -1], plain(grid[rows].swapaxes(1, 2), np.float64)
    group, step = np.nonzero(np.arange(steps.max()) < steps[:, None])
    begins, ends = grid[group, step][:, None], grid[group, step + 1][:, None]
    points = begins + (ends - begins) * GAUSS_POINTS[:, None]
    columns = columns_at(network, people.profiles, points, np.broadcast_to(rows[group, None], points.shape))
    baseline, modifiers = (plain(np.moveaxis(values, -1, 0)) for values in columns)
    possible = plain(possible_for(network, people.profiles, len(people))[:, ~network.numbering.is_remission], np.bool_)
    first = np.append(0, steps.cumsum())
    return Schedule(rows, grid, first, baseline, modifiers, marks, plain(people.years_since), possible)


def _grids(layout: Layout, people: People, years: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """People × step ends, and people × the number of steps before each of the `years`."""
    windows, weights = layout.bounds[1:-1], layout.scores.weights
    # Conditions × windows: the most that a log rate changes by on leaving the window, by an edge and by the scores.
    edge_drop = np.zeros((weights.shape[1], len(windows)))
    np.maximum.at(edge_drop, layout.edges.parent, np.abs(np.diff(np.log(layout.edges.early.T))))
    score_drop = np.abs(np.diff(damped(weights), axis=0) @ layout.scores.effects.T).max(axis=2).T

    entries = np.flatnonzero(people.years_since < np.float32(layout.bounds[-2]))
    holder, held = np.divmod(entries, weights.shape[1])
    ends = windows - people.years_since.take(entries)[:, None]
    entry, window = np.nonzero((ends > 0) & (ends < years[-1]))
    holder, held, ends = holder[entry], held[entry], ends[entry, window]
    cell = holder * len(windows) + window
    drop = edge_drop[held, window] + score_drop[held, window] * np.log2(1 + np.bincount(cell)[cell])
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
