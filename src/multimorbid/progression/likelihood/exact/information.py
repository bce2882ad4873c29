"""The information of a run of transitions: exact in a small problem, and from a weighted sample in a large one.

People are drawn first, the more often for each rare level, parent or condition that may remit. Then, for each
transition, so are their steps, by the events expected and by how much the step says about each parent. Time at risk
alone gives a step some chance too, so that ages at which events are rare are not left out.
"""

from collections.abc import Iterator

import numpy as np

from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact._expected import Sampling
from multimorbid.progression.likelihood.exact._information import Entries, add_information
from multimorbid.progression.likelihood.exact._vectors import aligned_zeros, padded
from multimorbid.progression.likelihood.exact.batch import Run
from multimorbid.progression.likelihood.exact.counts import Tally
from multimorbid.progression.likelihood.exact.histories import HAS, Histories

_EXACT_POINTS = 500_000
_POINTS_A_STEP = 0.12  # So that a pass costs about half as much as a gradient's.
_FEWEST_POINTS, _MOST_POINTS = 800, 3_000  # For each parent of each transition.
_BASELINE_SHARES = 6
_PEOPLE_A_POINT = 2
_SURE = 1e20


class Curvature:
    def __init__(self, run: Run, structure: Structure, coefficients: np.ndarray, tally: Tally | None) -> None:
        """Without a `tally` to sample by, nothing is left out."""
        self.run, self.spread, self.entries = run, run.spread(coefficients), _entries(run)
        nodes, lanes = run.frame.nodes, len(run.members)
        self.boosts, self.floor = aligned_zeros(nodes + 2, run.width), aligned_zeros(run.width)
        self.by_square, self.by_node, self.alone = np.zeros(1), np.zeros(nodes + 1), 1.0
        self.boosts[nodes] = _SURE
        if tally is None or tally.steps * len(structure.transitions) <= _EXACT_POINTS:
            return
        shares = len(structure.edge_parent) + _BASELINE_SHARES * len(structure.transitions)
        points = np.clip(max(_EXACT_POINTS, _POINTS_A_STEP * tally.steps) / shares, _FEWEST_POINTS, _MOST_POINTS)
        self.alone = _PEOPLE_A_POINT * _BASELINE_SHARES * points / tally.holders[-1]
        self.by_square = tally.holders[-1] / np.maximum(tally.squares, 1e-9)
        needed = np.append(run.edge_parent, run.transitions[run.remission_lanes] - nodes)
        self.by_node[needed] = _PEOPLE_A_POINT * points / np.maximum(tally.holders[needed], 1)

        events = tally.events[run.transitions]
        self.floor[:lanes] = tally.crude_rates()[run.transitions]
        density = points / (2 * events[:, -1] + 1)
        share = events[run.edge_lane, run.edge_parent] / events[run.edge_lane, -1]
        share = (share + tally.prevalence()[run.edge_parent]) / 2
        odds = (share / (1 - share)).clip(1e-6, 1e3)
        self.boosts[run.edge_parent, run.edge_lane] = density[run.edge_lane] * (1 / odds - odds)
        self.boosts[nodes, :lanes] = density * np.bincount(run.edge_lane, odds, lanes)
        self.boosts[nodes + 1, :lanes] = density * _BASELINE_SHARES

    def matrices(self, totals: np.ndarray) -> Iterator[np.ndarray]:
        """Each lane's information, laid out from its distinct entries."""
        (_, columns, cross_start, pair_start, _, starts), run = self.entries, self.run
        free, group = run.free_parts.shape[1], run.frame.modifiers.shape[1]
        crosses, pairs = pair_start - cross_start, columns.shape[1] - pair_start
        parent, column = np.divmod(np.arange(run.counts.max() * group), group)
        begin = cross_start + parent * crosses + parent * (parent + 1) // 2 * pairs
        cross = (begin + column * free)[:, None] + np.arange(free)
        pair = np.maximum.outer(begin, begin) + crosses + np.minimum.outer(parent, parent) * pairs
        places = np.block([[_triangle(free), cross.T], [cross, pair + _triangle(group)[np.ix_(column, column)]]])
        for start, count in zip(starts, run.counts, strict=False):
            size = free + count * group
            yield totals[start:].take(places[:size, :size])


def add_up(histories: Histories, curvature: Curvature) -> np.ndarray:
    """These people's share of the distinct entries."""
    run, steps, entries = curvature.run, histories.steps, curvature.entries
    rarity = (np.square(histories.fixed) * curvature.by_square).max(axis=1, initial=1)  # Large for a rare level.
    chance = curvature.alone * rarity
    if curvature.alone < 1:
        by_step = curvature.by_node.astype(np.float32).take(steps.target, mode="clip") * (steps.switches & HAS)
        chance += np.add.reduceat(np.append(by_step, np.float32(0)), steps.offsets[:-1])
    people = np.flatnonzero(histories.draws[1] < chance)
    filled = aligned_zeros(run.width)
    filled[:] = np.random.default_rng(histories.draws[1, :1].view(np.uint64)).random(run.width, np.float32)
    sampling = Sampling(np.maximum(1 / chance, 1), rarity, curvature.boosts, curvature.floor, filled)

    totals, nodes = np.zeros(entries.starts[-1]), np.zeros((2, run.frame.nodes + 1), np.int64)
    scratch = np.zeros(entries.parts.shape[1]), np.zeros(entries.columns.shape[1]), nodes[0].view(np.uint64), nodes[1]
    for points in run.sample(histories, people, curvature.spread, sampling):
        add_information(steps, histories.fixed, run.frame.moving, run.lanes.extra, points, entries, scratch, totals)
    return totals


def _entries(run: Run) -> Entries:
    free, group = run.free_parts.shape[1], run.frame.modifiers.shape[1]
    cross = np.indices((group, free)).reshape(2, -1) + np.array([[free], [0]])
    runs = [_filled(np.array(pairs)) for pairs in (np.tril_indices(free), cross, np.add(np.tril_indices(group), free))]
    owns, crosses, pairs = (each.shape[1] for each in runs)
    place_of, firsts = np.full((len(run.members), run.frame.nodes), -1, np.int16), np.cumsum(run.counts) - run.counts
    place_of[run.edge_lane, run.edge_parent] = np.arange(len(run.edge_lane)) - firsts[run.edge_lane]
    starts = np.cumsum([0, *(owns + run.counts * crosses + run.counts * (run.counts + 1) // 2 * pairs)])
    parts = np.hstack([run.free_parts, run.frame.modifiers]).astype(np.uint32, order="C")
    return Entries(parts, np.hstack(runs).astype(np.uint32, order="C"), owns, owns + crosses, place_of, starts)


def _filled(columns: np.ndarray) -> np.ndarray:
    return np.pad(columns, [(0, 0), (0, padded(columns.shape[1]) - columns.shape[1])])


def _triangle(size: int) -> np.ndarray:
    """For each entry of a symmetric matrix, its place among those of the lower triangle."""
    high, low = np.maximum.outer(range(size), range(size)), np.minimum.outer(range(size), range(size))
    return high * (high + 1) // 2 + low
