"""Estimates from trajectories, each with its Monte Carlo error."""

import numpy as np

from multimorbid.inference.course import FASTEST_RATE, Course, Marginals, mean_decay, rates_while
from multimorbid.inference.question import Evidence, Question
from multimorbid.inference.sampler import Totals, Wiring, no_tilt, sample, wiring_of
from multimorbid.network import Network

# A rare condition has few sampled onsets to show how many keep it. A rough formula counts as this many more.
_PRIOR_ONSETS = 2.0
_TILTS = 0.05, 1e30
_EVERY = slice(None)


def sampled_marginals(
    network: Network,
    wiring: Wiring,
    course: Course,
    states: np.ndarray,
    thresholds: np.ndarray,
    pools: np.ndarray,
    only: np.ndarray | slice = _EVERY,
    is_draw: bool = False,
) -> Marginals:
    """For people whose state now is known, and nothing later. The error needs several groups a person.

    The answer is for `only` those conditions, and death. That for a draw of the coefficients is rougher, but changes
    smoothly with them.

    Nobody dies in these trajectories: each is weighted by its chance of being alive. And an onset counts by its hazard
    along the trajectory, not by whether it happened, so that a rare condition's risk is as sure as a common one's.
    """
    places, (groups, size) = np.arange(len(network.conditions))[only], (pools.shape[1], thresholds.shape[1])
    tilt = no_tilt(course, len(wiring.columns))
    tilt[0, :, -1] = 0
    totals, _ = sample(network, wiring, course, states, thresholds, pools, tilt)
    if (count := len(places)) < len(network.conditions):
        totals = Totals(*(total.take(np.append(places, -1), axis=-1) for total in totals))
    totals = Totals(_running(np.add, totals.expected), _running(np.add, totals.onsets), totals.present)
    whole = Totals(*(total.sum(axis=1, keepdims=True) for total in totals)) if groups > 1 else totals
    held = states[:, None, None, only]
    at_once = course.marks == 0
    lasting = _share_lasting(network, course, states, whole.present[..., -1:] / (groups * size), only)
    if is_draw:
        present, ever = _smooth_estimates(
            whole, groups * size, held, lasting, _share_kept(network, course, states, only)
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
    risks = np.where(risks < 0.5, risks, 1 - 0.25 / np.maximum(risks, 0.5))  # Held below 1, with no kink.
    ever, death = risks[..., : held.shape[-1]], np.minimum(totals.expected[..., -1:] / size, 1)
    present, ever = np.where(held, kept * (1 - death), ever * lasting), np.where(held, 1, ever)
    return np.concatenate([present, death], axis=3), np.concatenate([ever, death], axis=3)


def _share_kept(network: Network, course: Course, states: np.ndarray, only: np.ndarray | slice) -> np.ndarray:
    """Roughly, the share of those alive who have a condition at each mark if they have it now."""
    count, halfway = len(network.conditions), len(course.widths) // 2
    if not len(course.widths) or not (states & network.possible[count:-1])[:, only].any():
        return np.ones(1, np.float32)
    log_rates = network.log_rates(
        course.baseline[course.row, halfway, 0], course.modifiers[course.row, halfway, 0], states
    )
    rates = np.minimum(np.exp(log_rates), FASTEST_RATE) * course.possible[course.row]
    hazards = rates[:, None, None] * course.times[:, None]
    onset, remission = hazards[..., :count][..., only], hazards[..., count:-1][..., only]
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
    network: Network, course: Course, states: np.ndarray, alive: np.ndarray, only: np.ndarray | slice
) -> np.ndarray:
    """Roughly, the share of those with an onset by each mark who are alive and have the condition at it."""
    count, fatal = len(network.conditions), network.parents.transition == 2 * len(network.conditions)
    if not len(course.widths):
        return np.ones((1, 1, 1, count), np.float32)[..., only]
    held = states.sum(axis=1, keepdims=True)
    log_ratio = np.repeat(network.scores.coefficients.sum(axis=1)[-1] * np.log((held + 2) / (held + 1)), count, axis=1)
    log_ratio[:, network.parents.parent[fatal]] += (course.modifiers[:, 0, 0] @ network.parents.lasting[fatal].T)[
        course.row
    ]
    hazard = -np.log(alive.clip(1e-30, 1)) * np.exp(log_ratio[:, only], dtype=np.float32)[:, None, None]
    if network.possible[count:-1].any():
        remission = (
            np.exp(course.baseline[:, 0, 0] @ network.baseline.coefficients[count:-1].T) * network.possible[count:-1]
        )
        hazard += remission[course.row, None, None][..., only] * course.times[:, None]
    return mean_decay(hazard)


class Trajectories:
    """One person's trajectories, weighted to agree with the evidence, for questions about whole paths."""

    def __init__(self, network: Network, course: Course, question: Question, evidence: Evidence, size: int) -> None:
        wiring, self._count = wiring_of(network), len(network.conditions)
        self._times = course.times
        rng = np.random.default_rng(question.seed)
        self.starts = question.states[rng.choice(len(question.states), size, p=question.weights)]
        thresholds = rng.standard_exponential((size, 1, len(wiring.columns)), np.float32)
        tilt = _tilt_towards(network, course, question.states[question.weights.argmax()], evidence)[..., wiring.columns]
        self.paths = sample(
            network, wiring, course, self.starts, thresholds, np.arange(size)[:, None], tilt, events=16 * size
        )[1]
        self.weights = self.paths.weight * self.agree(evidence)

    def at(self, mark: int) -> tuple[np.ndarray, np.ndarray]:
        """Trajectories × outcomes: whether each is had (or was died with), and whether it has ever been had."""
        happened = self.paths.time <= self._times[mark]
        trajectory, transition = self.paths.trajectory[happened], self.paths.transition[happened]
        outcome = np.where(transition >= self._count, transition - self._count, transition)
        state = np.column_stack([self.starts, np.zeros(len(self.starts), bool)])
        ever = state.copy()
        np.logical_xor.at(state, (trajectory, outcome), True)
        ever[trajectory, outcome] = True
        return state, ever

    def agree(self, evidence: Evidence) -> np.ndarray:
        agrees = np.ones(len(self.starts), bool)
        for mark, observed in evidence.items():
            said = observed >= 0
            agrees &= (self.at(mark)[0][:, said] == observed[said]).all(axis=1)
        return agrees

    def mean(self, happened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted share of each column of trajectories × events, and its error. NaN if none fits the evidence."""
        with np.errstate(invalid="ignore"):
            shares = self.weights / self.weights.sum()
        mean, squares = np.stack([shares, shares**2]) @ happened
        mean, whole = np.minimum(mean, 1), shares @ shares
        # The last term is the error of an event that was never drawn.
        return mean, np.sqrt(np.maximum(squares * (1 - 2 * mean) + mean**2 * whole, 0) + whole**2)

    def marginals(self) -> Marginals:
        rows = []
        for mark in range(len(self._times)):
            state, ever = self.at(mark)
            state[:, :-1] &= ~state[:, -1:]
            (present, one), (had, other) = self.mean(state), self.mean(ever)
            rows.append([present, had, np.maximum(one, other)])
        return Marginals(*np.swapaxes(rows, 0, 1)[:, None])

    def first_new(self, mark: int) -> np.ndarray:
        """Trajectories × outcomes: which condition not held at the start, or death, comes first by the mark."""
        trajectory, time, transition, _ = self.paths
        outcome = np.minimum(transition, self._count)
        was_held = np.column_stack([self.starts, np.zeros(len(self.starts), bool)])[trajectory, outcome]
        remission = (transition >= self._count) & (transition < 2 * self._count)
        new = np.flatnonzero(~was_held & ~remission & (time <= self._times[mark]))
        new = new[np.unique(trajectory[new], return_index=True)[1]]
        first = np.zeros((len(self.starts), self._count + 1), bool)
        first[trajectory[new], outcome[new]] = True
        return first


def _tilt_towards(network: Network, course: Course, state: np.ndarray, evidence: Evidence) -> np.ndarray:
    """The change of rates that would lead each outcome to its evidence, if the others stayed as now."""
    count, rates = len(network.conditions), rates_while(network, course, state)
    onset = np.column_stack([rates[:, :count], rates[:, -1]])
    remission = np.column_stack([rates[:, count:-1], np.zeros(len(rates))])
    at_step = {int(course.marks[mark]) - 1: observed for mark, observed in evidence.items()}
    chance, tilt = np.ones((2, count + 1)), np.ones((len(rates), 2 * count + 1))
    for step in range(max(at_step, default=-1), -1, -1):
        if step in at_step:
            chance *= (at_step[step] == [[0], [1]]) | (at_step[step] < 0)
        moves = np.stack([onset[step], -remission[step]]) * course.widths[step] / 2
        moves *= mean_decay(np.abs(moves).sum(axis=0))
        chance += moves * (chance[1] - chance[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            # Only what the evidence rules out may be shut off.
            ratio = np.where(chance[1] > 0, np.clip(chance[1] / chance[0], *_TILTS), 0.0)
            back = np.clip(1 / ratio[:-1], *_TILTS)
        tilt[step] = np.concatenate([ratio[:-1], back, ratio[-1:]])
        chance += moves * (chance[1] - chance[0])
    # A rate is raised by adding, since a multiple of one that other onsets have raised would give wild weights.
    return np.stack([np.minimum(tilt, 1), np.maximum(tilt - 1, 0) * rates])
