"""The exact likelihood of a panel: the matrix exponential of the joint process, with missing flags summed over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from multimorbid.cohort import Cohort
from multimorbid.cohort.sex import ANY_SEX, who_can_have
from multimorbid.compute import Part, derive, sum_over_shards
from multimorbid.network import rates_from
from multimorbid.network.uniformisation import MOST_JUMPS
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact.counts import CohortCounts
from multimorbid.progression.likelihood.exact.poisson import parts_of
from multimorbid.progression.likelihood.panel import PanelRates
from multimorbid.progression.likelihood.panel._expectations import expectations
from multimorbid.progression.likelihood.panel.chains import Chains, Panel, batches, legs_by_ending, panel_of

AUTOMATIC_NODES = 8  # Each condition doubles the joint states, and with them the time.
MOST_NODES = 12
UNMODELLED_RATE = 1e-9
"""Not zero, so that the few changes of a transition too rare to model leave the likelihood finite."""
_CELLS_AT_ONCE = 2**20


def states_of(nodes: int) -> np.ndarray:
    """States × nodes, in the order of their bits."""
    return np.arange(2**nodes)[:, None] >> np.arange(nodes) & 1


def open_to(sexes: np.ndarray, frame: Frame) -> np.ndarray:
    """Profiles × (nodes and death) × 1: what can happen to each."""
    return who_can_have(sexes, np.append(frame.limited_to, ANY_SEX))[:, :, None]


def within_bounds(rates: np.ndarray, live: np.ndarray, chains: Chains) -> np.ndarray:
    """Rates that the series for the matrix exponential can take over the longest leg."""
    fastest = MOST_JUMPS / rates.shape[-2] / max(chains.years.max(), 1e-3)
    return np.where(live, rates.clip(UNMODELLED_RATE, fastest), UNMODELLED_RATE)


@dataclass(frozen=True, eq=False)
class JointPanel:
    frame: Frame
    parts: Sequence[Part[Panel]]
    prior: np.ndarray
    """For a flag missing at a first visit: each condition at its prevalence."""

    @classmethod
    def of(cls, cohort: Cohort, frame: Frame, counts: CohortCounts, with_death: bool, seed: int) -> Self:
        prevalence, states = counts.prevalence(), states_of(frame.nodes)
        prior = np.where(states, prevalence, 1 - prevalence).prod(axis=1)
        return cls(frame, derive(panel_of, parts_of(cohort), frame, with_death, seed, keep=True), prior)

    def on(self, structure: Structure) -> "JointRates":
        return JointRates(self, structure)


class JointRates(PanelRates):
    """The joint likelihood of one structure, which is a single block."""

    def __init__(self, likelihood: JointPanel, structure: Structure) -> None:
        self.structure, self.blocks = structure, np.array([0, len(structure.transitions)])
        self._parts, self._model = likelihood.parts, _Model(likelihood.frame, likelihood.prior, structure)

    def score(
        self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        return sum_over_shards(_score, self._parts, self._model, coefficients, label="Gradient")

    def information(self, coefficients: np.ndarray, wanted: Sequence[int], roughly: bool = False) -> list[np.ndarray]:
        return [sum_over_shards(_information, self._parts, self._model, coefficients, label="Curvature")]

    def group_scores(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        return sum_over_shards(_group_scores, self._parts, self._model, coefficients, groups, label="Folds")


class _Model:
    """A coefficient multiplies a column of the profile, and a feature of the states that allow its transition."""

    def __init__(self, frame: Frame, prior: np.ndarray, structure: Structure) -> None:
        self.frame, self.prior, nodes = frame, prior, frame.nodes
        states = states_of(nodes)
        features = np.vstack([np.ones(len(states)), structure.scores_of(states).T, states.T])
        transition, feature, self.column = np.zeros((3, structure.size), int)
        transition[structure.free_indices] = structure.transitions[:, None]
        transition[structure.edge_indices] = structure.edge_transition[:, None]
        feature[structure.free_indices[:, structure.baseline :]] = 1 + np.arange(len(structure.scores))
        feature[structure.edge_indices] = structure.edge_parent[:, None] + 1 + len(structure.scores)
        self.column[structure.free_indices[:, : structure.baseline]] = np.arange(structure.baseline)
        self.column[structure.edge_indices] = structure.baseline + np.arange(structure.group)

        # Terms × (changing node × state): where each distinct pair of transition and feature applies.
        (transition, feature), self.term = np.unique([transition, feature], axis=1, return_inverse=True)
        at_risk = frame.transitions.at_risk(states).T
        applies = np.zeros((len(transition), nodes + 1, len(states)))
        applies[np.arange(len(transition)), frame.transitions.node[transition]] = (
            at_risk[transition] * features[feature]
        )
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
        live = self.modelled & open_to(panel.sex[profiles], self.frame)
        rates = within_bounds(rates_from(log_rates), live, chains)
        live = live & (rates >= np.exp(log_rates.clip(max=50)))  # A rate at its cap has no slope.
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
