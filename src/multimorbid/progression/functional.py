"""The functional continuous-time Bayesian network (Faruqui et al. 2021)."""

from dataclasses import dataclass
from typing import Any, Self

from multimorbid.cohort import Cohort
from multimorbid.compute import one_blas_thread
from multimorbid.network import Network
from multimorbid.progression import tables
from multimorbid.progression.fit import fit_network, fit_rates
from multimorbid.progression.fitted import FittedNetwork
from multimorbid.progression.missing.pooling import pooled_tables
from multimorbid.progression.problem import Problem
from multimorbid.settings.progression import ProgressionSettings


@dataclass(kw_only=True, repr=False, eq=False)
class FunctionalCTBN(ProgressionSettings, FittedNetwork):
    """Rates of onset, remission and death as Poisson regressions on covariates and on the conditions already present.

    The parameters are the settings of `multimorbid progression`. After `fit`:

    - `edges_`: the selected edges, with hazard ratios, stability and whether each is specific
    - `liabilities_`: the loading of each condition on each unseen liability
    - `edge_timing_`: their hazard ratios by time since the parent began
    - `covariate_effects_`: the hazard ratios of covariates and measurements, in their own units
    - `edge_modifiers_`, `coefficients_`, `path_`, `cross_validation_`, `mixture_`: the other tables of the results
    - `windows_`: the years after an onset at which the windows end
    - `penalty_`: the penalty used, or `None` if there was no candidate edge
    - `log_likelihood_`: that of the refit on the selected edges
    - `network_`: the model that `risk` and the other queries use
    - `notes_`: what was left out or decided on the way
    """

    def fit(self, cohort: Cohort) -> Self:
        with one_blas_thread():
            problem = Problem.of(cohort, ProgressionSettings(**self.checked()))
            fit = fit_network(problem)
            ratios = pooled_tables(problem, fit)
        self.edges_, self.edge_timing_ = ratios["edges"], ratios["edge_timing"]
        self.edge_modifiers_, self.covariate_effects_ = ratios["edge_modifiers"], ratios["covariate_effects"]
        self.liabilities_, self.coefficients_ = tables.liability_table(fit), tables.coefficient_table(fit)
        self.path_, self.cross_validation_, self.mixture_ = tables.path_table(fit), fit.learnt.curve, fit.learnt.mixture
        self.penalty_, self.log_likelihood_ = fit.learnt.penalty, fit.learnt.refit.log_likelihood
        self.network_, self.likelihood_, self.notes_ = fit.network(), fit.method, fit.notes
        self.windows_ = fit.learnt.structure.timing.window_ends
        self.cohort_digest_ = cohort.digest
        return self

    def fit_rates(self, cohort: Cohort, **changes: Any) -> Network:
        """Only what predictions from a known state need, with `changes` to the settings. The estimator is unchanged."""
        with one_blas_thread():
            return fit_rates(Problem.of(cohort, ProgressionSettings(**self.checked() | changes))).network()
