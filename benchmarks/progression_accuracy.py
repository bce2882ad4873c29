"""How well planted networks are recovered, from exact times and from yearly panels.

python -m benchmarks.progression_accuracy [exact_times] [panels] [sampled_errors]
"""

import sys
from unittest.mock import patch

import numpy as np
import pandas as pd

import multimorbid as mm
from benchmarks.cohorts import extract
from benchmarks.harness import show
from multimorbid.progression.learning import learn
from multimorbid.progression.likelihood.exact import information, sample
from multimorbid.progression.optimise.newton import Tolerance
from multimorbid.simulation import planted_network, relapsing_network, simulate_events, simulate_panel
from tests.progression.cohorts import against_truth, cohort_of, panel_of, problem_of, recovery

EDGES_ONLY = {"stability_draws": 0, "predict_with": "refit"}


def fitted_edges(network, seed):
    cohort = cohort_of(*simulate_events(network, 40_000, seed=seed), washout=1)
    return against_truth(mm.FunctionalCTBN(**EDGES_ONLY).fit(cohort), network)


def exact_times():
    runs = [fitted_edges(planted_network(30, 2, seed=seed), seed) for seed in range(1, 9)]
    rows = [{"seed": seed} | recovery(edges) for seed, edges in enumerate(runs, start=1)]
    show("40,000 people, 30 conditions", [*rows, {"seed": "all"} | recovery(pd.concat(runs, ignore_index=True))])
    noise = [
        {"seed": seed, "edges": len(fitted_edges(planted_network(30, 0, seed=seed), seed))} for seed in range(1, 5)
    ]
    show("No true edges, 900 pairs", noise)


def panels():
    network, rows = relapsing_network(), []
    cohort = panel_of(*simulate_panel(network, 60_000, seed=1))
    nobody = pd.DataFrame({"age": [60], "sex": ["F"]}), np.zeros((1, 5))
    for method in ("joint", "two-state", "exact-times"):
        model = mm.FunctionalCTBN(**EDGES_ONLY, panel_likelihood=method).fit(cohort)
        edges = against_truth(model, network)
        ratios = model.network_.rates(*nobody)[0, :5] / network.rates(*nobody)[0, :5]
        worst = np.log(edges["hazard_ratio"] / edges["truth"]).abs().max()
        found = {"worst_error": worst, "false_edges": edges["truth"].isna().sum()}
        rows.append({"likelihood": method, **found, "lowest_rate": ratios.min(), "highest_rate": ratios.max()})
    show("A yearly panel of 60,000 people", rows)


def sampled_errors():
    """The fit of a large cohort, against the same edges fitted to the end on everybody.

    Among 20 conditions the information is then exact. Among 142 that would take hours, so it has ten times the points.
    """
    finer = {name: 10 * getattr(information, name) for name in ("_FEWEST_POINTS", "_POINTS_A_COEFFICIENT")}
    rows = [*_against_everybody(100_000, 20, _EXACT_POINTS=np.inf), *_against_everybody(400_000, 142, **finer)]
    show("Standard errors over exact ones, less 1; and estimates less exact ones, in standard errors", rows)


def _against_everybody(people, conditions, **points):
    cohort = mm.Cohort.from_records(mm.read(extract(people, kind="realistic", conditions=conditions)))
    with patch.object(sample, "_LARGEST_SHARE", 1):
        learnt = learn(problem_of(cohort, stability_draws=0))
    problem = problem_of(cohort)
    for name, fit in {"One flag": learnt.refit, "By window": learnt.by_window}.items():
        with patch.multiple(information, **points), patch.object(sample, "_LARGEST_SHARE", 0):
            solver = problem.solver(fit.coefficients, fit.prior)
            exact = solver.maximise(Tolerance(step=0.01))
        errors = np.sqrt(np.concatenate([model.covariance().diagonal() for _, model in sorted(solver.models.items())]))
        for what, gaps in {"errors": fit.errors / errors - 1, "estimates": (fit.coefficients - exact) / errors}.items():
            sizes = {"mean": gaps.mean(), "deviation": gaps.std(), "worst": np.abs(gaps).max()}
            yield {"conditions": conditions, "fit": name, "of": what, "coefficients": len(gaps)} | sizes


if __name__ == "__main__":
    parts = {part.__name__: part for part in (exact_times, panels, sampled_errors)}
    for name in sys.argv[1:] or parts:
        parts[name]()
