"""A whole fit of the functional model, which holds no row of data. Its tables and its network are made from it."""

from dataclasses import dataclass, replace

import pandas as pd

from multimorbid.network import InitialState, Network
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.early_deaths import with_early_deaths_allowed_for
from multimorbid.progression.estimates import Estimate
from multimorbid.progression.initial_state import initial_state
from multimorbid.progression.learning import Learnt, Selected, learn, select
from multimorbid.progression.likelihood.exact.counts import CohortCounts
from multimorbid.progression.predictor import for_prediction, network_of
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection.shortcuts import without_shortcuts


@dataclass(frozen=True, eq=False)
class RatesFit:
    """All that predictions from a known state need."""

    nodes: pd.DataFrame
    frame: Frame
    counts: CohortCounts
    learnt: Selected
    predictor: Estimate

    def network(self) -> Network:
        counts = self.learnt.full.counts_of(self.predictor.structure)
        return network_of(self.frame, self.nodes, with_early_deaths_allowed_for(self.predictor, self.counts, counts))


@dataclass(frozen=True, eq=False)
class NetworkFit(RatesFit):
    learnt: Learnt
    method: str
    notes: list[str]
    initial: InitialState | None = None

    def network(self) -> Network:
        return replace(super().network(), initial=self.initial)


def fit_network(problem: Problem) -> NetworkFit:
    return replace(fit_ratios(problem), initial=initial_state(problem))


def fit_ratios(problem: Problem) -> NetworkFit:
    """All but the conditions that people start with."""
    learnt = without_shortcuts(problem, learn(problem))
    predictor = for_prediction(problem, learnt, learnt.refit)
    known = problem.nodes, problem.frame, problem.exact.counts
    return NetworkFit(*known, learnt, predictor, problem.method, problem.notes)


def fit_rates(problem: Problem) -> RatesFit:
    if problem.is_among_clusters:  # Its edges are chosen by their refitted ratios too.
        return fit_ratios(problem)
    selected = select(problem)[0]
    return RatesFit(problem.nodes, problem.frame, problem.exact.counts, selected, for_prediction(problem, selected))
