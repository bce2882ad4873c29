"""Whole trajectories of one person, for the questions that hazards alone do not answer."""

import numpy as np

from multimorbid.inference.course import Course, Marginals, mean_decay, rates_while
from multimorbid.inference.exact.joint import Evidence
from multimorbid.inference.inputs.question import Question
from multimorbid.inference.people import People
from multimorbid.inference.sampling.sampler import sample
from multimorbid.inference.wiring import wiring_of
from multimorbid.network import Network

_TILTS = 0.05, 1e30  # No rate is steered below a twentieth, which bounds the weight that one event can bring.


class Trajectories:
    """One person's trajectories, weighted to agree with the evidence, for questions about whole paths."""

    def __init__(self, network: Network, course: Course, question: Question, evidence: Evidence, size: int) -> None:
        wiring, self._numbering = wiring_of(network), network.numbering
        self._times = course.times
        rng = np.random.default_rng(question.seed)
        self.starts = question.states[rng.choice(len(question.states), size, p=question.weights)]
        thresholds = rng.standard_exponential((size, 1, len(wiring.columns)), np.float32)
        tilt = _tilt_towards(network, course, question.likeliest, evidence)[..., wiring.columns]
        starts = People.having({}, self.starts, question.years_since)
        self.paths = sample(
            network, wiring, course, starts, thresholds, np.arange(size)[:, None], tilt, events=16 * size
        )[1]
        self.weights = self.paths.weight * self.agree(evidence)

    def at(self, mark: int) -> tuple[np.ndarray, np.ndarray]:
        """Trajectories × outcomes: whether each is had (or was died with), and whether it has ever been had."""
        happened = self.paths.time <= self._times[mark]
        trajectory, transition = self.paths.trajectory[happened], self.paths.transition[happened]
        outcome = self._numbering.node[transition]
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
        outcome = self._numbering.node[transition]
        was_held = np.column_stack([self.starts, np.zeros(len(self.starts), bool)])[trajectory, outcome]
        remission = self._numbering.is_remission[transition]
        new = np.flatnonzero(~was_held & ~remission & (time <= self._times[mark]))
        new = new[np.unique(trajectory[new], return_index=True)[1]]
        first = np.zeros((len(self.starts), self._numbering.conditions + 1), bool)
        first[trajectory[new], outcome[new]] = True
        return first


def _tilt_towards(network: Network, course: Course, person: People, evidence: Evidence) -> np.ndarray:
    """The change of rates that would lead each outcome to its evidence, if the others stayed as now."""
    numbering, rates = network.numbering, rates_while(network, course, person)
    onset = np.column_stack([rates[:, numbering.onsets], rates[:, numbering.death]])
    remission = np.column_stack([rates[:, numbering.remissions], np.zeros(len(rates))])
    at_step = {int(course.marks[mark]) - 1: observed for mark, observed in evidence.items()}
    chance, tilt = np.ones((2, onset.shape[1])), np.ones(rates.shape)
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
        tilt[step] = numbering.joined(ratio[:-1], back, ratio[-1])
        chance += moves * (chance[1] - chance[0])
    # A rate is raised by adding, since a multiple of one that other onsets have raised would give wild weights.
    return np.stack([np.minimum(tilt, 1), np.maximum(tilt - 1, 0) * rates])
