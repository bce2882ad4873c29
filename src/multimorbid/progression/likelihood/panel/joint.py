"""The exact likelihood of a panel: the matrix exponential of the joint process, with missing flags summed over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from multimorbid.cohort import Cohort
from multimorbid.compute import Part, derive, sum_over_shards
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure, extra_values
from multimorbid.progression.likelihood.exact.counts import Tally
from multimorbid.progression.likelihood.exact.poisson import parts_of
from multimorbid.progression.likelihood.panel._expectations import MOST_JUMPS, expectations
from multimorbid.progression.likelihood.panel.chains import Chains, Panel, batches, legs_by_ending, panel_of

AUTOMATIC_NODES = 8
MOST_NODES = 12
UNMODELLED_RATE = 1e-9
"""Not zero, so that the few changes of a transition too rare to model leave the likelihood finite."""
_CELLS_AT_ONCE = 2**20


def states_of(nodes: int) -> np.ndarray:
    """States × nodes, in the order of their bits."""
    return np.arange(2**nodes)[:, None] >> np.arange(nodes) & 1


@dataclass(frozen=True, eq=False)
class JointPanel:
    frame: Frame
    parts: Sequence[Part[Panel]]
    prior: np.ndarray
    """For a flag missing at a first visit: each condition at its prevalence."""

    @classmethod
    def of(cls, cohort: Cohort, frame: Frame, tally: Tally, with_death: bool, seed: int) -> Self:
        prevalence, states = tally.prevalence(), states_of(frame.nodes)
        prior = np.where(states, prevalence, 1 - prevalence).prod(axis=1)
        return cls(frame, derive(panel_of, parts_of(cohort), frame, with_death, seed, keep=True), prior)

    def on(self, structure: Structure) -> "JointRates":
        return JointRates(self, structure)

    def rough(self) -> None:
        return None


class JointRates:
    """The joint likelihood of one structure, which is a single block."""

    def __init__(self, likelihood: JointPanel, structure: Structure) -> None:
        self.structure, self.blocks = structure, np.array([0, len(structure.transitions)])
        self._parts, self._model = likelihood.parts, _Model(likelihood.frame, likelihood.prior, structure)

    def score(self, coefficients: np.ndarray, wanted: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return sum_over_shards(_score, self._parts, self._model, coefficients, label="Gradient")

    def information(self, coefficients: np.ndarray, wanted: Sequence[int]) -> list[np.ndarray]:
        return [sum_over_shards(_information, self._parts, self._model, coefficients, label="Curvature")]

    def group_scores(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        return sum_over_shards(_group_scores, self._parts, self._model, coefficients, groups, label="Folds")


class _Model:
    """A coefficient multiplies a column of the profile, and a feature of the states that allow its transition."""

    def __init__(self, frame: Frame, prior: np.ndarray, structure: Structure) -> None:
        self.frame, self.prior, nodes = frame, prior, frame.nodes
        states = states_of(nodes)
        features = np.vstack([np.ones(len(states)), extra_values(structure.extra, states.sum(axis=1)), states.T])
        transition, feature, self.column = np.zeros((3, structure.size), int)
        transition[structure.free_places] = structure.transitions[:, None]
        transition[structure.edge_places] = structure.edge_transition[:, None]
        feature[structure.free_places[:, structure.baseline :]] = 1
        feature[structure.edge_places] = structure.edge_parent[:, None] + 2
        self.column[structure.free_places[:, : structure.baseline]] = np.arange(structure.baseline)
        self.column[structure.edge_places] = structure.baseline + np.arange(structure.group)

        # Terms × (changing node × state): where each distinct pair of transition and feature applies.
        (transition, feature), self.term = np.unique([transition, feature], axis=1, return_inverse=True)
        at_risk = np.vstack([1 - states.T, states.T, np.ones(len(states))])
        applies = np.zeros((len(transition), nodes + 1, len(states)))
        changing = np.where(transition < nodes, transition, transition - nodes)
        applies[np.arange(len(transition)), changing] = at_risk[transition] * features[feature]
        self.applies = applies.reshape(len(transition), -1)
        self.modelled = applies[feature == 0].any(axis=0)
        self.rows = max(_CELLS_AT_ONCE // self.applies.shape[1], 1)

    def expect(
        self, panel: Panel, chains: Chains, profiles: np.ndarray, coefficients: np.ndarray, legs: np.ndarray | None
    ) -> tuple[float, np.ndarray]:
        """The log-likelihood, and the gradient for each profile or, given `legs`, for each of those."""
        columns = np.hstack(self.frame.columns(panel.fixed[profiles], panel.cell[profiles]))
        by_term = np.zeros((columns.shape[1], len(self.applies)))
        by_term[self.column, self.term] = coefficients
        log_rates = (columns @ by_term @ self.applies).reshape(len(columns), *self.modelled.shape)
        highest = np.log(MOST_JUMPS / len(self.modelled) / max(chains.years.max(), 1e-3))
        live = self.modelled & (np.add.outer(panel.sex[profiles], np.append(self.frame.only, 0)) != 3)[:, :, None]
        rates = np.where(live, np.exp(log_rates.clip(-40, highest)), UNMODELLED_RATE)
        rows = slice(None) if legs is None else chains.profile[legs]
        fit, changes, years = expectations(chains, rates, self.prior, len(columns[rows]), legs is not None)
        residuals = ((changes - rates[rows] * years[:, None]) * live[rows]).reshape(len(changes), -1)
        return fit, (residuals @ self.applies.T)[:, self.term] * columns[rows][:, self.column]

    def scores(self, panel: Panel, coefficients: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of endings, with the gradient of each."""
        for chains, profiles, endings in batches(panel.chains, self.rows, separately=True):
            legs, starts = legs_by_ending(chains)
            scores = self.expect(panel, chains, profiles, coefficients, legs)[1]
            yield endings, scores if len(starts) == len(legs) else np.add.reduceat(scores, starts)


def _score(panel: Panel, model: _Model, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    log_likelihood, gradient = np.zeros(1), np.zeros(len(coefficients))
    for chains, profiles, _ in batches(panel.chains, model.rows, separately=False):
        fit, gradients = model.expect(panel, chains, profiles, coefficients, None)
        log_likelihood += fit
        gradient += gradients.sum(axis=0)
    return log_likelihood, gradient


def _information(panel: Panel, model: _Model, coefficients: np.ndarray) -> np.ndarray:
    """The sum of the chains' squared gradients."""
    information = np.zeros((len(coefficients), len(coefficients)))
    for endings, scores in model.scores(panel, coefficients):
        scores *= np.sqrt(panel.chains.weight[endings, None])
        information += scores.T @ scores
    return information


def _group_scores(panel: Panel, model: _Model, coefficients: np.ndarray, groups: int) -> np.ndarray:
    cells = panel.seen * groups + (panel.draw * groups).astype(int)
    counts = np.bincount(cells, minlength=len(panel.chains.weight) * groups).reshape(-1, groups)
    parts = (counts[endings].T @ scores for endings, scores in model.scores(panel, coefficients))
    return sum(parts, np.zeros((groups, len(coefficients))))
