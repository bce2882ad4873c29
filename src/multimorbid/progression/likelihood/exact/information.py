"""The information of a batch of transitions: exact in a small problem, and from a weighted sample in a large one.

For each transition, spells are drawn by the events that they expect and by how much they say about each parent and
window. Time at risk alone gives a spell some chance too, so that ages at which events are rare are not left out.
"""

from collections.abc import Iterator

import numpy as np

from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact._expected import Sampling
from multimorbid.progression.likelihood.exact._products import add_products
from multimorbid.progression.likelihood.exact._rows import Columns
from multimorbid.progression.likelihood.exact._vectors import aligned_zeros
from multimorbid.progression.likelihood.exact.batch import Batch
from multimorbid.progression.likelihood.exact.counts import CohortCounts
from multimorbid.progression.likelihood.exact.histories import Histories
from multimorbid.progression.likelihood.exact.sample import rarity_of
from multimorbid.progression.likelihood.exact.situations import situations_at

_EXACT_POINTS = 500_000
_FEWEST_POINTS, _MOST_POINTS = 300, 3_000
"""For each parent of each transition. A window has a quarter as many, since the gradient gives its diagonal."""
_ROUGH_POINTS = 80.0
"""Enough for the first steps of a fit. No standard error comes from so few."""
_WINDOW_SHARE, _BASELINE_SHARES = 0.25, 14
_POINTS_A_COEFFICIENT = 20
"""Drawn whatever the parents. With n points for each coefficient, variances come out about 1 / n too large."""
_SURE = 1e20


def points_a_parent(structure: Structure, counts: CohortCounts, roughly: bool) -> float:
    """It is infinite where every spell is to be a point."""
    if roughly:
        return _ROUGH_POINTS
    if counts.steps * len(structure.transitions) <= _EXACT_POINTS:
        return np.inf
    shares = structure.edges + _BASELINE_SHARES * len(structure.transitions)
    return float(np.clip(_EXACT_POINTS / shares, _FEWEST_POINTS, _MOST_POINTS))


def densities(structure: Structure, counts: CohortCounts, observed: np.ndarray, points: float) -> np.ndarray:
    """Points for each expected event, laid out like coefficients: an intercept, and what each flag adds."""
    density, intercepts = np.zeros(structure.size), structure.starts[:-1]
    if np.isinf(points):
        density[intercepts] = _SURE
        return density
    events, flags = counts.events[structure.transitions], structure.modifier_of == 0
    indices, owner = structure.edge_indices[:, flags], structure.edge_owner
    time_shares = counts.years_in[structure.edge_parent] @ structure.applies[:-1, flags] / counts.years
    shares = ((observed[indices] / events[owner, None] + time_shares) / 2).clip(1e-9, 1 - 1e-3)
    # The common points serve every flag that is on. A parent that is nearly always on is known by the time without it.
    common = np.maximum(_POINTS_A_COEFFICIENT * np.diff(structure.starts), _BASELINE_SHARES * points)
    wanted = np.where(np.arange(shares.shape[1]) > 0, _WINDOW_SHARE * points, points)
    while_on = (wanted / np.maximum(shares, 1e-6) - common[owner, None]).clip(0)
    while_off, each_event = (points / (1 - shares[:, 0]) - common[owner]).clip(0), 1 / (2 * events + 1)
    while_on[:, 0] -= while_off
    density[indices] = while_on * each_event[owner, None]
    density[intercepts] = (common + np.bincount(owner, while_off, len(events))) * each_event
    return density


class Information:
    def __init__(
        self,
        frame: Frame,
        structure: Structure,
        columns: Columns,
        counts: CohortCounts,
        batch: Batch,
        coefficients: np.ndarray,
        density: np.ndarray,
        points: float,
    ) -> None:
        self.frame, self.structure, self.columns, self.batch = frame, structure, columns, batch
        self.counts, self.coefficients = counts._replace(pair_events=np.zeros(0)), batch.spread(coefficients)
        usual, by_rarity, floor = aligned_zeros(3, batch.width)
        members, transitions = slice(len(batch.members)), batch.layout.transitions
        by_rarity[members] = _BASELINE_SHARES * min(points, _MOST_POINTS) / (2 * counts.events[transitions] + 1)
        usual[members] = density[structure.starts[batch.members]] - by_rarity[members]
        floor[members] = counts.crude_rates()[transitions]
        self.sampling = Sampling(batch.spread(density).by_row, usual, by_rarity, floor)
        self.sizes = np.diff(structure.starts) * np.isin(np.arange(len(structure.transitions)), batch.members)
        self.starts = np.cumsum([0, *self.sizes**2])

    def matrices(self, totals: np.ndarray) -> Iterator[np.ndarray]:
        """For each member of the batch."""
        for start, size in zip(self.starts[self.batch.members], self.sizes[self.batch.members], strict=True):
            half = totals[start : start + size * size].reshape(size, size)
            yield half + half.T


def add_up(histories: Histories, information: Information) -> np.ndarray:
    """These people's share of the matrices."""
    totals, rarity = np.zeros(information.starts[-1]), rarity_of(histories, information.counts)
    for points in information.batch.sample(histories, rarity, information.coefficients, information.sampling):
        situations = situations_at(points, histories, information.frame, information.structure)
        add_products(points, situations, information.columns, information.starts, totals)
    return totals
