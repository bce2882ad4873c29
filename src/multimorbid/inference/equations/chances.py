"""Carrying the chances of new conditions through a step, as they begin, pass through their windows and kill."""

import numpy as np

from multimorbid.compute.vectors import Vectors, same_for_all, subroutine
from multimorbid.inference.equations._vectors import decay
from multimorbid.inference.equations.deaths import Deaths
from multimorbid.inference.equations.state import TINY, Chances, Step


@subroutine
def time_in_stages(grid: np.ndarray, bounds: np.ndarray, years_in: np.ndarray, final_shares: np.ndarray) -> None:
    """Fill these two parts of the last `Step` of the `grid`, for onsets spread evenly over each step so far.

    People lie along the last axis. `bounds` has the years at which each stage begins.
    """
    last = len(grid) - 1
    for cohort in range(last):
        for person in range(grid.shape[1]):
            opens, closes = grid[cohort, person], grid[cohort + 1, person]
            begin, end, scale = grid[last - 1, person], grid[last, person], 1 / (closes - opens)
            later_years = later_share = 0.0
            for stage in range(years_in.shape[1] - 1, -1, -1):
                most, least = max(end - bounds[stage] - opens, 0.0), max(end - bounds[stage] - closes, 0.0)
                had, all_had = max(begin - bounds[stage] - opens, 0.0), max(begin - bounds[stage] - closes, 0.0)
                years, share = (most * most - least * least - had * had + all_had * all_had) / 2, most - least
                years_in[cohort, stage, person] = (years - later_years) * scale
                final_shares[cohort, stage, person] = (share - later_share) * scale
                later_years, later_share = years, share


@subroutine
def carry(
    start: Chances,
    step: Step,
    newest: int,
    part: float,
    rates: Vectors,
    deaths: Deaths,
    first_window: float,
    found: Chances,
    work: Vectors,
) -> None:
    """From the `start` of step number `newest` through this `part` of it, 1 or 0.5. `found` may be `start`.

    For the middle, the stock in each stage is the mean over the whole step.
    """
    (stages, conditions), fatality, stock = found.stock.shape, deaths.fatality, found.stock
    to_the_end = part == 1
    span, dying, last = step.times[0] * part, rates[conditions], stages - 1
    for cohort in range(newest + 1):
        years, total = step.years_in[cohort], same_for_all(0.0)
        for stage in range(stages):
            total += years[stage]
        # The excess deaths of a short first window are taken off at onset, so here it counts as long-standing.
        in_first, scale = fatality[last if first_window else 0], dying * part
        for condition in range(conditions):
            excess = in_first[condition] * years[0] - total
            for stage in range(1, stages):
                excess += fatality[stage, condition] * years[stage]
            work[condition] = excess * scale * deaths.spared[condition]
        if cohort < newest:
            for condition in range(conditions):
                kept = decay(work[condition])[0]
                found.onsets[cohort, condition] = start.onsets[cohort, condition] * kept
                found.onsets_past_first[cohort, condition] = start.onsets_past_first[cohort, condition] * kept

    for condition in range(conditions):
        hazard = rates[condition] * span
        left, mean = decay(hazard)
        work[condition] = start.free[condition] * hazard * mean * decay(2.0 * work[condition])[1]
        found.free[condition] = start.free[condition] * left
    for condition in range(conditions):
        excess = (fatality[0, condition] - fatality[last, condition]) * deaths.spared[condition]
        through, within = decay(excess * dying * first_window)
        found.onsets[newest, condition] = work[condition] * within
        found.onsets_past_first[newest, condition] = work[condition] * through
        work[condition] = min(within, 1.0)

    for stage in range(stages):
        onsets, in_stage = found.onsets_past_first if stage else found.onsets, stock[stage]
        for cohort in range(newest + 1):
            share = step.final_shares[cohort, stage] if to_the_end else mean_share(step, cohort, stage)
            for condition in range(conditions):
                so_far = in_stage[condition] if cohort else same_for_all(0.0)
                in_stage[condition] = so_far + onsets[cohort, condition] * share
    steady = first_window / span
    for condition in range(conditions):
        # The more fatal the first window, the more those alive in it owe to the latest onsets alone.
        stock[0, condition] += (1.0 - work[condition]) * (
            found.onsets[newest, condition] * steady - stock[0, condition]
        )
        living = found.free[condition] + TINY
        for stage in range(stages):
            living += stock[stage, condition]
        work[condition] = 1.0 / living
    _scale(found.free, work)
    for stage in range(stages):
        _scale(stock[stage], work)
    for cohort in range(0 if to_the_end else newest, newest + 1):
        _scale(found.onsets[cohort], work)
        _scale(found.onsets_past_first[cohort], work)


@subroutine
def mean_share(step: Step, cohort: int, stage: int) -> Vectors:
    """The share of a step's onsets that are in a stage, on average over this step."""
    total = same_for_all(0.0)
    for years in step.years_in[cohort]:
        total += years
    return step.years_in[cohort, stage] / total


@subroutine
def _scale(values: Vectors, factors: Vectors) -> None:
    for place in range(len(values)):
        values[place] *= factors[place]
