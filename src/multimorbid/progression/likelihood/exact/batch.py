"""Lay a structure's coefficients out for the kernels, and gather what they return."""

from collections.abc import Iterator

import numpy as np

from multimorbid.cohort.sex import ANY_SEX, SEXES, who_can_have
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact._expected import (
    ROWS_AHEAD,
    Course,
    Layout,
    Sampling,
    Tables,
    add_expected,
    draw_points,
)
from multimorbid.progression.likelihood.exact._vectors import BLOCK, ROWS_TOGETHER, aligned_zeros, padded, score_weights
from multimorbid.progression.likelihood.exact.histories import Histories
from multimorbid.progression.likelihood.exact.situations import Points, empty_points

LARGEST_BATCH = 416
_POINTS_AT_ONCE = 1_000_000


def sharing_parents(structure: Structure) -> np.ndarray:
    """The transitions, with each `BLOCK` filled by those that add the fewest parents to it.

    A parent costs time in every block that it has an edge into.
    """
    count, nodes = len(structure.transitions), structure.numbering.conditions
    if count <= BLOCK or not structure.edges:
        return np.arange(count)
    is_parent = np.zeros((nodes, count), np.int16)
    is_parent[structure.edge_parent, structure.edge_owner] = 1
    sizes, order = np.diff(structure.edge_starts), np.empty(count, np.int64)
    taken, shared, in_block = np.zeros(count), np.zeros(count), np.zeros(nodes, bool)
    for index in range(count):
        if index % BLOCK == 0:
            shared[:], in_block[:] = sizes, False
        order[index] = chosen = int(np.argmax(2 * shared - sizes - taken))
        taken[chosen], shared = np.inf, shared * bool(index % BLOCK)
        parents = structure.parents[chosen]
        shared += is_parent[parents[~in_block[parents]]].sum(axis=0)
        in_block[parents] = True
    return order


class Batch:
    """Up to `LARGEST_BATCH` of a structure's transitions, which go through each history together."""

    def __init__(self, frame: Frame, structure: Structure, members: np.ndarray) -> None:
        self.members, self.width = members, padded(len(members), BLOCK)
        transitions, numbering = structure.transitions[members], frame.transitions
        column_of = np.full(len(numbering), -1)
        column_of[transitions] = np.arange(len(members))
        edges = np.flatnonzero(column_of[structure.edge_transition] >= 0)
        self._edge_indices = structure.edge_indices[edges]

        # Baseline columns that depend on time alone are looked up by cell, which spares each a running sum.
        by_cell, free_indices = frame.baseline[0] == 0, structure.free_indices[members]
        baseline_indices, self._score_indices = np.hsplit(free_indices, [structure.baseline])
        self._in_cells, self._cell_indices = frame.moving[:, frame.baseline[1, by_cell]], baseline_indices[:, by_cell]
        self._free_indices = baseline_indices[:, ~by_cell]

        # Rows belong to an owner: each stage of each parent, and then the baseline.
        stage, modifier, self._to_stages = _changes_between_stages(structure)
        stages = len(structure.timing.in_order)
        first_free = frame.nodes * stages
        of_edges = (
            structure.edge_parent[edges, None] * stages + stage,
            column_of[structure.edge_transition[edges], None],
        )
        entries = [
            np.broadcast_arrays(*of_edges, *frame.modifiers[:, modifier]),
            np.broadcast_arrays(first_free, np.arange(len(members))[:, None], *frame.baseline[:, ~by_cell]),
        ]
        owner, column, fixed, moving = np.hstack([np.reshape(each, (4, -1)) for each in entries])
        functions = np.union1d([0], moving)
        target = np.searchsorted(functions, moving) * self.width + column // BLOCK * BLOCK
        shape = first_free + 1, len(frame.fixed_columns), len(functions) * self.width
        rows, row_of = np.unique(np.ravel_multi_index((owner, fixed, target), shape), return_inverse=True)
        self._entries = row_of * BLOCK + column % BLOCK
        row_owner, row_fixed, row_target = np.unravel_index(rows, shape)

        starts = np.searchsorted(row_owner, np.arange(shape[0] + 1)).astype(np.uint32)
        by_column = np.searchsorted(row_owner * shape[1] + row_fixed, first_free * shape[1] + np.arange(shape[1] + 1))
        passed = np.argsort([0, *structure.timing.in_order])
        allowed = who_can_have(np.arange(len(SEXES)), numbering.spread(frame.limited_to, ANY_SEX))
        at_risk = np.zeros((len(SEXES), 2, self.width), np.float32)
        either = numbering.at_risk(np.repeat([[False], [True]], frame.nodes, axis=1))
        at_risk[..., : len(members)] = (allowed[:, None] & either)[..., transitions]
        self.layout = Layout(
            transitions,
            column_of,
            at_risk,
            starts[np.arange(frame.nodes)[:, None] * stages + passed],
            np.pad(row_target, (0, ROWS_AHEAD)).astype(np.uint32),
            row_fixed.astype(np.uint32),
            np.ascontiguousarray(frame.moving[:, functions], np.float32),
            len(structure.scores),
            score_weights(structure.scores, frame.nodes, structure.timing.stages),
            by_column.astype(np.uint32),
            np.isin(np.arange(shape[1]), row_fixed[row_owner < first_free]) & frame.is_changing,
        )

    def spread(self, coefficients: np.ndarray) -> Tables:
        tables = self._zeros()
        by_stage = coefficients[self._edge_indices] @ self._to_stages.T
        tables.by_row[self._entries] = np.append(by_stage, coefficients[self._free_indices])
        by_cell = self._in_cells @ coefficients[self._cell_indices].T
        tables.by_cell.reshape(-1, self.width)[:, : len(self.members)] = by_cell
        self._of_scores(tables)[:] = coefficients[self._score_indices]
        return tables

    def expect(self, histories: Histories, people: np.ndarray, coefficients: Tables, expected: np.ndarray) -> None:
        """Add, for each of this batch's coefficients, its column of the design times the events that are expected."""
        totals = Tables(*(np.zeros(len(values)) for values in coefficients))
        add_expected(histories, people, self.layout, coefficients, self._course(histories), self._zeros(), totals)
        by_stage, free = np.split(totals.by_row[self._entries], [len(self._entries) - self._free_indices.size])
        expected[self._edge_indices] += by_stage.reshape(-1, len(self._to_stages)) @ self._to_stages
        expected[self._free_indices] += free.reshape(self._free_indices.shape)
        expected[self._score_indices] += self._of_scores(totals)
        expected[self._cell_indices] += totals.by_cell.reshape(-1, self.width).T[: len(self.members)] @ self._in_cells

    def sample(
        self, histories: Histories, rarity: np.ndarray, coefficients: Tables, sampling: Sampling
    ) -> Iterator[Points]:
        """The points drawn from these histories, some at a time."""
        course, person = self._course(histories), 0
        room = empty_points(_POINTS_AT_ONCE + len(course.rates))
        filled = np.random.default_rng(histories.draws[1, :1].view(np.uint64)).random(self.width, np.float32)
        while person < len(rarity):
            person, drawn = draw_points(
                histories, person, rarity, self.layout, coefficients, course, sampling, filled, room
            )
            yield Points(*(values[:drawn] for values in room))

    def _zeros(self) -> Tables:
        by_cell, by_score = len(self._in_cells) * self.width, padded(self.layout.scores, ROWS_TOGETHER) * self.width
        return Tables(*map(aligned_zeros, (len(self.layout.row_fixed) * BLOCK, by_cell, by_score)))

    def _of_scores(self, tables: Tables) -> np.ndarray:
        """A view that is members × scores."""
        return tables.by_score.reshape(-1, self.width)[: self.layout.scores, : len(self.members)].T

    def _course(self, histories: Histories) -> Course:
        steps = padded(int(np.diff(histories.steps.offsets).max(initial=0)) + 1, ROWS_TOGETHER)
        updates, columns = int(np.diff(histories.updates.offsets).max(initial=0)), histories.fixed.shape[1]
        nodes = len(self.layout.stage_rows) * bool(self.layout.modifies.any())
        changes = 1 + steps + updates * (1 + min(nodes, steps))
        return Course(
            years=np.zeros(steps, np.float32),
            step=np.zeros(steps, np.uint32),
            rates=aligned_zeros(steps * self.width),
            change_rows=np.zeros((changes, 4), np.uint32),
            change_amount=np.zeros(changes, np.float32),
            own=np.eye(columns + 1 + updates, columns, dtype=np.float32).ravel(),
            latest=np.zeros(columns, np.float32),
            sums=aligned_zeros(self.layout.in_time.shape[1] * self.width),
            at_risk=aligned_zeros(self.width),
            scores=aligned_zeros(steps * self.layout.score_weights.shape[2]),
            stage=np.zeros(nodes, np.uint8),
        )


def _changes_between_stages(structure: Structure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a parent adds as it enters each stage in turn: that stage, a modifier, and weights on its coefficients."""
    entering = np.diff(structure.applies[structure.timing.in_order], axis=0, prepend=0)
    weights = entering[:, None] * np.equal.outer(np.arange(structure.modifiers), structure.modifier_of)
    stage, modifier = np.nonzero(weights.any(axis=2))
    return stage, modifier, weights[stage, modifier]
