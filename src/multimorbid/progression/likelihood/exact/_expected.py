"""The gradient of the exact-time likelihood for many transitions at once, without a design matrix.

A person's log rates are running sums over the parents switched on so far, and a parent's gradient is the running sum
of residuals while it is on. Every inner loop runs along the transitions, here called lanes.
Single precision is enough: what is summed over people is residuals, and only within one shard.
"""

from typing import Any, NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.progression.likelihood.exact._vectors import (
    LANES,
    add,
    blend,
    every,
    exp,
    least,
    load,
    lowest_bit,
    reached,
    store,
)
from multimorbid.progression.likelihood.exact.histories import ACTS, HAS, Steps


class Rows(NamedTuple):
    """A row is one coefficient in a block of `LANES` lanes. Blocks in which a parent has no edge have no rows."""

    starts: np.ndarray
    """The rows of each parent, and last those of the baseline."""
    place: np.ndarray
    """The running sum that each goes into, in slots × lanes."""
    fixed: np.ndarray
    opens: np.ndarray
    """Whether each is the first of its parent's rows for that sum. One more follows the last."""


class Lanes(NamedTuple):
    """What the walk needs to know of a run of transitions."""

    lane_of: np.ndarray
    """For each transition of the network, its lane, or -1."""
    matters: np.ndarray
    """For each node, then death, then none: whether it has a lane or is a parent."""
    starts_at_risk: np.ndarray
    """Sexes × lanes: 1 where a person with no conditions is at risk."""
    allowed: np.ndarray
    rows: Rows
    slots: np.ndarray
    """Cells × slots: the function of time that multiplies each running sum. The first is 1."""
    extra: np.ndarray
    """By level, what stands in for the last slot's function. Empty if there is no extra covariate."""


class Sums(NamedTuple):
    by_row: np.ndarray
    """Rows × `LANES`: the gradient."""
    by_cell: np.ndarray
    """Cells × lanes: observed less expected events."""
    at_events: np.ndarray
    """The sum of log rates at the events, less their number."""


class Sampling(NamedTuple):
    """A step's chance in a lane is its years × (its rate + `floor`) × the sum of the `boosts` that apply, up to 1."""

    stands_for: np.ndarray
    """For each person: one over their chance of being walked."""
    rarity: np.ndarray
    boosts: np.ndarray
    """× lanes: for each parent, then for everybody, then for each unit of rarity."""
    floor: np.ndarray
    filled: np.ndarray
    """The chances so far in each lane. A point is drawn whenever they make up 1."""


class Points(NamedTuple):
    """In order of step. A weight is the events expected, over the chance of being drawn."""

    person: np.ndarray
    step: np.ndarray
    lane: np.ndarray
    weight: np.ndarray


@kernel()
def walk(
    steps: Steps,
    people: np.ndarray,
    fixed: np.ndarray,
    sex: np.ndarray,
    lanes: Lanes,
    by_row: np.ndarray,
    by_cell: np.ndarray,
    scratch: tuple,
    sums: Sums,
    sampling: Sampling,
    points: Points,
) -> tuple[int, int]:
    """Add these people's share to `sums`, given the coefficients `by_row` and the log rates `by_cell`.

    If `points` has room, draw those instead, until it may be full. Return how many people and points were done.
    """
    offsets, exposure, count, cells, targets, switches, levels = steps
    lane_of, matters, starts_at_risk, allowed, rows, slot_values, extra = lanes
    row_starts, row_place, row_fixed, opens = rows
    gradient, residual_by_cell, at_events = sums
    stands_for, rarity, boosts, floor, filled = sampling
    drawn_person, drawn_step, drawn_lane, drawn_weight = points
    log_rate, at_risk, now, boost, unit, residuals, times, own, marks, (kept_at, earlier) = scratch
    has, acts, last_switch, touched = marks
    nodes, slots, width = len(lane_of) // 2, len(times), len(now)
    sum_size, drawing, drawn = slots * width, len(drawn_step) > 0, 0
    unit[width] = 1  # From `width - lane` on, it is 1 in that lane alone.
    for done, person in enumerate(people):
        first, stop = np.uint64(offsets[person]), np.uint64(offsets[person + 1])
        if drawing:
            if drawn + np.int64(stop - first) * width > len(drawn_step):
                return done, drawn
            blend(boost, 0, 0.0, boosts, nodes * width, 1.0, width)
            blend(boost, 0, 1.0, boosts, (nodes + 1) * width, rarity[person], width)
        for column in range(len(own)):
            own[column] = fixed[person, column]
        for place in range(0, sum_size, LANES):
            store(log_rate, place, every(0))
        blend(at_risk, 0, 0.0, starts_at_risk, sex[person] * width, 1.0, width)
        _act(rows, np.int64(nodes), np.int64(1), own, by_row, log_rate)
        # The running sums of residuals move on to a fresh place after a switch, which keeps their values at it.
        touched[0], acts[nodes], last_switch[nodes], kept_at[1], earlier[1] = nodes, 1, 1, 0, 0
        touches, switch, latest, fresh, years, mark = 1, 1, 0, sum_size, 0.0, person + 1

        for step in range(first, stop):
            cell, node, following = np.uint32(cells[step]), targets[step], step + np.uint64(1)
            years += exposure[step]
            passing = not matters[node] and following < stop and cells[following] == cell
            if passing and (not len(extra) or levels[following] == levels[step]):
                continue  # No rate changes, so its years join those of the next step.
            if years > 0 or count[step] > 0:
                for slot in range(slots):
                    times[slot] = slot_values[cell, slot]
                if len(extra):
                    times[slots - 1] = extra[levels[step]]
                for lane in range(0, width, LANES):
                    store(now, lane, load(by_cell, cell * width + lane) + load(log_rate, lane))
                for slot in range(1, slots):
                    blend(now, 0, 1.0, log_rate, slot * width, times[slot], width)

                if drawing:
                    span = years * stands_for[person]
                    for lane in range(0, width, LANES):
                        rate = exp(load(now, lane))
                        chance = load(at_risk, lane) * every(span) * load(boost, lane) * (rate + load(floor, lane))
                        add(filled, lane, least(chance, every(1)))
                        store(now, lane, rate)
                    for lane in range(0, width, LANES):
                        full = reached(load(filled, lane), every(1))
                        while full:
                            hit = np.uint64(lane + lowest_bit(full))
                            full &= full - 1
                            filled[hit] -= 1
                            drawn_person[drawn], drawn_step[drawn], drawn_lane[drawn] = person, step, hit
                            drawn_weight[drawn] = now[hit] * max(span, 1 / (boost[hit] * (now[hit] + floor[hit])))
                            drawn += 1
                else:
                    changed = lane_of[2 * nodes if node == nodes else node + nodes * (has[node] == mark)]
                    changed = changed if count[step] else -1
                    if changed >= 0:
                        at_events[changed] += at_risk[changed] * count[step] * (np.float64(now[changed]) - 1)
                    for lane in range(0, width, LANES):
                        observed = every(count[step]) * load(unit, width - changed + lane)
                        store(now, lane, load(at_risk, lane) * (observed + every(-years) * exp(load(now, lane))))
                    blend(residual_by_cell, cell * width, 1.0, now, 0, 1.0, width)
                    for slot in range(slots):
                        for lane in range(0, width, LANES):
                            place, residual = slot * width + lane, every(times[slot]) * load(now, lane)
                            store(residuals, fresh + place, load(residuals, latest + place) + residual)
                    latest = fresh
                years = 0.0

            if switches[step] & HAS and matters[node]:
                has[node] = 0 if has[node] == mark else mark
                for state in range(2):
                    turned = lane_of[node + nodes * state]
                    if turned >= 0:
                        # A whole vector, since loading one that was written in part stalls the processor.
                        flip = allowed[sex[person], turned] * (1 if (has[node] == mark) == state else -1)
                        lane = turned & -LANES
                        add(at_risk, lane, every(flip) * load(unit, width - turned + lane))
            if switches[step] & ACTS and row_starts[node] < row_starts[node + 1]:
                acts[node], switch, fresh = 1 - acts[node], switch + 1, latest + sum_size
                touched[touches], kept_at[switch], earlier[switch] = node, latest, last_switch[node]
                touches += last_switch[node] == 0
                last_switch[node], sign = switch, 2 * acts[node] - 1
                _act(rows, np.int64(node), np.int64(sign), own, by_row, log_rate)
                if drawing:
                    blend(boost, 0, 1.0, boosts, node * width, sign, width)

        for touch in range(touches):
            parent, while_on = np.uint32(touched[touch]), every(0)
            then, before, is_on = kept_at[last_switch[parent]], earlier[last_switch[parent]], acts[parent]
            for row in range(row_starts[parent], row_starts[parent + np.uint32(not drawing)]):
                if opens[row]:
                    place, switch, sign = row_place[row], before, 1 - 2 * is_on
                    while_on = every(is_on) * load(residuals, latest + place)
                    while_on = while_on + every(sign) * load(residuals, then + place)
                    while switch:
                        sign = -sign
                        while_on = while_on + every(sign) * load(residuals, kept_at[np.uint64(switch)] + place)
                        switch = earlier[np.uint64(switch)]
                add(gradient, row * LANES, every(own[row_fixed[row]]) * while_on)
            acts[parent] = last_switch[parent] = 0
    return len(people), drawn


@kernel(inline=True)
def _act(rows: Rows, node: Any, sign: Any, own: np.ndarray, by_row: np.ndarray, log_rate: np.ndarray) -> None:
    """Add a parent's effects to the log rates, or take them away."""
    starts, place, fixed, opens = rows
    effect = every(0)
    for row in range(starts[np.uint32(node)], starts[np.uint32(node + 1)]):
        effect = effect + every(own[fixed[row]]) * load(by_row, row * LANES)
        if opens[row + np.uint32(1)]:
            add(log_rate, place[row], every(sign) * effect)
            effect = every(0)
