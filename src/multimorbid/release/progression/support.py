"""How many people each part of a fitted network rests on.

Someone who has a change several times is shared among those events. So the counts add up like events, and are never
more than the people behind them.
"""

from typing import NamedTuple

import numpy as np

from multimorbid.cohort import Shard
from multimorbid.compute import Part, kernel, sum_over_shards
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.design.timing import Timing
from multimorbid.progression.likelihood.exact.histories import Histories
from multimorbid.progression.likelihood.exact.poisson import parts_of
from multimorbid.progression.likelihood.exact.situations import (
    Points,
    Situations,
    conditions_at,
    events_of,
    profiles_during,
)
from multimorbid.progression.problem import Problem
from multimorbid.release.progression.cells import Cells


class Support(NamedTuple):
    """The first axis is every transition of the network, or every candidate edge. The last stage is `tied`."""

    totals: np.ndarray
    by_cell: np.ndarray
    by_parent: np.ndarray
    """Transitions × nodes × stages."""
    edges: np.ndarray
    """Edges × stages × cells."""
    together: np.ndarray
    """Edges × `rank` of another edge to the same child, among those that predict: events with both parents."""
    contributors: np.ndarray
    """Transitions × scores × events to whose score none, one or several conditions contribute."""


class _Both(NamedTuple):
    shard: Part[Shard]
    histories: Part[Histories]

    def load(self) -> tuple[Shard, Histories]:
        return self.shard.load(), self.histories.load()


class _Layout(NamedTuple):
    edge_of: np.ndarray
    """Transitions × nodes: the candidate edge, or -1."""
    rank: np.ndarray
    """Of each candidate among its child's edges that predict, or -1."""
    counted: np.ndarray
    """Nodes × stages × scores: whether each contributes."""


def support_of(problem: Problem, cells: Cells, candidates: Structure, predictor: Structure) -> Support:
    parts = [_Both(*pair) for pair in zip(parts_of(problem.cohort), problem.exact.parts, strict=True)]
    frame, stages, scores = problem.frame, candidates.timing.stages + 1, predictor.scores
    edge_of, rank = np.full((len(frame.transitions), frame.nodes), -1), np.full(candidates.edges, -1)
    edge_of[candidates.edge_transition, candidates.edge_parent] = np.arange(candidates.edges)
    rank[predictor.shared_edges(candidates)[1]] = predictor.ranks(predictor.edge_parent)
    counted = np.zeros((frame.nodes, stages, len(scores)), bool)
    if len(scores):
        counted[:, : scores.shape[2]] = np.moveaxis(scores != 0, 0, 2)
    arguments = frame, cells, problem.edgeless.timing, _Layout(edge_of, rank, counted)
    found = sum_over_shards(_support, parts, *arguments, label="Counting for disclosure control")
    return Support(*(counts.round(6) for counts in found))


def _support(part: tuple[Shard, Histories], frame: Frame, cells: Cells, timing: Timing, layout: _Layout) -> Support:
    (shard, histories), transitions, edges = part, len(layout.edge_of), len(layout.rank)
    events, (nodes, stages, scores) = events_of(histories, frame.nodes), layout.counted.shape
    known = profiles_during(events, histories, shard, frame)
    cell = cells.numbers(*known, frame.grid.middles(), histories.steps.cell[events.step])
    found = Support(
        totals=np.zeros(transitions),
        by_cell=np.zeros((transitions, cells.size)),
        by_parent=np.zeros((transitions, nodes, stages)),
        edges=np.zeros((edges, stages, cells.size)),
        together=np.zeros((edges, layout.rank.max(initial=-1) + 1)),
        contributors=np.zeros((transitions, scores, 3)),
    )
    own = events.person.astype(np.int64) * transitions + events.transition
    _, repeat, repeats = np.unique(own, return_inverse=True, return_counts=True)
    situations = conditions_at(events, histories, frame.nodes, timing, timing.ties)
    _count(events, 1 / repeats[repeat], cell, situations, layout, np.zeros(2 * nodes, np.int64), found)
    return found


@kernel()
def _count(
    events: Points,
    shares: np.ndarray,
    cells: np.ndarray,
    situations: Situations,
    layout: _Layout,
    parents: np.ndarray,
    found: Support,
) -> None:
    totals, by_cell, by_parent, edges, together, contributors = found
    edge_of, rank, counted = layout
    nodes, stages, tied = situations.node, situations.stage, counted.shape[1] - 1
    for event, situation in enumerate(situations.of_point):
        transition, share, present = events.transition[event], shares[event], 0
        first, last = situations.offsets[situation], situations.offsets[situation + 1]
        totals[transition] += share
        for crossing in range(cells.shape[1]):
            by_cell[transition, cells[event, crossing]] += share
        for entry in range(first, last):
            by_parent[transition, nodes[entry], stages[entry]] += share
            edge = edge_of[transition, nodes[entry]]
            if edge >= 0:
                for crossing in range(cells.shape[1]):
                    edges[edge, stages[entry], cells[event, crossing]] += share
                if rank[edge] >= 0 and stages[entry] != tied:
                    parents[present] = edge
                    present += 1
        for one in range(present):
            for other in range(present):
                together[parents[one], rank[parents[other]]] += share
        for score in range(counted.shape[2]):
            count = 0
            for entry in range(first, last):
                count += count < 2 and counted[nodes[entry], stages[entry], score]
            contributors[transition, score, count] += share
