"""The sampler's kernel. `sampler.sample` describes its arguments."""

import numpy as np

from multimorbid.compute import kernel
from multimorbid.inference.course import FASTEST_RATE

LARGEST_LOG_RATIO = 20.0
_NEGLIGIBLE_WEIGHT = 1e-30
_FASTEST, _ONE = np.float32(FASTEST_RATE), np.float32(1)


@kernel(vectorise=True)
def run_trajectories(
    rates: np.ndarray,
    row_of: np.ndarray,
    modifiers: np.ndarray,
    widths: np.ndarray,
    mark_after: np.ndarray,
    starts: np.ndarray,
    thresholds: np.ndarray,
    pools: np.ndarray,
    tilt: np.ndarray,
    first: np.ndarray,
    column: np.ndarray,
    effect: np.ndarray,
    partners: np.ndarray,
    burden: np.ndarray,
    totals: np.ndarray,
    log: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Add to `totals`, fill `weights` and as much of `log` as fits, and return the number of events."""
    _, steps, columns = tilt.shape
    count, death = starts.shape[1], columns - 1
    # Hazard ratios and the burden's factors are worked out when first needed, and kept while they hold.
    ratios, have_ratios = np.empty((steps, len(column)), np.float32), np.zeros((steps, count), np.uint8)
    loads, have_loads = np.empty((count + 1, columns), np.float32), np.zeros(count + 1, np.uint8)
    at_start, open_at_start = np.empty((steps, columns), np.float32), np.empty(columns, np.float32)
    product, rate, left = np.empty(columns, np.float32), np.empty(columns, np.float32), np.empty(columns, np.float32)
    at_risk, fresh, state = np.empty(columns, np.float32), np.empty(columns, np.float32), np.empty(count, np.float32)
    pace, drawn, changed = np.empty(columns, np.float32), np.empty(columns, np.float32), np.empty(count, np.int64)
    waits = np.empty(columns, np.float32)
    wait_bits, has_partners = waits.view(np.int32), False
    for edge in range(len(partners)):
        has_partners |= partners[edge, 0] >= 0

    def flip(parent: int, person: int, step: int) -> None:
        """Turn `parent` on or off in `state`, and its effects in `product`."""
        if not have_ratios[step, parent]:
            have_ratios[step, parent] = 1
            for edge in range(first[parent], first[parent + 1]):
                log_ratio = 0.0
                for modifier in range(effect.shape[1]):
                    log_ratio += effect[edge, modifier] * modifiers[person, step, modifier]
                ratios[step, edge] = np.exp(np.float32(min(max(log_ratio, -LARGEST_LOG_RATIO), LARGEST_LOG_RATIO)))
        state[parent] = _ONE - state[parent]
        if state[parent] and not has_partners:
            for edge in range(np.uint64(first[parent]), np.uint64(first[parent + 1])):
                product[column[edge]] *= ratios[np.uint64(step), edge]
            return
        for edge in range(first[parent], first[parent + 1]):
            one, other = partners[edge, 0], partners[edge, 1]
            if one < 0 or (state[one] and (other < 0 or state[other])):
                product[column[edge]] *= ratios[step, edge] if state[parent] else _ONE / ratios[step, edge]

    events = trajectory = 0
    for start in range(len(starts)):
        person = row_of[start]
        if person != row_of[max(start - 1, 0)]:
            have_ratios[:] = 0
        held_at_start = _open_transitions(starts[start], open_at_start)
        for step in range(steps):
            for k in range(columns):
                product[k] = rates[person, step, k]
            for parent in range(count):
                state[parent] = 0
            for parent in range(count):
                if starts[start, parent]:
                    flip(parent, person, step)
            for k in range(columns):
                at_start[step, k] = product[k]

        for draw in range(pools.shape[1] * thresholds.shape[1]):
            group, member = divmod(draw, thresholds.shape[1])
            for k in range(columns):
                drawn[k] = left[k] = thresholds[pools[start, group], member, k]
                at_risk[k] = fresh[k] = open_at_start[k]
            for parent in range(count):
                state[parent] = starts[start, parent]
            weight, began, held, changes, dead = 1.0, 0.0, held_at_start, 0, False
            for step in range(steps):
                mark, span, applied = mark_after[step], np.float32(widths[step]), 0
                began += widths[step]
                while not dead and weight > _NEGLIGIBLE_WEIGHT:
                    if applied == 0:
                        for k in range(columns):
                            product[k] = at_start[step, k]
                        for place in range(changes):
                            state[changed[place]] = starts[start, changed[place]]
                    for place in range(applied, changes):
                        flip(changed[place], person, step)
                    applied = changes
                    if not have_loads[held]:
                        have_loads[held] = 1
                        for k in range(columns):
                            loads[held, k] = np.exp(burden[k] * np.log1p(float(held)))

                    due, withheld = np.int32(0), np.float32(0)
                    for k in range(columns):
                        value = product[k] * loads[held, k]
                        rate[k] = value = (value if value < _FASTEST else _FASTEST) * at_risk[k]
                        pace[k] = value * tilt[0, step, k] + at_risk[k] * tilt[1, step, k]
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
                    span -= wait
                    for k in range(columns):
                        left[k] -= pace[k] * wait
                        totals[0, start, group, mark, k] += rate[k] * fresh[k] * lived
                    if winner < 0:
                        break

                    weight *= rate[winner] / pace[winner]
                    totals[1, start, group, mark, winner] += weight * fresh[winner]
                    if events < len(log):
                        log[events, 0], log[events, 1], log[events, 2] = trajectory, began - span, winner
                    events += 1
                    dead = winner == death
                    if not dead:
                        drawn[winner] = left[winner] = _next_threshold(drawn[winner], pools[start, group] + member)
                        fresh[winner] = at_risk[winner] = 0
                        if columns > count + 1:
                            at_risk[(winner + count) % (2 * count)] = 1
                        held += 1 if winner < count else -1
                        parent = winner % count
                        if state[parent] == starts[start, parent]:
                            changed[changes] = parent
                            changes += 1
                        else:
                            state[parent], applied = starts[start, parent], 0
                            changes = _remove(changed, changes, parent)
                if mark_after[step + 1] > mark:
                    for k in range(count):
                        totals[2, start, group, mark, k] += np.float32(weight) * state[k]
                    totals[2, start, group, mark, death] += weight
            weights[trajectory] = weight
            trajectory += 1
    return events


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
def _open_transitions(state: np.ndarray, at_risk: np.ndarray) -> int:
    """Mark the transitions that `state` is at risk of, and count its conditions."""
    count, held = len(state), 0
    for condition in range(count):
        held += state[condition]
        at_risk[condition] = 1 - state[condition]
        if len(at_risk) > count + 1:
            at_risk[count + condition] = state[condition]
    at_risk[-1] = 1
    return held


@kernel()
def _remove(items: np.ndarray, length: int, item: int) -> int:
    for place in range(length):
        if items[place] == item:
            items[place] = items[length - 1]
    return length - 1


@kernel()
def _next_threshold(last: float, salt: int) -> float:
    """A new unit exponential for a transition that has fired: SplitMix64 of its last, so that twin runs stay alike."""
    bits = np.uint64(last * 2.0**50) + np.uint64(salt + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return -np.log((float((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) + 0.5) / 2.0**53)
