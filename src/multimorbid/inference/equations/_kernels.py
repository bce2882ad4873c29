"""The kernels of the equations. People lie along the last axis of every array, so the innermost loops vectorise.

`stages` is a tuple of the stages' numbers, so that how many there are is known on compiling.
"""

import numpy as np

from multimorbid.compute import kernel
from multimorbid.inference._elementary import exp, rate_from

_ZERO, _ONE, _HALF, _SIXTH, _TINY = (np.float32(value) for value in (0, 1, 1 / 2, 1 / 6, 1e-20))
# The part of a child's onsets so far that a parent led to, as a share of its part now, if that grew steadily.
_SO_FAR = _HALF
_DEATHS_PART = 0.05  # In judging errors death counts as at least this share of the outcomes, since it matters most.


@kernel(vectorise=True, inline=True)
def _decay(hazard: np.float32) -> tuple[np.float32, np.float32]:
    """exp(−`hazard`), and the mean of exp(−t) for t up to it, as rational functions that keep their limits."""
    hazard = hazard if hazard > -_ONE else -_ONE
    rise = _ONE + hazard * (_HALF + hazard * (_SIXTH + hazard * np.float32(1 / 24)))
    left = _ONE / (_ONE + hazard * rise)
    return left, rise * left


@kernel()
def add_held(
    first: np.ndarray,
    child: np.ndarray,
    log_ratios: np.ndarray,
    early: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    holder: np.ndarray,
    held: np.ndarray,
    years_since: np.ndarray,
    span: np.ndarray,
    log_rates: np.ndarray,
    counts: np.ndarray,
    swings: np.ndarray,
) -> None:
    """Add the effects of the conditions that people started with, averaged over the next `span` years.

    `swings` gets the variance of each count over that time.
    """
    last = len(early) - 1
    shares = np.empty(last + 1, np.float32)
    for entry in range(len(holder)):
        person, parent, since = np.uint64(holder[entry]), held[entry], years_since[entry]
        edges = range(np.uint64(first[parent]), np.uint64(first[parent + 1]))
        for edge in edges:
            log_rates[child[edge], person] += log_ratios[edge, person]
        for score in range(len(counts)):
            counts[score, person] += weights[last, parent, score]
        if since >= bounds[last]:
            continue
        for stage in range(last + 1):
            shares[stage] = (
                max(min(bounds[stage + 1] - since, span[person]) - max(bounds[stage] - since, 0), 0) / span[person]
            )
        for score in range(len(counts)):
            mean = square = _ZERO
            for stage in range(last):
                more = weights[stage, parent, score] - weights[last, parent, score]
                mean, square = mean + shares[stage] * more, square + shares[stage] * more * more
            counts[score, person] += mean
            swings[score, person] += square - mean * mean
        for edge in edges:
            ratio = _ZERO
            for stage in range(last + 1):
                ratio += shares[stage] * early[stage, edge]
            log_rates[child[edge], person] += np.log(ratio)


@kernel()
def time_in_stages(grid: np.ndarray, step: int, bounds: np.ndarray, spent: np.ndarray, final: np.ndarray) -> None:
    """For onsets spread evenly over each step so far: the mean years in each stage during this `step`, and the share
    in each at its end. Both are steps × stages × people. `bounds` has the years at which each stage begins.
    """
    for cohort in range(step + 1):
        for person in range(grid.shape[1]):
            opens, closes = grid[cohort, person], grid[cohort + 1, person]
            begin, end, width = grid[step, person], grid[step + 1, person], closes - opens
            later_years = later_share = 0.0
            for stage in range(spent.shape[1] - 1, -1, -1):
                most, least = max(end - bounds[stage] - opens, 0.0), max(end - bounds[stage] - closes, 0.0)
                had, all_had = max(begin - bounds[stage] - opens, 0.0), max(begin - bounds[stage] - closes, 0.0)
                years, share = (most * most - least * least - had * had + all_had * all_had) / 2, most - least
                spent[cohort, stage, person] = (years - later_years) / width
                final[cohort, stage, person] = (share - later_share) / width
                later_years, later_share = years, share


@kernel(vectorise=True)
def carry(
    stages: tuple[int, ...],
    cohorts: np.ndarray,
    free: np.ndarray,
    rates: np.ndarray,
    spared: np.ndarray,
    fatality: np.ndarray,
    early: np.ndarray,
    lifts: np.ndarray,
    prepaid: np.float32,
    spent: np.ndarray,
    shares: np.ndarray,
    span: np.ndarray,
    carried: np.ndarray,
    stock: np.ndarray,
    still_free: np.ndarray,
) -> None:
    """Carry the chances of each condition over `span` years, among the living.

    `cohorts` (conditions × steps × 2 × people) has the weight of each earlier step's onsets, while in the first window
    and after it. `carried` gets them as they are after the span, and the new onsets too. Those without a condition die
    at `spared` times everyone's rate. `fatality` multiplies that once they have it, as do `early` and `lifts` by stage.
    """
    people, newest = len(span), len(spent) - 1
    years, lifted = spent.sum(axis=1), spent * lifts
    first = np.float32(not prepaid)
    if prepaid:
        lifted[:, 0] = 0
    unlifted = spent[:, 0] * (_ONE - first)
    scratch = np.empty((5, people), np.float32)
    death, kept, survives, steady, total = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for condition in range(len(free)):
        for person in range(people):
            death[person] = spared[condition, person] * rates[len(free), person]
        for cohort in range(newest + 1):
            for person in range(people):
                fatal = unlifted[cohort, person]
                for stage in range(len(stages)):
                    fatal += early[stage, condition] * lifted[cohort, stage, person]
                kept[person] = death[person] * (fatality[condition, person] * fatal - years[cohort, person])
            if cohort < newest:
                for person in range(people):
                    kept[person] = _decay(kept[person])[0]
                for part in range(2):
                    for person in range(people):
                        carried[condition, cohort, part, person] = (
                            cohorts[condition, cohort, part, person] * kept[person]
                        )
        for person in range(people):
            hazard = rates[condition, person] * span[person]
            left, mean = _decay(hazard)
            still_free[condition, person] = free[condition, person] * left
            kept[person] = free[condition, person] * hazard * mean * _decay(kept[person] + kept[person])[1]
        for person in range(people):
            excess = fatality[condition, person] * (early[0, condition] * lifts[0, person] - _ONE)
            through, within = _decay(death[person] * excess * prepaid)
            carried[condition, newest, 0, person] = kept[person] * within
            carried[condition, newest, 1, person] = kept[person] * through
            survives[person], steady[person] = min(within, _ONE), kept[person] * within * prepaid / span[person]

        for stage in range(len(stages)):
            part = min(stage, 1)
            for person in range(people):
                stock[condition, stage, person] = carried[condition, 0, part, person] * shares[0, stage, person]
            for cohort in range(1, newest + 1):
                for person in range(people):
                    stock[condition, stage, person] += (
                        carried[condition, cohort, part, person] * shares[cohort, stage, person]
                    )
        for person in range(people):
            # The more fatal the first window, the more those alive in it owe to the latest onsets alone.
            stock[condition, 0, person] += (_ONE - survives[person]) * (steady[person] - stock[condition, 0, person])
        for person in range(people):
            whole = still_free[condition, person] + _TINY
            for stage in range(len(stages)):
                whole += stock[condition, stage, person]
            total[person] = _ONE / whole
        _scale(still_free[condition], total)
        for stage in range(len(stages)):
            _scale(stock[condition, stage], total)
        for cohort in range(newest + 1):
            _scale(carried[condition, cohort, 0], total)
            _scale(carried[condition, cohort, 1], total)


@kernel(vectorise=True, inline=True)
def _scale(values: np.ndarray, factors: np.ndarray) -> None:
    for person in range(len(values)):
        values[person] *= factors[person]


@kernel(vectorise=True)
def gains_by_edge(
    stages: tuple[int, ...],
    parent: np.ndarray,
    child: np.ndarray,
    early: np.ndarray,
    log_ratios: np.ndarray,
    log_lifts: np.ndarray,
    lifts: np.ndarray,
    stock: np.ndarray,
    free: np.ndarray,
    rates: np.ndarray,
    lengths: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Fill `gains` with the share by which each new parent raises its child's rate, among those still at risk of it.

    A parent counts for more where it also lifts the child's rate, and for less as its holders get the child and leave,
    at `rates` over the `lengths` of the stages.
    """
    for edge in range(len(parent)):
        source, target = np.uint64(parent[edge]), np.uint64(child[edge])
        leaves = np.float32(target < len(free))  # The dead have left the stock already.
        for person in range(free.shape[1]):
            lift, ratio = exp(log_lifts[edge, person]), exp(log_ratios[edge, person])
            through, more, whole, rate = _ONE, _ZERO, free[source, person] + _TINY, leaves * rates[target, person]
            for stage in range(len(stages)):
                raised, effect = lift * lifts[target, stage, person], ratio * early[stage, edge]
                left, mean = _decay(rate * (raised * effect - _ONE) * lengths[stage, person])
                weight = stock[source, stage, person] * raised * through * mean
                more, whole, through = more + weight * (effect - _ONE), whole + weight, through * left
            gains[edge, person] = more / whole


@kernel(vectorise=True)
def multiply_gains(
    parent: np.ndarray,
    child: np.ndarray,
    opposite: np.ndarray,
    triangles: np.ndarray,
    gains: np.ndarray,
    free: np.ndarray,
    factors: np.ndarray,
    by_loops: np.ndarray,
) -> None:
    """Fill `factors` with what the new parents multiply each rate by, and `by_loops` with the size of two corrections.

    Those at risk of a child have had none of the parent's onsets that the child itself brings on. And two parents come
    together if one leads to the other. `triangles` is in order of its second edges.
    """
    people, triangle = free.shape[1], 0
    more = np.empty(people, np.float32)
    factors[:], by_loops[:] = 1, 0
    for edge in range(len(parent)):
        target, back = np.uint64(child[edge]), opposite[edge]
        for person in range(people):
            more[person] = 1
        if back >= 0:
            for person in range(people):
                more[person] = _ONE / (_ONE + _SO_FAR * gains[np.uint64(back), person])
        while triangle < len(triangles) and triangles[triangle, 1] == edge:
            leading, beside = np.uint64(triangles[triangle, 0]), np.uint64(triangles[triangle, 2])
            source = np.uint64(parent[leading])
            for person in range(people):
                led, also, without = _SO_FAR * gains[leading, person], gains[beside, person], free[source, person]
                extra = led * also * without / ((_ONE + led) * (_ONE + also) * (np.float32(1.000001) - without))
                more[person] += extra
            triangle += 1
        for person in range(people):
            gain = gains[edge, person] * more[person]
            factor = _ONE + (gain if gain > np.float32(-0.999) else np.float32(-0.999))
            factors[target, person] *= factor
            by_loops[target, person] += abs(gain - gains[edge, person]) / factor


@kernel(vectorise=True)
def among_the_free(
    stages: tuple[int, ...],
    stock: np.ndarray,
    free: np.ndarray,
    fatality: np.ndarray,
    early: np.ndarray,
    lifts: np.ndarray,
    own_lift: np.ndarray,
    spared: np.ndarray,
    factors: np.ndarray,
) -> None:
    """Those without a condition are the less liable. Fill `spared` with their death rate as a share of everyone's, and
    lower the `factors` on their rate of that condition.
    """
    for condition in range(len(free)):
        for person in range(free.shape[1]):
            weighted, without = _ZERO, free[condition, person] + _TINY
            for stage in range(len(stages)):
                weighted += stock[condition, stage, person] * early[stage, condition] * lifts[stage, person]
            spared[condition, person] = _ONE / (without + weighted * fatality[condition, person])
        for person in range(free.shape[1]):
            without = free[condition, person]
            factors[condition, person] /= without + (_ONE - without) * exp(own_lift[condition, person])


@kernel(vectorise=True)
def add_curvature(rise: np.ndarray, log_rates: np.ndarray) -> None:
    """From the mean of a log rate that rises steadily over a step, to about the logarithm of the mean rate."""
    for outcome in range(len(rise)):
        for person in range(rise.shape[1]):
            square = rise[outcome, person] * rise[outcome, person]
            log_rates[outcome, person] += square / (np.float32(24) + np.float32(0.2) * square)


@kernel(vectorise=True)
def exponential(values: np.ndarray) -> np.ndarray:
    """Of rows × people, in place."""
    for row in range(len(values)):
        for person in range(values.shape[1]):
            values[row, person] = exp(values[row, person])
    return values


@kernel(vectorise=True)
def rates_of(log_rates: np.ndarray, more: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """exp(`log_rates` + `more`), capped, times `factors`."""
    rates = np.empty_like(log_rates)
    for outcome in range(len(rates)):
        for person in range(rates.shape[1]):
            log_rate = log_rates[outcome, person] + more[outcome, person]
            rates[outcome, person] = rate_from(log_rate) * factors[outcome, person]
    return rates


@kernel(vectorise=True)
def incidence(
    rates: np.ndarray, rise: np.ndarray, spared: np.ndarray, free: np.ndarray, alive: np.ndarray, span: np.ndarray
) -> np.ndarray:
    """The cumulative incidence of each condition over `span` years, with death competing, and then that of death.

    Deaths move the time at risk early, when each log rate is lower by a part of its `rise` over the span.
    """
    gained, death = np.empty_like(rates), len(free)
    deaths = rates[death] * span
    earlier = deaths / np.sqrt(np.float32(144) + np.float32(4) * deaths * deaths)
    for condition in range(death):
        for person in range(len(span)):
            hazard = rates[condition, person] * span[person]
            at_risk = _decay(hazard + spared[condition, person] * rates[death, person] * span[person])[1]
            at_risk *= exp((rise[death, person] - rise[condition, person]) * earlier[person])
            gained[condition, person] = alive[person] * free[condition, person] * hazard * at_risk
    for person in range(len(span)):
        gained[death, person] = -alive[person] * np.expm1(-rates[death, person] * span[person])
    return gained


@kernel(vectorise=True)
def add_doubt(
    gained: np.ndarray,
    variance: np.ndarray,
    by_loops: np.ndarray,
    by_edges: np.ndarray,
    correction: np.ndarray,
    rise: np.ndarray,
    growth: np.ndarray,
    deaths: np.ndarray,
    doubt: np.ndarray,
) -> None:
    """Add the likely error of the risks `gained` in a step: a part of each correction made, and the terms left out.

    The parts were set against sampling in six networks, written and fitted, and the tests check them on others.
    The terms left out are those of the midpoint rule: a log rate's `rise` with age over the step, the `growth` of all
    rates as conditions gather, and the step's hazard of `deaths`, two at a time.
    """
    for outcome in range(len(gained)):
        for person in range(len(deaths)):
            spread, slope, more = variance[outcome, person], abs(rise[outcome, person]), abs(growth[outcome, person])
            share = np.float32(0.001) + np.float32(0.015) * abs(by_edges[outcome, person])
            share += spread * (np.float32(0.005) + np.float32(0.06) * spread * spread)
            share += _HALF * by_loops[outcome, person] + np.float32(0.2) * abs(correction[outcome, person])
            share += ((slope + more) * deaths[person] + slope * more) * np.float32(1 / 96)
            doubt[outcome, person] += gained[outcome, person] * (share if share < _ONE else _ONE)


@kernel()
def record(
    people: np.ndarray,
    rows: np.ndarray,
    outcomes: np.ndarray,
    held: np.ndarray,
    ever: np.ndarray,
    doubt: np.ndarray,
    free: np.ndarray,
    alive: np.ndarray,
    mark: int,
    found: np.ndarray,
) -> None:
    """Write present, ever and error for these `people` of a block into `found`, 3 × rows × marks × `outcomes`."""
    death = len(free)
    for person in people:
        present, had, error = found[0, rows[person], mark], found[1, rows[person], mark], found[2, rows[person], mark]
        for place in range(len(outcomes)):
            outcome = np.uint64(outcomes[place])
            if held[person, outcome]:
                present[place], had[place], error[place] = alive[person], 1, doubt[death, person]
            else:
                present[place] = had[place] = min(ever[outcome, person], _ONE)
                error[place] = doubt[outcome, person]
                if outcome < death:
                    present[place] = min(had[place], max(_ONE - free[outcome, person], _ZERO) * alive[person])


@kernel(vectorise=True)
def judge(
    ever: np.ndarray,
    doubt: np.ndarray,
    free: np.ndarray,
    alive: np.ndarray,
    of_deaths: np.ndarray,
    tolerances: tuple[np.float32, np.float32],
    error: np.ndarray,
) -> np.ndarray:
    """Fill `error` with the `doubt`, and `of_deaths` times the share who die with the condition.

    Returns for each person the mean fourth power of the errors over the `tolerances`, which a few large errors lead.
    """
    powers = np.zeros(len(alive), np.float32)
    for outcome in range(len(ever)):
        condition, is_condition = min(outcome, len(free) - 1), np.float32(outcome < len(free))
        weight = np.float32(1 if is_condition else max(1, len(ever) * _DEATHS_PART))
        for person in range(len(alive)):
            died = ever[outcome, person] - (_ONE - free[condition, person]) * alive[person]
            error[outcome, person] = whole = doubt[outcome, person] + abs(died) * of_deaths[person] * is_condition
            allowed = ever[outcome, person] * tolerances[0]
            ratio = whole / (allowed if allowed > tolerances[1] else tolerances[1])
            powers[person] += weight * ratio * ratio * ratio * ratio
    return powers / np.float32(len(ever))
