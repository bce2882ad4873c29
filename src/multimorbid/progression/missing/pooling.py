"""Fit the selected edges again on each imputed cohort, and pool the ratios by Rubin's rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from multimorbid.compute import to_digits
from multimorbid.confidence import Z_95
from multimorbid.outputs import first_few
from multimorbid.progression import tables
from multimorbid.progression.estimates import maximised
from multimorbid.progression.fit import NetworkFit
from multimorbid.progression.learning import refits
from multimorbid.progression.missing.imputer import imputed_cohorts, incomplete
from multimorbid.progression.priors import starting_prior
from multimorbid.progression.problem import Problem

POOLED = {
    "edges": (tables.edge_table, tables.NAMES),
    "edge_timing": (tables.timing_table, [*tables.NAMES, "since"]),
    "edge_modifiers": (tables.modifier_table, [*tables.NAMES, "modifier", "value"]),
    "covariate_effects": (tables.effect_table, ["child", "transition", "term", "reference"]),
}
"""The tables whose ratios are pooled: how each is made, and the columns that name a row."""


def imputed_fits(problem: Problem, fit: NetworkFit, fewest: int = 1) -> Iterator[tuple[Problem, NetworkFit]]:
    """None, unless imputation is asked for and something is missing. All have one design, so that their rows match."""
    settings, design = problem.settings, None
    if settings.missing != "impute":
        return
    if not (names := incomplete(problem.cohort, fit.frame.design)):
        problem.note("Nothing is imputed: no fixed covariate but sex has missing values.")
        return
    problem.note(
        f"Hazard ratios are pooled over {settings.imputations} imputations of {first_few(names)}. The choice of edges, "
        "their specific ratios, the coefficients and the predictions come from the fit without imputation."
    )
    drawing = fit.network(), fit.frame.node_of, names, settings.imputations, settings.seed
    for cohort in imputed_cohorts(problem.cohort, *drawing):
        completed = Problem.of(cohort, settings, fewest, design)
        design = completed.frame.design
        yield completed, _refitted(completed, fit)


def _refitted(problem: Problem, fit: NetworkFit) -> NetworkFit:
    """Its candidates are the selected edges, and it has no path or predictor of its own."""
    chosen = replace(problem.edgeless, parents=fit.learnt.refit.structure.parents)
    solver = problem.solver(problem.crude(chosen), starting_prior(problem, chosen))
    full = fit.learnt.full._replace(estimate=maximised(problem, solver), counts=problem.exact.edge_counts(chosen))
    refit, by_window = refits(problem, solver, full, chosen)
    learnt = replace(fit.learnt, full=full, structure=chosen, refit=refit, by_window=by_window)
    liabilities = replace(learnt.liabilities, verdicts=fit.learnt.verdicts_on(chosen))
    learnt = replace(learnt, penalised=by_window.coefficients, path=None, liabilities=liabilities)
    return replace(fit, frame=problem.frame, counts=problem.exact.counts, learnt=learnt, predictor=by_window)


def pooled(name: str, original: pd.DataFrame, imputed: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows that every imputation has. An edge keeps its other columns from the `original` table."""
    keys, count = POOLED[name][1], len(imputed)
    rows = original if name in ("edges", "edge_timing") else imputed[0]
    if rows.empty:
        return rows
    wanted = pd.MultiIndex.from_frame(rows[keys])
    logs = np.log(
        [each.drop_duplicates(keys).set_index(keys).reindex(wanted)[tables.RATIO].to_numpy(float) for each in imputed]
    )
    is_in_all = ~np.isnan(logs).any(axis=(0, 2))
    estimates, low, high = np.moveaxis(logs[:, is_in_all], 2, 0)
    within = np.square((high - low) / (2 * Z_95)).mean(axis=0)
    between = (1 + 1 / count) * estimates.var(axis=0, ddof=1) + 1e-12 * within + 1e-300
    log_ratio, error = estimates.mean(axis=0), np.sqrt(within + between)
    freedom = np.minimum((count - 1) * np.square(1 + within / between), 1e6)
    widened = error * stdtrit(freedom, 0.975) / Z_95
    rows = rows[is_in_all].assign(**tables.ratios(tables.RATIO, log_ratio, widened, finely=name == "covariate_effects"))
    if "p_value" in rows:
        rows["p_value"] = to_digits(2 * stdtr(freedom, -np.abs(log_ratio) / error), 2)
    return rows.reset_index(drop=True)


def pooled_tables(problem: Problem, fit: NetworkFit) -> dict[str, pd.DataFrame]:
    """Each of `POOLED`. Without imputation they are the fit's own."""
    runs = [{name: make(each) for name, (make, _) in POOLED.items()} for _, each in imputed_fits(problem, fit)]
    own = {name: make(fit) for name, (make, _) in POOLED.items()}
    return {name: pooled(name, rows, [run[name] for run in runs]) if runs else rows for name, rows in own.items()}
