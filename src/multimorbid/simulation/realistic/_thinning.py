"""Onsets and deaths, drawn by thinning. Effects only fade, so their present size bounds their later size."""

import numpy as np

from multimorbid.compute import kernel

REFERENCE_AGE = 60.0
FADING_YEARS = 1.5


@kernel()
def live(
    random: np.random.Generator,
    level: np.ndarray,
    slope: np.ndarray,
    lasting: np.ndarray,
    early: np.ndarray,
    since: np.ndarray,
    mortal_from: np.ndarray,
    until: np.ndarray,
    onset: np.ndarray,
) -> None:
    """Carry each person from `since` to `until`, filling in `onset`, which is infinite for what has not happened.

    `level`, `slope` and `onset` are people × outcomes, of which death is the last. A log rate is level + slope × (age −
    60), plus lasting + early × exp(−years since onset / 1.5) for each parent. Those two are conditions × outcomes.
    """
    outcomes = level.shape[1]
    death = outcomes - 1
    steady, fading, noted, due = np.empty(outcomes), np.empty(outcomes), np.empty(outcomes), np.empty(outcomes)
    for person in range(len(level)):
        now, ages = since[person], onset[person]
        steady[:], fading[:], noted[:] = level[person], 0.0, now
        for parent in range(death):
            if ages[parent] < np.inf:
                steady += lasting[parent]
                fading += early[parent] * np.exp((ages[parent] - now) / FADING_YEARS)
        for child in range(outcomes):
            first = max(now, mortal_from[person]) if child == death else now
            bound = steady[child] + fading[child]
            due[child] = _next(random, first, bound, slope[person, child]) if ages[child] == np.inf else np.inf
        while True:
            outcome = int(np.argmin(due))
            now = due[outcome]
            if now > until[person]:
                break
            left = fading[outcome] * np.exp((noted[outcome] - now) / FADING_YEARS)
            if random.random() >= np.exp(left - fading[outcome]):
                fading[outcome], noted[outcome] = left, now
                due[outcome] = _next(random, now, steady[outcome] + left, slope[person, outcome])
                continue
            ages[outcome], due[outcome] = now, np.inf
            if outcome == death:
                break
            for child in range(outcomes):
                if ages[child] == np.inf and lasting[outcome, child] + early[outcome, child] > 0:
                    steady[child] += lasting[outcome, child]
                    fading[child] = fading[child] * np.exp((noted[child] - now) / FADING_YEARS) + early[outcome, child]
                    noted[child] = now
                    first = max(now, mortal_from[person]) if child == death else now
                    due[child] = _next(random, first, steady[child] + fading[child], slope[person, child])


@kernel(inline=True)
def _next(random: np.random.Generator, age: float, level: float, slope: float) -> float:
    """The next arrival after `age` at a Gompertz rate."""
    wait = random.standard_exponential() * np.exp(-level - slope * (age - REFERENCE_AGE))
    if slope == 0 or wait == np.inf:
        return age + wait
    return age + np.log1p(slope * wait) / slope if slope * wait > -1 else np.inf
