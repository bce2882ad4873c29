"""How well planted networks are recovered, from exact times and from yearly panels."""

from unittest.mock import patch

import numpy as np
import pandas as pd

import multimorbid as mm
from benchmarks.cohorts import extract
from benchmarks.harness import show
from multimorbid.progression.likelihood.exact import information as curvature
from multimorbid.progression.selection.full_fit import full_fit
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
    problem = problem_of(mm.Cohort.from_records(mm.read(extract(100_000))))
    solver, full, *_ = full_fit(problem)
    some, ridge = range(0, len(solver.blocks), 5), problem.ridge(solver.objective.structure)

    def errors():
        matrices = zip(some, solver.objective.information(full, some), strict=True)
        inverses = (np.linalg.inv(matrix + np.diag(ridge[solver.blocks[at].places])) for at, matrix in matrices)
        return np.sqrt(np.concatenate([inverse.diagonal() for inverse in inverses]))

    with patch.object(curvature, "_EXACT_POINTS", np.inf):
        exact = errors()
    gaps = errors() / exact - 1
    row = {"coefficients": len(gaps), "mean": gaps.mean(), "deviation": gaps.std(), "worst": np.abs(gaps).max()}
    show("Standard errors from the sampled information, over exact ones, less 1", [row])


if __name__ == "__main__":
    exact_times()
    panels()
    sampled_errors()
