"""What people have at chosen moments of their histories. Events are such moments, and so are sampled points."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multimorbid.cohort import Shard
from multimorbid.compute import kernel
from multimorbid.compute.vectors import load, same_for_all, store
from multimorbid.network import profiles_of
from multimorbid.network.transitions import transition_of
from multimorbid.network.windows import ABSENT
from multimorbid.progression.design.changing import changes_of
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.design.timing import Timing
from multimorbid.progression.likelihood.exact._vectors import BLOCK, aligned_zeros, damped, score_weights
from multimorbid.progression.likelihood.exact.histories import EVENT, NO_NODE, Histories, Steps, stages_of_move


class Points(NamedTuple):
    """In order of step. Each is a transition, during the years that a step spends."""

    person: np.ndarray
    step: np.ndarray
    transition: np.ndarray
    weight: np.ndarray


class Situations(NamedTuple):
    """One for each distinct step of some points."""

    of_point: np.ndarray
    offsets: np.ndarray
    node: np.ndarray
    stage: np.ndarray
    """With `offsets` and `node`, the conditions present."""
    columns: np.ndarray
    """The baseline columns, the scores, and the modifier columns."""


def empty_points(count: int) -> Points:
    return Points(*(np.empty(count, kind) for kind in (np.int32, np.int32, np.int16, np.float32)))


def events_of(histories: Histories, nodes: int) -> Points:
    """An event's step is the last that spent any years, so it sees nothing that changed at the same time."""
    events = empty_points(int(np.count_nonzero(histories.steps.move >= EVENT)))
    _find_events(histories.steps, nodes, events)
    return events


def conditions_at(points: Points, histories: Histories, nodes: int, timing: Timing, with_ties: bool) -> Situations:
    """With no columns. `with_ties` adds, in the stage `tied`, the onsets at the end of the step."""
    is_new = np.diff(points.step, prepend=np.int32(-1)) != 0
    person, step, steps = points.person[is_new], points.step[is_new], histories.steps
    room = np.minimum(np.diff(steps.offsets), 2 * nodes)[person].sum()  # What goes unused is never touched.
    lists = np.zeros(len(step) + 1, np.int64), np.empty(room, np.int16), np.empty(room, np.uint8)
    found = Situations(np.cumsum(is_new, dtype=np.int32) - 1, *lists, np.empty((len(step), 0)))
    _list_conditions(
        steps, person, step, timing.tied if with_ties else ABSENT, np.zeros((2, nodes + 1), np.int64), found
    )
    return found


def situations_at(
    points: Points, histories: Histories, frame: Frame, structure: Structure, with_ties: bool = False
) -> Situations:
    found, steps = conditions_at(points, histories, frame.nodes, structure.timing, with_ties), histories.steps
    person, step = np.empty((2, len(found.columns)), np.int32)
    person[found.of_point], step[found.of_point] = points.person, points.step
    fixed, row = histories.fixed, person
    if len(histories.updates.step):
        fixed = histories.updates.applied(fixed, person, step - steps.offsets[person])[0]
        row = np.arange(len(person), dtype=person.dtype)
    scores = len(structure.scores)
    parts = np.hstack([frame.baseline, np.zeros((2, scores), np.int64), frame.modifiers[:, : structure.modifiers]])
    found = found._replace(columns=np.empty((len(step), parts.shape[1])))
    _fill_columns(fixed.take(parts[0], 1), row, frame.moving.take(parts[1], 1), steps.cell[step], found.columns)
    if scores:
        weights = score_weights(structure.scores, frame.nodes, structure.timing.stages)
        _fill_scores(weights, aligned_zeros(weights.shape[2]), structure.baseline, scores, found)
    return found


def profiles_during(
    points: Points, histories: Histories, shard: Shard, frame: Frame
) -> tuple[pd.DataFrame, np.ndarray]:
    """The covariates and measurements, in their own units, that the points' rates rest on; and each point's row."""
    profiles, person = profiles_of(shard), points.person
    if not len(histories.updates.step):
        return profiles, person
    latest = histories.updates.applied(histories.fixed, person, points.step - histories.steps.offsets[person])[1]
    changed_at = changes_of(shard, frame.design, frame.fixed_columns, histories.fixed).age
    entry_age = profiles["entry_age"].to_numpy()[person]
    known = shard.values_at(person, np.where(latest < 0, entry_age, changed_at[latest]))
    return known.assign(entry_age=entry_age), np.arange(len(person))


@kernel()
def _find_events(steps: Steps, nodes: int, events: Points) -> None:
    found = spent = 0
    for person in range(len(steps.offsets) - 1):
        for step in range(steps.offsets[person], steps.offsets[person + 1]):
            spent = step if steps.years[step] > 0 else spent
            if steps.move[step] >= EVENT:
                was_present = stages_of_move(steps.move[step])[0] != ABSENT
                events.person[found], events.step[found], events.weight[found] = person, spent, 1
                events.transition[found] = transition_of(steps.node[step], was_present, nodes)
                found += 1


@kernel()
def _list_conditions(
    steps: Steps, people: np.ndarray, wanted: np.ndarray, tied: int, present: np.ndarray, found: Situations
) -> None:
    held, stage_of = present[0], present[1]
    person = step = count = -1
    written = 0
    for situation in range(len(wanted)):
        if people[situation] != person:
            person, count = people[situation], 0
            step = steps.offsets[person]
        for passed in range(step, wanted[situation]):
            node, (before, after) = steps.node[passed], stages_of_move(steps.move[passed])
            stage_of[node] = after
            if before == ABSENT and after != ABSENT:
                held[count] = node
                count += 1
            elif after == ABSENT and before != ABSENT:
                count = _remove(held, count, node)
        step = wanted[situation]
        for index in range(count):
            found.node[written], found.stage[written] = held[index], stage_of[held[index]]
            written += 1
        for later in range(step, steps.offsets[person + 1] if tied != ABSENT else step):
            if steps.node[later] == NO_NODE or (later > step and steps.years[later] > 0):
                break
            if steps.move[later] >= EVENT and stages_of_move(steps.move[later])[1] != ABSENT:
                found.node[written], found.stage[written] = steps.node[later], tied
                written += 1
        found.offsets[situation + 1] = written


@kernel(inline=True)
def _remove(members: np.ndarray, count: int, member: Any) -> int:
    for index in range(count):
        if members[index] == member:
            members[index] = members[count - 1]
    return count - 1


@kernel(allocates=False)
def _fill_columns(
    fixed: np.ndarray, rows: np.ndarray, moving: np.ndarray, cells: np.ndarray, columns: np.ndarray
) -> None:
    for situation in range(len(rows)):
        row, cell = np.uint32(rows[situation]), cells[situation]
        for column in range(columns.shape[1]):
            columns[situation, column] = fixed[row, column] * moving[cell, column]


@kernel(allocates=False)
def _fill_scores(weights: np.ndarray, room: np.ndarray, first: int, scores: int, found: Situations) -> None:
    _, stages, lanes = weights.shape
    for situation in range(len(found.columns)):
        for start in range(0, lanes, BLOCK):
            count = same_for_all(0)
            for entry in range(found.offsets[situation], found.offsets[situation + 1]):
                count += load(weights, ((found.node[entry] - NO_NODE) * stages + found.stage[entry]) * lanes + start)
            store(room, start, damped(count))
        for score in range(scores):
            found.columns[situation, np.uint64(first + score)] = room[score]
