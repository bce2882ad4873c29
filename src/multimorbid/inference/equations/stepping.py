"""The equations, stepped through time by the implicit midpoint rule.

A step guesses the rates, carries the chances to its middle, averages the rates over them, corrects those for the error
of the guess, and carries the chances to its end.

`_solve` is the only kernel, and the other modules hold its subroutines. Numba's cache watches this file alone.
"""

import numpy as np

from multimorbid.compute import kernel
from multimorbid.compute.vectors import WIDTH, Vectors, as_vectors, by_person, exp, same_for_all, subroutine
from multimorbid.inference.course import GAUSS_POINTS
from multimorbid.inference.equations._vectors import exponentiate, fill, fill_rows, multiply, zero_rows, zeros
from multimorbid.inference.equations.chances import carry, time_in_stages
from multimorbid.inference.equations.counts import average_counts
from multimorbid.inference.equations.deaths import Deaths, allow_for_company, new_deaths, weigh_deaths
from multimorbid.inference.equations.edges import find_gains, keep_to_the_free, multiply_gains
from multimorbid.inference.equations.errors import add_errors, judge, runaway
from multimorbid.inference.equations.held import add_held, join_to_stock, list_held, new_held
from multimorbid.inference.equations.layout import Layout
from multimorbid.inference.equations.rates import add_incidence, average_over_scores, correct_rates, guess_rates
from multimorbid.inference.equations.schedule import Schedule
from multimorbid.inference.equations.scores import (
    Moments,
    add_clumping,
    end_step,
    find_lifts,
    new_moments,
    relative_clumping,
    tally,
)
from multimorbid.inference.equations.state import (
    Chances,
    Rates,
    Step,
    Totals,
    new_chances,
    new_rates,
    new_step,
    new_totals,
)
from multimorbid.inference.equations.uncertainty import add_spread, errors_of_log_odds

_BETWEEN_POINTS = float(GAUSS_POINTS[1] - GAUSS_POINTS[0])


def solve_equations(
    layout: Layout, schedule: Schedule, outcomes: np.ndarray, with_uncertainty: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The answers, and for each person the size of their likely errors, where 1 is the tolerance.

    The answers are present, ever and error, each people × times × `outcomes`. `with_uncertainty` adds, for the first
    two, the standard error of the log odds that comes from the fit.
    """
    people, times = schedule.marks.shape
    found = np.empty((5 if with_uncertainty else 3, people, times, len(outcomes)), np.float32)
    powers = np.zeros((times, people), np.float32)
    _solve(layout, schedule, outcomes.astype(np.uint64), found, powers)
    return found, powers.max(axis=0) ** 0.25


@kernel()
def _solve(layout: Layout, schedule: Schedule, outcomes: np.ndarray, found: np.ndarray, powers: np.ndarray) -> None:
    bounds, baseline, scores, edges, fatal, uncertainty = layout
    (stages, conditions, count), longest = scores.weights.shape, schedule.grid.shape[1] - 1
    step = new_step(conditions + 1, len(edges.child), count, stages, longest)
    now, middle = new_chances(conditions, stages, longest), new_chances(conditions, stages, longest)
    moments, rates, deaths = new_moments(scores), new_rates(conditions + 1, stages), new_deaths(conditions, stages)
    totals, held, answers = new_totals(conditions + 1), new_held(conditions, stages), zero_rows(6, conditions + 1)
    gains, gained, work = zeros(len(edges.child)), zeros(conditions + 1), zeros(conditions + 1)
    columns, modifiers = zero_rows(2, baseline.shape[1]), zeros(edges.lasting.shape[1])
    slopes, with_uncertainty = zero_rows(2, uncertainty.widest), len(found) > 3

    for group in range(len(schedule.rows)):
        rows, grid, first = schedule.rows[group], schedule.grid[group], schedule.first[group]
        entries = list_held(schedule.years_since, schedule.possible, rows, held, totals)
        _start_afresh(now, moments, rates, deaths, totals)
        alive, through_edges = same_for_all(1.0), same_for_all(0.0)
        for done in range(schedule.first[group + 1] - first + 1):
            if done:
                number, newest = done - 1, middle.onsets_past_first[done - 1]
                _read_columns(schedule.baseline, schedule.modifiers, first + number, columns, modifiers)
                _begin_step(grid[: done + 1], bounds, baseline, columns, step)
                multiply(edges.lasting, modifiers, step.ratios)
                add_held(held, entries, grid[number : done + 1], bounds, edges, scores.weights, step)
                exponentiate(step.ratios)

                # Guess, from the last step's new conditions.
                average_counts(scores, step.held_counts, moments)
                guess_rates(scores, step, moments, totals.can_begin, rates)
                find_lifts(scores, moments, rates.lifts)
                weigh_deaths(fatal, step, now.free, moments, rates, deaths)
                carry(now, step, number, 0.5, rates.current, deaths, fatal.first_window, middle, work)

                # Average. Clumping needs the counts' response, and then changes it.
                tally(scores, middle, newest, moments)
                average_counts(scores, step.held_counts, moments)
                add_clumping(scores, moments)
                average_counts(scores, step.held_counts, moments)
                find_lifts(scores, moments, rates.lifts)
                weigh_deaths(fatal, step, middle.free, moments, rates, deaths)
                average_over_scores(scores, moments, rates)
                find_gains(edges, step, middle, rates, moments.lift_terms, deaths.hardy, gains)
                multiply_gains(edges, gains, middle.free, rates)
                keep_to_the_free(edges, middle, moments.lift_terms, totals.can_begin, rates, work)
                allow_for_company(fatal, gains, relative_clumping(scores, moments), middle, deaths)
                through_edges = correct_rates(scores, step, number, bounds, moments, newest, rates)

                # Add the step's risks, and move to its end.
                hazard = rates.current[conditions] * step.times[0]
                add_incidence(step, rates, deaths.spared, now.free, alive, gained, totals.ever)
                missed = runaway(scores, moments, alive * exp(-0.5 * hazard))
                add_errors(gained, step.rise, rates, hazard, missed, totals.error)
                if with_uncertainty:
                    join_to_stock(held, entries, middle)
                    given = columns[0], moments.centre, modifiers
                    add_spread(uncertainty, edges, step, given, middle, gained, totals.spread, slopes)
                alive *= exp(-hazard)
                carry(now, step, number, 1.0, rates.current, deaths, fatal.first_window, now, work)
                end_step(scores, now, now.onsets_past_first[number], moments)
            if _any_arrived(schedule.marks, rows, done):
                answers[5, 0] = judge(totals, now.free, alive, through_edges, answers)
                if with_uncertainty:
                    errors_of_log_odds(uncertainty, totals, alive, answers)
                _record(schedule.marks, rows, done, outcomes, by_person(answers), found, powers)


@subroutine
def _start_afresh(now: Chances, moments: Moments, rates: Rates, deaths: Deaths, totals: Totals) -> None:
    """Reset all that one step leaves for the next."""
    for values in (totals.ever, totals.error, totals.spread, rates.by_scores):
        fill(values, 0.0)
    for values in (moments.mean, moments.at_start, moments.sums, moments.last_centre):
        fill(values, 0.0)
    for rows in (moments.clumping, moments.clumped, moments.covariance):
        fill_rows(rows, 0.0)
    for values in (now.free, deaths.spared, deaths.company, rates.by_parents):
        fill(values, 1.0)


@subroutine
def _read_columns(
    of_baseline: np.ndarray, of_modifiers: np.ndarray, place: int, columns: Vectors, modifiers: Vectors
) -> None:
    """The means of the design's columns over a step, and the rise of the baseline's."""
    baseline, modifying = as_vectors(of_baseline), as_vectors(of_modifiers)
    for column in range(columns.shape[1]):
        early, late = baseline[column, place, 0], baseline[column, place, 1]
        columns[0, column], columns[1, column] = (early + late) * 0.5, (late - early) / _BETWEEN_POINTS
    for column in range(len(modifiers)):
        modifiers[column] = (modifying[column, place, 0] + modifying[column, place, 1]) * 0.5


@subroutine
def _begin_step(grid: np.ndarray, bounds: np.ndarray, baseline: np.ndarray, columns: Vectors, step: Step) -> None:
    """The last of the `grid`."""
    times, last = by_person(step.times), len(grid) - 1
    for person in range(WIDTH):
        times[0, person] = grid[last, person] - grid[last - 1, person]
        times[1, person] = (grid[last, person] + grid[last - 1, person]) / 2
    reached = step.times[1] + step.times[0] / 6.0  # More of a step's onsets have happened towards its end.
    for stage in range(len(step.lengths)):
        step.lengths[stage] = min(reached, bounds[stage + 1]) - min(reached, bounds[stage])
    time_in_stages(grid, bounds, by_person(step.years_in), by_person(step.final_shares))
    multiply(baseline, columns[0], step.log_rates)
    multiply(baseline, columns[1], step.rise)
    for outcome in range(len(baseline)):
        # From the mean of a log rate that rises steadily, to about the logarithm of the mean rate.
        square = step.rise[outcome] * step.rise[outcome]
        step.log_rates[outcome] += square / (24.0 + 0.2 * square)


@subroutine
def _any_arrived(marks: np.ndarray, rows: np.ndarray, steps: int) -> bool:
    arrived = False
    for row in rows:
        for mark in marks[row]:
            arrived |= mark == steps
    return arrived


@subroutine
def _record(
    marks: np.ndarray,
    rows: np.ndarray,
    steps: int,
    outcomes: np.ndarray,
    answers: np.ndarray,
    found: np.ndarray,
    powers: np.ndarray,
) -> None:
    """Copy the `answers` of those who have come to a time that was asked for."""
    for person in range(WIDTH):
        for mark in range(marks.shape[1]):
            if marks[rows[person], mark] == steps:
                powers[mark, rows[person]] = answers[5, 0, person]
                for kind in range(len(found)):
                    row = found[kind, rows[person], mark]
                    for place in range(len(outcomes)):
                        row[place] = answers[kind, outcomes[place], person]
