"""The sampler's kernel. `sampler.sample` describes its arguments."""

from typing import TYPE_CHECKING

import numpy as np

from multimorbid.compute import kernel
from multimorbid.inference._rates import rate_from
from multimorbid.network.terms import damped
from multimorbid.network.windows import ABSENT, LONG_STANDING

if TYPE_CHECKING:
    from multimorbid.inference.wiring import Wiring

_NEGLIGIBLE_WEIGHT = 1e-30


@kernel(vectorise=True)
def run_trajectories(
    wiring: "Wiring",
    baseline: np.ndarray,
    modifiers: np.ndarray,
    possible: np.ndarray,
    row_of: np.ndarray,
    step_ends: np.ndarray,
    mark_after: np.ndarray,
    starts: np.ndarray,
    years_since: np.ndarray,
    thresholds: np.ndarray,
    pools: np.ndarray,
    tilt: np.ndarray,
    totals: np.ndarray,
    log: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Add to `totals`, fill `weights` and as much of `log` as fits, and return the number of events."""
    first, column, excess, by_score = wiring.first, wiring.column, wiring.excess, wiring.by_score
    score_weights, members, window_end = wiring.score_weights, wiring.members, wiring.window_end
    _, steps, columns = tilt.shape
    count, death = starts.shape[1], columns - 1
    # A parent's lasting effects in a step are worked out when first needed, and kept for that profile.
    lasting, have_lasting = np.empty((steps, len(column)), np.float32), np.zeros((steps, count), np.uint8)
    at_start = np.empty((steps, columns), np.float32)
    log_rate, scored, scored_at_start = _floats(columns), _floats(columns), _floats(columns)
    rate, pace, left, drawn = _floats(columns), _floats(columns), _floats(columns), _floats(columns)
    at_risk, fresh, open_at_start, waits = _floats(columns), _floats(columns), _floats(columns), _floats(columns)
    wait_bits = waits.view(np.int32)
    counts, counts_at_start = np.empty(len(by_score)), np.empty(len(by_score))
    stage, began = np.empty(count, np.int8), np.empty(count)
    # The conditions that may act otherwise than `at_start` says: the recent, and those that have begun or ended.
    touched, is_touched = np.empty(count, np.int64), np.empty(count, np.uint8)

    def add_effects(parent: int, times_lasting: int, its_stage: int, person: int, step: int) -> None:
        if not have_lasting[step, parent]:
            have_lasting[step, parent] = 1
            for edge in range(first[parent], first[parent + 1]):
                log_ratio = 0.0
                for modifier in range(modifiers.shape[2]):
                    log_ratio += wiring.lasting[edge, modifier] * modifiers[person, step, modifier]
                lasting[step, edge] = log_ratio
        times, row, window = np.float32(times_lasting), np.uint64(step), np.uint64(its_stage)
        for edge in range(np.uint64(first[parent]), np.uint64(first[parent + 1])):
            log_rate[column[edge]] += times * lasting[row, edge] + excess[window, edge]

    def add_interactions() -> None:
        for row in range(len(members)):
            applies = True
            for condition in range(count):
                applies &= not members[row, condition] or stage[condition] != ABSENT
            log_rate[wiring.joint_column[row]] += wiring.joint_effect[row] * applies

    def weigh_scores() -> None:
        for k in range(columns):
            scored[k] = 0
        for score in range(len(counts)):
            value = np.float32(damped(counts[score]))
            if value:
                for k in range(columns):
                    scored[k] += value * by_score[score, k]

    def move(condition: int, to: int) -> None:
        for score in range(len(counts)):
            counts[score] += score_weights[to, condition, score] - score_weights[stage[condition], condition, score]
        stage[condition] = to
        weigh_scores()

    events = trajectory = 0
    for start in range(len(starts)):
        person = row_of[start]
        if person != row_of[max(start - 1, 0)]:
            have_lasting[:] = 0
        for k in range(columns):
            has = k < death and starts[start, wiring.node[k]] != ABSENT
            open_at_start[k] = possible[person, k] and has == wiring.is_remission[k]
        for step in range(steps):
            for k in range(columns):
                log_rate[k] = baseline[person, step, k]
            for parent in range(count):
                if starts[start, parent] != ABSENT:
                    add_effects(parent, 1, LONG_STANDING, person, step)
            for k in range(columns):
                at_start[step, k] = log_rate[k]
        counts[:], recent = 0, 0
        for condition in range(count):
            for score in range(len(counts)):
                counts[score] += score_weights[starts[start, condition], condition, score]
            if starts[start, condition] > LONG_STANDING:
                touched[recent] = condition
                recent += 1
        weigh_scores()
        _copy(counts, counts_at_start)
        _copy(scored, scored_at_start)

        for draw in range(pools.shape[1] * thresholds.shape[1]):
            group, member = divmod(draw, thresholds.shape[1])
            for k in range(columns):
                drawn[k] = left[k] = thresholds[pools[start, group], member, k]
                at_risk[k] = fresh[k] = open_at_start[k]
            _copy(counts_at_start, counts)
            _copy(scored_at_start, scored)
            for condition in range(count):
                stage[condition] = starts[start, condition]
                is_touched[condition] = stage[condition] > LONG_STANDING
            for place in range(recent):
                began[touched[place]] = -years_since[start, touched[place]]
            weight, now, changes, dead = 1.0, 0.0, recent, False
            for step in range(steps):
                mark = mark_after[step]
                while not dead and weight > _NEGLIGIBLE_WEIGHT:
                    # Rates hold until the step ends, or a condition leaves its window.
                    until, leaving = step_ends[step], -1
                    for k in range(columns):
                        log_rate[k] = at_start[step, k] + scored[k]
                    for place in range(changes):
                        parent = touched[place]
                        gained = int(stage[parent] != ABSENT) - int(starts[start, parent] != ABSENT)
                        add_effects(parent, gained, stage[parent], person, step)
                        if began[parent] + window_end[stage[parent]] < until:
                            until, leaving = began[parent] + window_end[stage[parent]], parent
                    add_interactions()

                    span, due, withheld = np.float32(max(until - now, 0.0)), np.int32(0), np.float32(0)
                    for k in range(columns):
                        rate[k] = rate_from(log_rate[k]) * at_risk[k]
                    for k in range(columns):
                        pace[k] = rate[k] * tilt[0, step, k] + at_risk[k] * tilt[1, step, k]
                    for k in range(columns):
                        withheld += rate[k] - pace[k]
                        due = np.int32(due | np.int32(left[k] < pace[k] * span))
                    wait, winner = span, -1
                    if due:
                        winner = _earliest(left, pace, span, waits, wait_bits)
                        wait = min(waits[winner], span)

                    hazard = float(withheld * wait)
                    kept = np.exp(-hazard)
                    lived = np.float32(weight * wait * ((1 - kept) / hazard if abs(hazard) > 1e-8 else 1.0))
                    weight *= kept
                    for k in range(columns):
                        left[k] -= pace[k] * wait
                        totals[0, start, group, mark, k] += rate[k] * fresh[k] * lived
                    if winner < 0:
                        now = until
                        if leaving < 0:
                            break
                        move(leaving, wiring.next_stage[stage[leaving]])
                        continue

                    now = min(now + float(wait), until)
                    weight *= rate[winner] / pace[winner]
                    totals[1, start, group, mark, winner] += weight * fresh[winner]
                    if events < len(log):
                        log[events, 0], log[events, 1], log[events, 2] = trajectory, now, winner
                    events += 1
                    dead = winner == death
                    if not dead:
                        drawn[winner] = left[winner] = _next_threshold(drawn[winner], pools[start, group] + member)
                        condition, reverse = wiring.node[winner], wiring.reverse[winner]
                        at_risk[reverse] = possible[person, reverse]
                        fresh[winner] = at_risk[winner] = 0
                        began[condition] = now
                        move(condition, ABSENT if wiring.is_remission[winner] else wiring.first_stage[condition])
                        if not is_touched[condition]:
                            is_touched[condition], touched[changes] = 1, condition
                            changes += 1
                if mark_after[step + 1] > mark:
                    for k in range(count):
                        totals[2, start, group, mark, k] += np.float32(weight) * np.float32(stage[k] != ABSENT)
                    totals[2, start, group, mark, death] += weight
            weights[trajectory] = weight
            trajectory += 1
    return events


@kernel()
def _floats(length: int) -> np.ndarray:
    return np.empty(length, np.float32)


@kernel(vectorise=True, inline=True)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@kernel(vectorise=True, inline=True)
def _earliest(left: np.ndarray, pace: np.ndarray, span: np.float32, waits: np.ndarray, bits: np.ndarray) -> int:
    """The first to use up its threshold. Waits are compared by their `bits`, which sort alike and vectorise."""
    for k in range(len(left)):
        wait = left[k] / pace[k] if left[k] < pace[k] * span else np.float32(np.inf)
        waits[k] = wait if wait > 0 else np.float32(0)
    least, winner = bits[0], np.int32(len(left))
    for k in range(len(left)):
        least = min(least, bits[k])
    for k in range(len(left)):
        winner = min(winner, np.int32(k) if bits[k] == least else np.int32(len(left)))
    return int(winner)


@kernel()
def _next_threshold(last: float, salt: int) -> float:
    """A new unit exponential for a transition that has fired: SplitMix64 of its last, so that twin runs stay alike."""
    bits = np.uint64(last * 2.0**50) + np.uint64(salt + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return -np.log((float((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) + 0.5) / 2.0**53)
