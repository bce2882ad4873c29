"""The functional continuous-time Bayesian network (Faruqui et al. 2021)."""

from dataclasses import dataclass, replace
from typing import Self

from multimorbid.cohort import Cohort
from multimorbid.compute import one_blas_thread
from multimorbid.network import Network
from multimorbid.progression import tables
from multimorbid.progression.estimates import network_of
from multimorbid.progression.fitted import FittedNetwork
from multimorbid.progression.initial_state import initial_state
from multimorbid.progression.learning import Learnt, learn
from multimorbid.progression.predictor import for_prediction
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection.shortcuts import without_shortcuts
from multimorbid.settings.progression import ProgressionSettings


@dataclass(kw_only=True, repr=False, eq=False)
class FunctionalCTBN(ProgressionSettings, FittedNetwork):
    """Rates of onset, remission and death as Poisson regressions on covariates and on the conditions already present.

    The parameters are the settings of `multimorbid progression`. After `fit`:

    - `edges_`: the selected edges, with hazard ratios, stability and the adjustment for use of care
    - `edge_modifiers_`, `coefficients_`, `path_`, `cross_validation_`, `mixture_`: the other tables of the results
    - `penalty_`: the penalty used, or `None` if there was no candidate edge
    - `log_likelihood_`: that of the refit on the selected edges
    - `network_`: the model that `risk` and the other queries use
    - `notes_`: what was left out or decided on the way
    """

    def fit(self, cohort: Cohort) -> Self:
        with one_blas_thread():
            problem = Problem.of(cohort, ProgressionSettings(**self.checked()))
            learnt, network = learn_network(problem)
            self.edges_ = tables.edge_table(problem, learnt)
            self.edge_modifiers_ = tables.modifier_table(problem, learnt)
            self.coefficients_ = tables.coefficient_table(problem, learnt)
            self.path_ = tables.path_table(problem, learnt)
            self.network_ = replace(network, initial=initial_state(problem))
        self.cross_validation_, self.mixture_, self.penalty_ = learnt.curve, learnt.mixture, learnt.penalty
        self.log_likelihood_, self.likelihood_ = learnt.refit.log_likelihood, problem.method
        self.notes_ = problem.notes
        return self


def learn_network(problem: Problem) -> tuple[Learnt, Network]:
    """All that predictions from a known state need."""
    learnt = without_shortcuts(problem, learn(problem))
    return learnt, network_of(problem, for_prediction(problem, learnt))
