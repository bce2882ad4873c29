"""From a problem to its edges: the full fit, the choice of penalty, the lasso, and the refits."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from multimorbid.progression.contrasts import excess_by_window, lasting_log_ratios
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.estimates import Estimate, maximised, note_unconverged
from multimorbid.progression.liabilities.verdicts import Liabilities, Verdicts, find_liabilities
from multimorbid.progression.likelihood.exact.counts import EdgeCounts
from multimorbid.progression.optimise.newton import Newton, Tolerance
from multimorbid.progression.priors import starting_prior, with_windows_shrunk
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection import mixture
from multimorbid.progression.selection.full_fit import FullFit, full_fit, narrowed
from multimorbid.progression.selection.path import Path, Selection
from multimorbid.progression.separation import held_finite, note_separated

CURVE_COLUMNS = ["penalty", "edges", "error", "standard_error", "bic", "chosen"]
_PATH_TOLERANCE = Tolerance(step=1 / 16)


@dataclass(frozen=True, eq=False, kw_only=True)
class Selected:
    """The edges that were chosen, and how. This is all that the model that predicts starts from."""

    full: FullFit
    liabilities: Liabilities
    structure: Structure
    penalised: np.ndarray
    """The lasso's coefficients, laid out for `structure`."""
    penalty: float | None = None
    path: Path | None = None
    """Over the candidates."""
    stability: np.ndarray | None = None
    curve: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CURVE_COLUMNS))
    mixture: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=mixture.COLUMNS))

    def verdicts_on(self, structure: Structure) -> Verdicts:
        return self.liabilities.verdicts.of(structure.shared_edges(self.full.estimate.structure)[1])


@dataclass(frozen=True, eq=False, kw_only=True)
class Learnt(Selected):
    refit: Estimate
    """On the selected edges, without the group penalty, and with one flag for each parent."""
    by_window: Estimate
    """The same with windows. It is `refit` itself where there are none."""

    def lasting_log_ratios(self, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's overall log hazard ratio, for its average person, and the standard error."""
        return lasting_log_ratios(frame, self.refit, self.full.counts_of(self.structure))


def learn(problem: Problem) -> Learnt:
    selected, solver = select(problem)
    refit, by_window = refits(problem, solver, selected.full, selected.structure)
    return Learnt(**vars(selected), refit=refit, by_window=by_window)


def select(problem: Problem) -> tuple[Selected, Newton]:
    """Also returns the solver of the full fit."""
    settings, (solver, full, groups) = problem.settings, full_fit(problem)
    structure, liabilities = full.estimate.structure, find_liabilities(problem, full)
    found = Selected(full=full, liabilities=liabilities, structure=structure, penalised=full.estimate.coefficients)
    if not structure.edges:
        return found, solver

    selection = Selection(solver, full, groups, settings)
    path = selection.path(selection.penalties())
    held_out = selection.held_out_deviance(path.penalties) if settings.penalty == "cv" else None
    if settings.exact_path:
        path = exact_path(solver, selection, path.penalties)
    curve = _curve(problem, path, held_out)
    strength = float(curve["penalty"][curve["chosen"]].iloc[0])
    penalty, shares = selection.penalty(strength), selection.stability(strength) if settings.stability_draws else None
    penalised = selection.solution(strength) if strength else full.estimate.coefficients
    del selection  # It holds several matrices for each transition.

    components = pd.DataFrame(columns=mixture.COLUMNS)
    if settings.mixture_stop:
        penalised, components = mixture.stop_early(solver, penalty, settings.seed)
    elif strength and settings.exact_path:
        penalised = solver.maximise(problem.tolerance, penalty)
    note_unconverged(problem, solver)
    selected = (penalised[structure.edge_indices] * structure.tested).any(axis=1)
    if strength and settings.negligible > 1 and settings.predict_with != "penalised":  # That needs all of the lasso's.
        selected &= liabilities.verdicts.matters | full.required
    chosen, stability = structure.keeping(selected), None if shares is None else shares[selected]
    found = replace(found, structure=chosen, penalised=penalised[chosen.indices_in(structure)], stability=stability)
    return replace(found, penalty=strength, path=path, curve=curve, mixture=components), solver


def exact_path(solver: Newton, selection: Selection, penalties: np.ndarray) -> Path:
    """The path solved on the data."""
    full = solver.log_likelihood
    solutions, fits = solutions_along(solver, selection, penalties)
    structure = solver.objective.structure
    return Path(penalties, solutions[:, structure.edge_indices] * structure.tested, 2 * (full - fits))


def solutions_along(solver: Newton, selection: Selection, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At falling penalties, with their log-likelihoods. They are walked upwards, as the solver is at the full fit."""
    solutions, fits = solver.follow(selection.penalty(1.0), penalties[::-1], _PATH_TOLERANCE)
    return solutions[::-1], fits[::-1]


def refits(problem: Problem, wider: Newton, full: FullFit, chosen: Structure) -> tuple[Estimate, Estimate]:
    """With one flag for each parent, and by window. `wider` is the solver of the full fit."""
    prior, one_flag = starting_prior(problem, chosen), replace(chosen, timing=chosen.timing.one_flag())
    has_windows = one_flag.timing != chosen.timing
    if has_windows and problem.settings.penalty and chosen.edges:
        excess = excess_by_window(problem.frame, full.estimate.structure, full.counts)
        prior = with_windows_shrunk(full.estimate, prior, excess)
    solver = narrowed(problem, wider, prior, full.estimate.coefficients)
    refit = by_window = held_finite(problem, solver, maximised(problem, solver))
    if has_windows:
        solver = problem.solver(
            _averaged(by_window, one_flag, full.counts_of(chosen)), starting_prior(problem, one_flag)
        )
        refit = held_finite(problem, solver, maximised(problem, solver))
    note_separated(problem, refit, full.counts_of(chosen))
    return refit, by_window


def _averaged(by_window: Estimate, one_flag: Structure, counts: EdgeCounts) -> np.ndarray:
    """A start for the fit with one flag: each edge's events over those that it would expect with no effect."""
    structure = by_window.structure
    events = counts.events[:, :-1] * one_flag.applies[:-1, 0] + 1e-9
    log_ratios = by_window.groups @ (structure.applies[:-1] * (structure.modifier_of == 0)).T
    start = one_flag.carry(by_window.coefficients, structure)
    start[one_flag.edge_indices[:, 0]] = np.log(events.sum(axis=1) / (events * np.exp(-log_ratios)).sum(axis=1))
    return start


def _curve(problem: Problem, path: Path, held_out: np.ndarray | None) -> pd.DataFrame:
    edges = path.groups.any(axis=2).sum(axis=1)
    events = problem.exact.counts.events[problem.edgeless.transitions].sum()
    bic = path.deviance + edges * problem.edgeless.modifiers * float(f"{np.log(events):.2g}")
    error = standard_error = np.full(len(edges), np.nan)
    if held_out is not None:
        best = held_out.sum(axis=0).argmin()
        gaps = held_out - held_out[:, [best]]
        error, standard_error = gaps.sum(axis=0), gaps.std(axis=0, ddof=1) * np.sqrt(len(gaps))
    else:
        best = (
            bic.argmin() if problem.settings.penalty == "bic" else np.argmax(path.penalties == problem.settings.penalty)
        )
    columns = path.penalties, edges, error, standard_error, bic - bic.min(), np.arange(len(edges)) == best
    return pd.DataFrame(dict(zip(CURVE_COLUMNS, columns, strict=True)))
