"""The classic CTBN (Nodelman et al. 2003): no covariates, and a rate of its own for each state of the parents."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.compute import one_blas_thread
from multimorbid.network import Baseline, Interactions, Network
from multimorbid.network.saved import coarsened
from multimorbid.progression.estimates import maximised
from multimorbid.progression.fitted import FittedNetwork
from multimorbid.progression.initial_state import initial_state
from multimorbid.progression.learning import learn
from multimorbid.progression.likelihood.panel.joint import JointPanel, states_of
from multimorbid.progression.parent_states import by_em, counted
from multimorbid.progression.predictor import network_of
from multimorbid.progression.priors import starting_prior
from multimorbid.progression.problem import Problem
from multimorbid.settings.base import Seeded, setting
from multimorbid.settings.progression import ProgressionSettings

_FEW_PEOPLE = 10  # A rate from fewer changes is out by a third or more.


@dataclass(kw_only=True, repr=False, eq=False)
class ClassicCTBN(Seeded, FittedNetwork):
    """Each rate is changes ÷ years in one state of the parents, with both expected by EM for a small panel.

    The parents are the strongest edges of the functional model without covariates. A state in which too few people
    change takes that model's rate. After `fit`: `edges_`, `rates_`, `network_` and `notes_`.
    """

    max_parents: int = setting(3, "The most parents of a transition.", low=0, high=3)

    def fit(self, cohort: Cohort) -> Self:
        given = self.checked()
        with one_blas_thread():
            problem = Problem.of(
                cohort, ProgressionSettings(covariates="1", windows="none", seed=given["seed"], stability_draws=0)
            )
            refit = learn(problem).refit
            evidence = np.abs(refit.coefficients / refit.errors)[refit.structure.edge_indices[:, 0]]
            structure = refit.structure.keeping(refit.structure.ranks(-evidence) < given["max_parents"])
            solver = problem.solver(
                structure.carry(refit.coefficients, refit.structure), starting_prior(problem, structure)
            )
            product = maximised(problem, solver)

            states = states_of(given["max_parents"])
            coefficients = np.split(product.coefficients, structure.starts[1:-1])
            rates = np.exp([each[0] + states[:, : len(each) - 1] @ each[1:] for each in coefficients])
            changes, years, people = counted(problem, structure, len(states))
            own = (people > _FEW_PEOPLE) & (years > 0)
            if isinstance(problem.likelihood, JointPanel):
                changes, years = by_em(problem.likelihood, structure, rates, own)
            rates[own] = changes[own] / years[own]
            variances = 1 / np.where(own, changes, _FEW_PEOPLE + 1)
            network = replace(network_of(problem.frame, problem.nodes, product), initial=initial_state(problem))
        self.network_ = _with_tables(network, structure.transitions, rates, variances)
        self.edges_ = network.edges
        self.rates_ = _rate_table(network, structure.transitions, rates)
        self.notes_, self.cohort_digest_ = problem.notes, cohort.digest
        return self


def _with_tables(network: Network, transitions: np.ndarray, rates: np.ndarray, variances: np.ndarray) -> Network:
    """Any table of log rates is a sum of effects, one for each set of parents that are all present."""
    baseline, effect, joint, uncertainty = (
        network.baseline.coefficients.copy(),
        network.parents.coefficients.copy(),
        [],
        {},
    )
    for transition, table, variance in zip(transitions.tolist(), rates, variances, strict=True):
        edges = np.flatnonzero(network.parents.transition == transition)
        states = states_of(len(edges))
        sets = states[np.argsort(states.sum(axis=1), kind="stable")]
        to_effects = np.linalg.inv((states[:, None] >= sets).all(axis=2).astype(float))
        effects = to_effects @ np.log(table[: len(states)])
        baseline[transition], effect[edges, 0] = effects[0], effects[1 : len(edges) + 1]
        for members, log_ratio in list(zip(sets, effects, strict=True))[len(edges) + 1 :]:
            joint.append((transition, tuple(network.parents.parent[edges[members == 1]].tolist()), float(log_ratio)))
        root = np.linalg.cholesky((to_effects * variance[: len(states)]) @ to_effects.T)
        uncertainty[transition] = coarsened(root)
    return replace(
        network,
        baseline=Baseline.of(baseline),
        parents=replace(network.parents, coefficients=effect),
        interactions=Interactions.of(joint, len(network.conditions)),
        uncertainty=uncertainty,
    )


def _rate_table(network: Network, transitions: np.ndarray, rates: np.ndarray) -> pd.DataFrame:
    rows = []
    for transition, table in zip(transitions, rates, strict=True):
        parents = np.array(network.conditions)[network.parents.parent[network.parents.transition == transition]]
        for state, rate in zip(states_of(len(parents)), table, strict=False):
            rows.append((*network.transitions.iloc[transition], ", ".join(parents[state == 1]), rate))
    return pd.DataFrame(rows, columns=["child", "transition", "parents_present", "rate"])
