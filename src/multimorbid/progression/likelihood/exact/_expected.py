"""Expected events for many transitions at once, without a design matrix.

Going forward through a person's history, each move adds its rows of coefficients to the log rates. Going back, the
events still expected after a move are the gradient of those rows. Every inner loop runs along the transitions.
"""

from typing import Any, NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.compute.vectors import add, exp, load, same_for_all, store
from multimorbid.network.transitions import transition_of
from multimorbid.network.windows import ABSENT
from multimorbid.progression.likelihood.exact._vectors import BLOCK, at_least_one, damped, lowest_bit, multiply
from multimorbid.progression.likelihood.exact.histories import NO_NODE, Histories, Steps, stages_of_move
from multimorbid.progression.likelihood.exact.situations import Points
from multimorbid.progression.likelihood.exact.updates import Updates

_PEOPLE_A_SUM = 1024  # Sums in single precision are kept this short.
ROWS_AHEAD = 3  # The targets that `_add_rows` reads before their turn.


class Layout(NamedTuple):
    """A batch of transitions as the kernels read it. A row is one coefficient for a `BLOCK` of transitions."""

    transitions: np.ndarray
    column_of: np.ndarray
    """For each transition of the network, its index in the batch, or -1."""
    at_risk: np.ndarray
    """Sexes × conditions absent or present × the batch."""
    stage_rows: np.ndarray
    """Nodes × stages. A move adds the rows between those of its two stages, or takes them away if it goes back."""
    row_target: np.ndarray
    """The running sum that each row goes into, in functions of time × the batch; and `ROWS_AHEAD` to spare."""
    row_fixed: np.ndarray
    """The person's own number that multiplies it."""
    in_time: np.ndarray
    """Cells × the functions of time that multiply the running sums. The first is 1."""
    scores: int
    score_weights: np.ndarray
    column_rows: np.ndarray
    """Where the baseline's rows for each of the person's own numbers start, and last where they end."""
    modifies: np.ndarray
    """For each of those numbers, whether it both changes and multiplies a parent's rows."""


class Tables(NamedTuple):
    """Coefficients or sums, laid out for the kernels."""

    by_row: np.ndarray
    by_cell: np.ndarray
    """Cells × the batch: the part of the baseline that depends on time alone."""
    by_score: np.ndarray
    """Scores × the batch."""


class Course(NamedTuple):
    """One person's time at risk, in spells within which no rate of the batch changes."""

    years: np.ndarray
    step: np.ndarray
    rates: np.ndarray
    """Spells × the batch, and zero where not at risk."""
    change_rows: np.ndarray
    """Changes × (the first row, the row after the last, the spell from which it holds, its start in `own`)."""
    change_amount: np.ndarray
    own: np.ndarray
    """Rows of the person's own numbers: one that picks out each number, then theirs whenever a modifier changes."""
    latest: np.ndarray
    """Those numbers as they now stand."""
    sums: np.ndarray
    at_risk: np.ndarray
    scores: np.ndarray
    """Spells × scores."""
    stage: np.ndarray
    """Of each node. It is empty unless a number that changes `modifies`."""


@kernel(inline=True, allocates=False)
def _add_rows(layout: Layout, course: Course, change: Any, by_row: np.ndarray, sums: np.ndarray) -> None:
    """Targets are read ahead of their use. On many virtual machines, a load waits for every earlier store's address."""
    first, stop, _, own = _change(course, change)
    amount, targets = course.change_amount[change], layout.row_target
    now, second, third = targets[first], targets[first + 1], targets[first + 2]
    total = same_for_all(0)
    for row in range(first, stop):
        fourth = targets[row + ROWS_AHEAD]
        total += amount * course.own[own + layout.row_fixed[row]] * load(by_row, row * BLOCK)
        if second != now or row + 1 == stop:
            add(sums, now, total)
            total = same_for_all(0)
        now, second, third = second, third, fourth


@kernel(inline=True, allocates=False)
def _credit_rows(layout: Layout, course: Course, change: Any, to_come: np.ndarray, by_row: np.ndarray) -> None:
    first, stop, _, own = _change(course, change)
    amount = course.change_amount[change]
    for row in range(first, stop):
        times = amount * course.own[own + layout.row_fixed[row]]
        add(by_row, row * BLOCK, times * load(to_come, layout.row_target[row]))


@kernel(inline=True, allocates=False)
def _change(course: Course, change: Any) -> tuple[Any, Any, Any, Any]:
    rows = course.change_rows
    return rows[change, 0], rows[change, 1], rows[change, 2], rows[change, 3]


@kernel(inline=True, allocates=False)
def _note(course: Course, changes: Any, first: Any, stop: Any, amount: Any, spell: Any, own: Any) -> Any:
    course.change_rows[changes, 3] = own
    course.change_rows[changes, 0], course.change_rows[changes, 1] = first, stop
    course.change_rows[changes, 2], course.change_amount[changes] = spell, amount
    return changes + np.uint64(1)


@kernel(inline=True, allocates=False)
def _update(updates: Updates, update: Any, layout: Layout, course: Course, changes: Any, spell: Any, own: Any) -> Any:
    """Note the difference that a new value makes to every row that it multiplies. Also returns where `own` now is."""
    columns, column = len(layout.modifies), updates.column[update]
    more, course.latest[column] = updates.value[update] - course.latest[column], updates.value[update]
    unit = column * columns
    changes = _note(course, changes, layout.column_rows[column], layout.column_rows[column + 1], more, spell, unit)
    if layout.modifies[column]:
        for node in range(len(course.stage)):
            first, stop = layout.stage_rows[node, ABSENT], layout.stage_rows[node, course.stage[node]]
            if first != stop:
                changes = _note(course, changes, first, stop, more, spell, unit)
        own += columns
        for each in range(columns):
            course.own[own + each] = course.latest[each]
    return changes, own


@kernel(inline=True, allocates=False)
def _find_scores(steps: Steps, person: Any, weights: np.ndarray, scores: np.ndarray) -> int:
    """Fill in the scores of each step that spends years, and return how many those are."""
    _, stages, lanes = weights.shape
    spells = 0
    for start in range(0, lanes, BLOCK):
        count, spells = same_for_all(0), 0
        for step in range(np.uint64(steps.offsets[person]), np.uint64(steps.offsets[person + 1])):
            node, (before, after) = steps.node[step] - NO_NODE, stages_of_move(steps.move[step])
            left, reached = (node * stages + before) * lanes + start, (node * stages + after) * lanes + start
            more, is_spell = load(weights, reached) - load(weights, left), steps.years[step] > 0
            store(scores, spells * lanes + start, count)
            count, spells = count + more, spells + is_spell
    for start in range(0, spells * lanes, BLOCK):
        store(scores, start, damped(load(scores, start)))
    return spells


@kernel(inline=True, allocates=False)
def _follow(histories: Histories, person: Any, layout: Layout, coefficients: Tables, course: Course) -> tuple[Any, Any]:
    """Fill in a person's course, and return the numbers of its spells and changes."""
    steps, width, sex = histories.steps, len(course.at_risk), histories.sex[person]
    nodes, scores, lanes = len(layout.stage_rows), layout.scores, layout.score_weights.shape[2]
    if scores:
        count = _find_scores(steps, person, layout.score_weights, course.scores)
        multiply(course.scores, lanes, 1, count, scores, coefficients.by_score, course.rates, width, adds=False)
    columns, updates, first_step = len(layout.modifies), histories.updates, np.int64(steps.offsets[person])
    own, update, last_update = columns * columns, np.int64(updates.offsets[person]), updates.offsets[person + 1]
    for column in range(columns):
        course.latest[column] = course.own[own + column] = histories.fixed[person, column]
    for column in range(len(course.stage)):
        course.stage[column] = ABSENT
    for start in range(0, len(course.sums), BLOCK):
        store(course.sums, start, same_for_all(0))
    for start in range(0, width, BLOCK):
        store(course.at_risk, start, load(layout.at_risk, 2 * sex * width + start))
    spells = applied = np.uint64(0)
    changes = _note(course, applied, layout.column_rows[0], layout.column_rows[columns], np.float32(1), spells, own)

    changed, cell = True, np.uint16(0)
    for step in range(np.uint64(steps.offsets[person]), np.uint64(steps.offsets[person + 1])):
        while update < last_update and first_step + updates.step[update] == np.int64(step):
            changes, own = _update(updates, update, layout, course, changes, spells, own)
            changed, update = True, update + 1
        if steps.years[step] > 0 and (changed or steps.cell[step] != cell):
            for change in range(applied, changes):
                _add_rows(layout, course, change, coefficients.by_row, course.sums)
            applied, changed, cell = changes, scores > 0, steps.cell[step]
            _write_rates(layout, coefficients, course, cell, np.int64(spells) * width)
            course.years[spells], course.step[spells] = steps.years[step], step
            spells += np.uint64(1)
        elif steps.years[step] > 0:
            course.years[spells - np.uint64(1)] += steps.years[step]
        if steps.node[step] == NO_NODE or steps.node[step] == nodes:
            continue

        node, (before, after) = np.uint16(steps.node[step]), stages_of_move(steps.move[step])
        left, reached = layout.stage_rows[node, np.uint8(before)], layout.stage_rows[node, np.uint8(after)]
        if len(course.stage):
            course.stage[node] = after
        if left != reached:
            sign = np.float32(1 if reached > left else -1)
            changes, changed = _note(course, changes, min(left, reached), max(left, reached), sign, spells, own), True
        for was_present in range(2 * (before == ABSENT or after == ABSENT)):
            column = layout.column_of[transition_of(node, was_present, nodes)]
            if column >= 0:
                course.at_risk[column], changed = layout.at_risk[sex, np.int64(after != ABSENT), column], True
    return spells, applied


@kernel(inline=True, allocates=False)
def _write_rates(layout: Layout, coefficients: Tables, course: Course, cell: Any, target: Any) -> None:
    """The scores' part of the log rates is in their place already."""
    width, functions = len(course.at_risk), layout.in_time.shape[1]
    for start in range(0, width, BLOCK):
        log_rate = load(coefficients.by_cell, cell * width + start) + load(course.sums, start)
        if layout.scores:
            log_rate += load(course.rates, target + start)
        for function in range(1, functions):
            log_rate += layout.in_time[cell, function] * load(course.sums, function * width + start)
        store(course.rates, target + start, load(course.at_risk, start) * exp(log_rate))


@kernel(allocates=False)
def add_expected(
    histories: Histories,
    people: np.ndarray,
    layout: Layout,
    coefficients: Tables,
    course: Course,
    recent: Tables,
    totals: Tables,
) -> None:
    """Add to `totals` the events that these people expect, by row and by cell. `recent` is zero before and after."""
    width, functions, to_come = len(course.at_risk), layout.in_time.shape[1], course.sums
    lanes = layout.score_weights.shape[2]
    for done, person in enumerate(people):
        spells, changes = _follow(histories, person, layout, coefficients, course)
        for start in range(0, len(to_come), BLOCK):
            store(to_come, start, same_for_all(0))
        change = np.int64(changes) - 1
        for spell in range(np.int64(spells) - 1, -1, -1):
            cell, years = histories.steps.cell[course.step[spell]], course.years[spell]
            for start in range(0, width, BLOCK):
                expected = years * load(course.rates, spell * width + start)
                store(course.rates, spell * width + start, expected)
                add(recent.by_cell, cell * width + start, expected)
                add(to_come, start, expected)
                for function in range(1, functions):
                    add(to_come, function * width + start, layout.in_time[cell, function] * expected)
            while change >= 0 and course.change_rows[change, 2] == spell:
                _credit_rows(layout, course, np.uint64(change), to_come, recent.by_row)
                change -= 1
        multiply(course.scores, 1, lanes, layout.scores, np.int64(spells), course.rates, recent.by_score, width, True)
        if (done + 1) % _PEOPLE_A_SUM == 0 or done + 1 == len(people):
            _empty_into(recent.by_score, totals.by_score)
            _empty_into(recent.by_row, totals.by_row)
            _empty_into(recent.by_cell, totals.by_cell)


@kernel(allocates=False)
def _empty_into(recent: np.ndarray, total: np.ndarray) -> None:
    for index in range(len(recent)):
        total[index] += recent[index]
        recent[index] = 0


class Sampling(NamedTuple):
    """A spell's chance for a transition is its years × (its rate + `floor`) × the density that applies, up to 1."""

    by_row: np.ndarray
    """What each feature adds to the density while it is on."""
    usual: np.ndarray
    by_rarity: np.ndarray
    """With `usual`, the density before any feature: that, plus this times the person's rarity."""
    floor: np.ndarray


@kernel(allocates=False)
def draw_points(
    histories: Histories,
    first: int,
    rarity: np.ndarray,
    layout: Layout,
    coefficients: Tables,
    course: Course,
    sampling: Sampling,
    filled: np.ndarray,
    points: Points,
) -> tuple[int, int]:
    """Draw from the person `first` onwards, until `points` may be full. Return the next person and the points drawn.

    A point is drawn whenever the chances `filled` for its transition make up 1. Its weight is the events expected,
    over its chance.
    """
    width, density, drawn = len(course.at_risk), course.sums, 0
    for person in range(first, len(rarity)):
        spells, changes = _follow(histories, person, layout, coefficients, course)
        if drawn + np.int64(spells) * width > len(points.step):
            return person, drawn
        for start in range(0, width, BLOCK):
            store(
                density,
                start,
                load(sampling.usual, start) + same_for_all(rarity[person]) * load(sampling.by_rarity, start),
            )
        change = np.uint64(0)
        for spell in range(np.int64(spells)):
            while change < changes and course.change_rows[change, 2] == spell:
                _add_rows(layout, course, change, sampling.by_row, density)
                change += np.uint64(1)
            years = course.years[spell]
            for start in range(0, width, BLOCK):
                rates = load(course.rates, spell * width + start)
                per_year = load(density, start) * (rates + load(sampling.floor, start))
                # The last bound is 0 for those not at risk, and above 1 at the least rate that `exp` gives.
                so_far = load(filled, start) + min(min(years * per_year, 1), rates * 1e20)
                store(filled, start, so_far)
                full = at_least_one(so_far)
                while full:
                    column, full = np.uint64(start + lowest_bit(full)), full & (full - 1)
                    rate = course.rates[np.uint64(spell * width) + column]
                    filled[column] -= 1
                    points.person[drawn], points.step[drawn] = person, course.step[spell]
                    points.transition[drawn] = layout.transitions[column]
                    points.weight[drawn] = rate * max(years, 1 / (density[column] * (rate + sampling.floor[column])))
                    drawn += 1
    return len(rarity), drawn
