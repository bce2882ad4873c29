"""What may leave of a fitted network.

The edges are those of the exact fit, less any that rest on few people. Where a coefficient rests on few, its transition
is fitted again without it. The tables and the saved model are all made from that released fit.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from multimorbid.cohort import Cohort
from multimorbid.compute import one_blas_thread
from multimorbid.network import Network
from multimorbid.outputs import Table
from multimorbid.progression import FunctionalCTBN
from multimorbid.progression.fit import fit_rates, fit_ratios
from multimorbid.progression.initial_state import initial_state
from multimorbid.progression.problem import Problem
from multimorbid.release.progression.few import Few
from multimorbid.release.progression.fit import released_fit, released_notes, released_predictor
from multimorbid.release.progression.imputed import with_imputation
from multimorbid.release.progression.on_entry import released_initial_state
from multimorbid.release.progression.tables import empty_tables, exact_tables, released_tables
from multimorbid.settings.progression import ProgressionSettings

__all__ = ["Released", "ReleasedCTBN", "empty_tables", "released"]


class Released(NamedTuple):
    tables: dict[str, Table]
    network: Network
    notes: list[str]
    resolved: dict[str, Any]


def released(cohort: Cohort, settings: ProgressionSettings, largest_hidden: int) -> Released:
    with one_blas_thread():
        problem = _problem(cohort, settings, largest_hidden)
        exact = fit_ratios(problem)
        if largest_hidden:
            safe = released_fit(problem, exact, largest_hidden)
            fit = replace(safe.fit, initial=released_initial_state(problem, largest_hidden))
            tables = with_imputation(problem, exact, released_tables(exact, safe), largest_hidden)
            notes = released_notes(problem, safe)
        else:
            fit = replace(exact, initial=initial_state(problem))
            tables, notes = with_imputation(problem, exact, exact_tables(exact), 0), exact.notes
        windows = list(problem.edgeless.timing.window_ends)
        resolved = {"likelihood": fit.method, "windows": windows, "penalty": fit.learnt.penalty}
        return Released(tables, fit.network(), notes, {key: item for key, item in resolved.items() if item is not None})


class ReleasedCTBN(FunctionalCTBN):
    """For an evaluation, which should judge the model that the study predicts with."""

    def fit_rates(self, cohort: Cohort, **changes: Any) -> Network:
        largest = cohort.small_count
        problem = _problem(cohort, ProgressionSettings(**self.checked() | changes), largest)
        fit = fit_rates(problem)
        if largest:
            fit = replace(fit, predictor=released_predictor(problem, fit, Few.of(problem, fit, largest)))
        return fit.network()


def _problem(cohort: Cohort, settings: ProgressionSettings, largest_hidden: int) -> Problem:
    """The design is saved with the model, so rare levels and extreme values are kept out of it from the start."""
    return Problem.of(cohort, settings, fewest=largest_hidden + 1)
