"""From a problem to its edges: the full fit, the choice of penalty, the lasso, and the refit."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from multimorbid.progression.design.structure import Structure
from multimorbid.progression.estimates import Estimate, estimated, maximised, note_unconverged
from multimorbid.progression.optimise.newton import TOLERANCE, Newton
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection import mixture
from multimorbid.progression.selection.candidates import candidates, distinguishable
from multimorbid.progression.selection.path import Path, Selection

CURVE_COLUMNS = ["penalty", "edges", "error", "standard_error", "bic", "chosen"]


@dataclass(frozen=True, eq=False)
class Learnt:
    refit: Estimate
    """On the selected edges, without the group penalty."""
    penalised: np.ndarray
    """The lasso's coefficients, laid out like the refit's."""
    candidates: Structure
    penalty: float | None = None
    path: Path | None = None
    """Over the candidates."""
    stability: np.ndarray | None = None
    curve: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CURVE_COLUMNS))
    mixture: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=mixture.COLUMNS))


def learn(problem: Problem) -> Learnt:
    settings = problem.settings
    solver, full, required, pairs = full_fit(problem)
    structure = solver.objective.structure
    if not len(structure.edge_parent):
        return Learnt(estimated(solver, full), full, structure)

    selection = Selection(solver, full, required, settings)
    path = selection.path(selection.penalties(pairs))
    held_out = selection.held_out_deviance(path.penalties) if settings.penalty == "cv" else None
    if settings.exact_path:
        path = exact_path(solver, selection, path.penalties)
    curve = _curve(problem, path, held_out)
    strength = float(curve["penalty"][curve["chosen"]].iloc[0])
    penalty, shares = selection.penalty(strength), selection.stability(strength) if settings.stability_draws else None
    del selection  # It holds several matrices for each transition.

    components = pd.DataFrame(columns=mixture.COLUMNS)
    if strength == 0 and not settings.mixture_stop:
        penalised = full
    elif settings.mixture_stop:
        penalised, components = mixture.stop_early(solver, penalty, settings.seed)
    else:
        penalised = solver.maximise(penalty)
    note_unconverged(problem, solver)
    selected = penalised[structure.edge_places].any(axis=1)
    stability = None if shares is None else shares[selected]

    chosen = structure.keeping(selected)
    refitter = _narrowed(problem, solver, chosen, penalised)
    refit = estimated(refitter, maximised(problem, refitter))
    return Learnt(refit, chosen.carry(penalised, structure), structure, strength, path, stability, curve, components)


def full_fit(problem: Problem) -> tuple[Newton, np.ndarray, np.ndarray, int]:
    """The fit with every candidate edge: its solver and coefficients, which edges are required, and the pairs tried."""
    edgeless, as_exact = problem.edgeless, replace(problem, likelihood=problem.exact)
    baseline = as_exact.roughly(edgeless, problem.crude(edgeless))
    if problem.exact.rough() is None:
        baseline = as_exact.solver(edgeless, baseline).maximise(tolerance=1.0)
    structure, required, pairs = candidates(problem, baseline)
    if problem.likelihood is not problem.exact:
        baseline = problem.solver(edgeless, baseline).maximise(tolerance=1.0)

    plain = structure.carry(baseline, edgeless)
    start = problem.roughly(structure, plain)
    solver = problem.solver(structure, start)
    solver.curve(start, range(len(solver.blocks)))
    if not (kept := distinguishable(problem, solver, plain)).all():
        solver = _narrowed(problem, solver, structure.keeping(kept), start)
        structure = solver.objective.structure
    return solver, maximised(problem, solver), required[structure.edge_transition, structure.edge_parent], pairs


def exact_path(solver: Newton, selection: Selection, penalties: np.ndarray) -> Path:
    """The path solved on the data."""
    full = solver.log_likelihood
    solutions, fits = solutions_along(solver, selection, penalties)
    return Path(penalties, solutions[:, solver.objective.structure.edge_places], 2 * (full - fits))


def solutions_along(solver: Newton, selection: Selection, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At falling penalties, with their log-likelihoods. They are walked upwards, as the solver is at the full fit."""
    solutions, fits = solver.follow(selection.penalty(1.0), penalties[::-1], TOLERANCE / 4)
    return solutions[::-1], fits[::-1]


def _narrowed(problem: Problem, solver: Newton, structure: Structure, start: np.ndarray) -> Newton:
    """A solver for some of the edges, which starts from the curvature already known."""
    source = solver.objective.structure
    narrow = problem.solver(structure, structure.carry(start, source))
    narrow.adopt(solver, structure.carry(np.arange(source.size), source).astype(int))
    return narrow


def _curve(problem: Problem, path: Path, held_out: np.ndarray | None) -> pd.DataFrame:
    edges = path.groups.any(axis=2).sum(axis=1)
    events = problem.exact.tally.events[problem.edgeless.transitions, -1].sum()
    bic = path.deviance + edges * problem.edgeless.group * float(f"{np.log(events):.2g}")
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
