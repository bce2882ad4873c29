"""Risks from the hazards along trajectories, each with its Monte Carlo error."""

from collections.abc import Iterable

import numpy as np

from multimorbid.inference.course import Course, Marginals, mean_decay
from multimorbid.inference.people import People
from multimorbid.inference.sampling.sampler import Totals, sample, without_deaths
from multimorbid.inference.wiring import Wiring
from multimorbid.network import Network, rates_from
from multimorbid.network.terms import damped
from multimorbid.network.windows import FIRST_WINDOW, LONG_STANDING

# A rare condition has few sampled onsets to show how many keep it. A rough formula counts as this many more.
_PRIOR_ONSETS = 2.0
_STEADY_SIZE = 32  # With this many trajectories, a sum of hazards is seldom above 1 by chance.
_CERTAINLY_FATAL = 30.0  # A log ratio that kills at once at any rate of death, and that float32 can hold.
_EVERY = slice(None)


def sampled_marginals(
    network: Network,
    wiring: Wiring,
    course: Course,
    people: People,
    rounds: Iterable[np.ndarray],
    pools: np.ndarray,
    wanted: np.ndarray | slice = _EVERY,
    is_draw: bool = False,
) -> Marginals:
    """For people whose state now is known, and nothing later. The error needs several groups a person.

    `rounds` yields thresholds, so that many trajectories take no more memory than few. The answer is for the `wanted`
    conditions, and death. That for a draw of the coefficients is rougher, but changes smoothly with them.

    Nobody dies in these trajectories: each is weighted by its chance of being alive. And an onset counts by its hazard
    along the trajectory, not by whether it happened, so that a rare condition's risk is as sure as a common one's.
    """
    indices, groups, size = np.arange(len(network.conditions))[wanted], pools.shape[1], 0
    sums = np.zeros((), np.float32)
    for thresholds in rounds:
        sums = sums + sample(network, wiring, course, people, thresholds, pools, without_deaths(course, wiring))[0]
        size += thresholds.shape[1]
    totals = Totals(*sums)
    if (count := len(indices)) < len(network.conditions):
        totals = Totals(*(total.take(np.append(indices, -1), axis=-1) for total in totals))
    totals = Totals(_running(np.add, totals.expected), _running(np.add, totals.onsets), totals.present)
    whole = Totals(*(total.sum(axis=1, keepdims=True) for total in totals)) if groups > 1 else totals
    held = people.states[:, None, None, wanted]
    at_once = course.marks == 0
    lasting = _share_lasting(network, course, people, whole.present[..., -1:] / (groups * size), wanted)
    if is_draw:
        present, ever = _smooth_estimates(
            whole, groups * size, held, lasting, _share_kept(network, course, people, wanted)
        )
    else:
        present, ever = _estimates(whole, groups * size, held, lasting, at_once)
    error = np.zeros(ever.shape, np.float32)
    if groups > 1:
        rest = Totals(*(all_ - one for all_, one in zip(whole, totals, strict=True)))
        spreads = [
            values.std(axis=1, keepdims=True)
            for values in _estimates(rest, (groups - 1) * size, held, lasting, at_once)
        ]
        error = np.maximum(*spreads) * np.float32(np.sqrt(groups - 1))
        guessed = _PRIOR_ONSETS / (_PRIOR_ONSETS + whole.onsets[..., :count]) * ~held
        error[..., :count] = np.hypot(error[..., :count], guessed * ever[..., :count] * lasting * (1 - lasting))
    return Marginals(present[:, 0], ever[:, 0], error[:, 0])


def _smooth_estimates(
    totals: Totals, size: int, held: np.ndarray, lasting: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From hazards and formulas alone. A count of few trajectories would jump from one draw to the next."""
    risks = totals.expected / size
    # Held below 1, with no kink. That narrows intervals, so it starts as late as the noise of the sum allows.
    room = 0.15 if size >= _STEADY_SIZE else 0.5
    risks = np.where(risks < 1 - room, risks, 1 - room**2 / np.maximum(risks - 1 + 2 * room, room))
    ever, death = risks[..., : held.shape[-1]], np.minimum(totals.expected[..., -1:] / size, 1)
    present, ever = np.where(held, kept * (1 - death), ever * lasting), np.where(held, 1, ever)
    return np.concatenate([present, death], axis=3), np.concatenate([ever, death], axis=3)


def _share_kept(network: Network, course: Course, people: People, wanted: np.ndarray | slice) -> np.ndarray:
    """Roughly, the share of those alive who have a condition at each mark if they have it now."""
    numbering, halfway = network.numbering, len(course.widths) // 2
    if not len(course.widths) or not (people.states & network.possible[numbering.remissions])[:, wanted].any():
        return np.ones(1, np.float32)
    columns = course.baseline[course.row, halfway, 0], course.modifiers[course.row, halfway, 0]
    rates = rates_from(network.log_rates(*columns, people.stages(network, course.middles[halfway])))
    hazards = (rates * course.possible[course.row])[:, None, None] * course.times[:, None]
    onset, remission = hazards[..., numbering.onsets][..., wanted], hazards[..., numbering.remissions][..., wanted]
    return 1 - remission * mean_decay(onset + remission)


def _running(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
    """Accumulate over the marks, in place. NumPy's own is slow along so short an axis."""
    for mark in range(1, values.shape[2]):
        operation(values[:, :, mark - 1], values[:, :, mark], out=values[:, :, mark])
    return values


def _estimates(
    totals: Totals, size: int, held: np.ndarray, lasting: np.ndarray, at_once: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = held.shape[-1]
    expected, onsets, kept = (total[..., :count] for total in totals)
    # The hazard's sum is the steadier for a rare onset, and the count for one that is nearly sure.
    ever = expected / size
    ever += np.minimum(ever, 1) * (onsets / size - ever)
    ever = _running(np.maximum, ever.clip(0, 1))
    present = ever * (kept + _PRIOR_ONSETS * lasting) / (onsets + _PRIOR_ONSETS)
    death = np.minimum(totals.expected[..., -1:] / size, 1)
    present = np.where(held, np.where(at_once[:, None], np.float32(1), kept / size), present)
    ever = np.where(held, np.float32(1), ever)
    present = np.minimum(present, np.minimum(ever, 1 - death))
    return np.concatenate([present, death], axis=3), np.concatenate([ever, death], axis=3)


def _share_lasting(
    network: Network, course: Course, people: People, alive: np.ndarray, wanted: np.ndarray | slice
) -> np.ndarray:
    """Roughly, the share of those with an onset by each mark who are alive and have the condition at it."""
    if not len(course.widths):
        return np.ones((1, 1, 1, len(network.conditions)), np.float32)[..., wanted]
    remissions, times = network.numbering.remissions, np.maximum(course.times, 1e-9).astype(np.float32)[:, None]
    death, remission = -np.log(alive.clip(1e-30, 1)) / times, np.zeros(1, np.float32)
    if network.remits:
        rates = rates_from(course.baseline[:, 0, 0] @ network.baseline.coefficients[remissions].T)
        remission = (rates * network.possible[remissions])[course.row, None, None][..., wanted]
    ratios = _death_ratios(network, course, people, wanted)[:, :, None, None]
    stages = [*range(FIRST_WINDOW, len(ratios)), LONG_STANDING]
    share, through = np.zeros(1, np.float32), np.ones(1, np.float32)
    for stage, years in zip(
        stages, np.diff(np.minimum.outer([0, *network.windows, np.inf], times), axis=0), strict=True
    ):
        hazard = (death * ratios[stage] + remission) * years.astype(np.float32)
        share, through = (
            share + through * mean_decay(hazard) * (years / times).astype(np.float32),
            through * np.exp(-hazard),
        )
    return share


def _death_ratios(network: Network, course: Course, people: People, wanted: np.ndarray | slice) -> np.ndarray:
    """Stages × people × conditions: what one more condition multiplies the rate of death by."""
    parents, scores, death = network.parents, network.scores, network.numbering.death
    log_ratios = np.zeros((scores.weights.shape[2], len(people), len(network.conditions)), np.float32)
    fatal = parents.transition == death
    lasting = (course.modifiers[:, 0, 0] @ parents.lasting[fatal].T)[course.row]
    log_ratios[..., parents.parent[fatal]] = lasting + parents.excess[fatal].T[:, None]
    log_ratios, counts = log_ratios[..., wanted], scores.counts(people.states).astype(np.float32)
    for score in np.flatnonzero(scores.coefficients[death]):
        count, weights = counts[:, [score]], scores.weights[score, wanted].T[:, None].astype(np.float32)
        log_ratios += scores.coefficients[death, score] * (damped(count + weights) - damped(count))
    return np.exp(np.minimum(log_ratios, _CERTAINLY_FATAL))
