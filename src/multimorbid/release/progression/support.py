"""How many people each part of a fitted network rests on.

Someone who has a change several times is shared among those events. So the counts add up like events, and are never
more than the people behind them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from multimorbid.cohort import Shard
from multimorbid.compute import Part, sum_over_shards
from multimorbid.network import profiles_of
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact.histories import Histories
from multimorbid.progression.likelihood.exact.poisson import parts_of
from multimorbid.progression.likelihood.exact.situations import events_of, situations_at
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
    together: sparse.csr_array
    """Edges × edges, among those that predict: events at which both parents are present."""
    contributors: np.ndarray
    """Transitions × scores × events to whose score none, one or several conditions contribute."""


class _Both(NamedTuple):
    shard: Part[Shard]
    histories: Part[Histories]

    def load(self) -> tuple[Shard, Histories]:
        return self.shard.load(), self.histories.load()


def support_of(problem: Problem, cells: Cells, candidates: Structure, predictor: Structure) -> Support:
    parts = [_Both(*pair) for pair in zip(parts_of(problem.cohort), problem.exact.parts, strict=True)]
    edge_of = np.full((len(problem.frame.transitions), problem.frame.nodes), -1, np.int32)
    edge_of[candidates.edge_transition, candidates.edge_parent] = np.arange(candidates.edges)
    predicts = np.isin(np.arange(candidates.edges), predictor.shared_edges(candidates)[1])
    arguments = problem.frame, cells, replace(problem.edgeless, modifiers=0), predictor.scores, edge_of, predicts
    found = sum_over_shards(_support, parts, *arguments, label="Counting for disclosure control")
    return found._replace(**{name: getattr(found, name).round(6) for name in found._fields if name != "together"})


def _support(
    part: tuple[Shard, Histories],
    frame: Frame,
    cells: Cells,
    edgeless: Structure,
    scores: np.ndarray,
    edge_of: np.ndarray,
    predicts: np.ndarray,
) -> Support:
    (shard, histories), timing, (transitions, nodes) = part, edgeless.timing, edge_of.shape
    events, stages = events_of(histories, nodes), timing.stages + 1
    transition = events.transition.astype(np.int64)
    _, repeat, repeats = np.unique(transition * len(shard) + events.person, return_inverse=True, return_counts=True)
    share = 1 / repeats[repeat]
    cell = cells.numbers(profiles_of(shard), events.person, frame.grid.middles(), histories.steps.cell[events.step])

    situations = situations_at(events, histories, frame, edgeless, timing.ties)
    first, present = situations.offsets[situations.of_point], np.diff(situations.offsets)[situations.of_point]
    event = np.repeat(np.arange(len(share)), present)
    entry = np.arange(len(event)) + np.repeat(first - np.cumsum(present) + present, present)
    node, stage = situations.node[entry].astype(np.int64), situations.stage[entry].astype(np.int64)
    by_parent = _added((transitions, nodes, stages), share[event], transition[event], node, stage)

    contributors = np.zeros((transitions, len(scores), 3))
    for score, weights in enumerate(scores):
        counted = np.pad(weights != 0, [(0, 0), (0, stages - weights.shape[1])])[node, stage]
        contributors[:, score] = _added(
            (transitions, 3), share, transition, np.bincount(event[counted], minlength=len(share)).clip(0, 2)
        )

    edge = edge_of[transition[event], node]
    event, stage, edge = (values[edge >= 0] for values in (event, stage, edge))
    joined = predicts[edge] & (stage != timing.tied)
    shape = len(share), len(predicts)
    parents = sparse.csr_array((np.sqrt(share[event[joined]]), (event[joined], edge[joined])), shape=shape)
    return Support(
        np.bincount(transition, share, transitions),
        _added((transitions, cells.size), share[:, None], transition[:, None], cell),
        by_parent,
        _added((len(predicts), stages, cells.size), share[event, None], edge[:, None], stage[:, None], cell[event]),
        sparse.csr_array(parents.T @ parents),
        contributors,
    )


def _added(shape: tuple[int, ...], weights: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    place = indices[0].astype(np.int64)
    for index, size in zip(indices[1:], shape[1:], strict=True):
        place = place * size + index
    totals = np.bincount(place.ravel(), np.broadcast_to(weights, place.shape).ravel(), np.prod(shape))
    return totals.reshape(shape).astype(float)
