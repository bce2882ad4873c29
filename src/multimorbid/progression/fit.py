"""A whole fit of the functional model, which holds no row of data. Its tables and its network are made from it."""

from dataclasses import dataclass, replace

import pandas as pd

from multimorbid.network import InitialState, Network
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.early_deaths import with_early_deaths_allowed_for
from multimorbid.progression.estimates import Estimate
from multimorbid.progression.initial_state import initial_state
from multimorbid.progression.learning import Learnt, learn
from multimorbid.progression.likelihood.exact.counts import CohortCounts
from multimorbid.progression.predictor import for_prediction, network_of
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection.shortcuts import without_shortcuts


@dataclass(frozen=True, eq=False)
class NetworkFit:
    nodes: pd.DataFrame
    frame: Frame
    method: str
    counts: CohortCounts
    learnt: Learnt
    predictor: Estimate
    initial: InitialState | None
    notes: list[str]

    def network(self) -> Network:
        counts = self.learnt.full.counts_of(self.predictor.structure)
        predictor = with_early_deaths_allowed_for(self.predictor, self.counts, counts)
        return replace(network_of(self.frame, self.nodes, predictor), initial=self.initial)


def fit_network(problem: Problem) -> NetworkFit:
    return replace(fit_rates(problem), initial=initial_state(problem))


def fit_rates(problem: Problem) -> NetworkFit:
    """All that predictions from a known state need."""
    learnt = without_shortcuts(problem, learn(problem))
    predictor = for_prediction(problem, learnt)
    known = problem.nodes, problem.frame, problem.method, problem.exact.counts
    return NetworkFit(*known, learnt, predictor, None, problem.notes)
