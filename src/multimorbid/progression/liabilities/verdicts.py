"""The liabilities of a cohort, and what they make of each candidate edge."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from multimorbid.confidence import Z_95
from multimorbid.progression.liabilities.counting import associations_of
from multimorbid.progression.liabilities.decomposition import decompose
from multimorbid.progression.liabilities.rank import identified
from multimorbid.progression.liabilities.record_days import record_day_ratios
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection.full_fit import FullFit


class Verdicts(NamedTuple):
    """Each has a value for each edge of a structure."""

    matters: np.ndarray
    """Whether its association, shared or not, is more than negligible."""
    specific: np.ndarray
    net: np.ndarray
    error: np.ndarray
    until: np.ndarray
    """The years since the parent's onset up to which `net` holds, or NaN for all time."""
    events: np.ndarray
    """Those that `net` rests on."""

    def of(self, edges: np.ndarray) -> "Verdicts":
        return Verdicts(*(values[edges] for values in self))

    def are_explained(self, negligible: float) -> np.ndarray:
        """The shared edges whose ratio, net of the liabilities, is likely to be within `negligible` of 1.

        One edge's net ratio is noisy, so it is shrunk by the spread of them all (empirical Bayes).
        """
        shared = ~self.specific & np.isfinite(self.net + self.error)
        if not shared.any():
            return shared
        spread = max(np.mean((self.net**2 - self.error**2)[shared]), 0.0)
        trust = spread / (spread + self.error**2)
        return shared & ((trust * self.net) ** 2 + trust * self.error**2 < np.log(negligible) ** 2)


@dataclass(frozen=True, eq=False)
class Liabilities:
    were_sought: bool
    loadings: np.ndarray
    """Nodes × liabilities."""
    on_death: np.ndarray
    on_record_days: np.ndarray
    """These two are loadings too, or NaN where the source does not show them."""
    verdicts: Verdicts
    """On the candidate edges."""


def find_liabilities(problem: Problem, full: FullFit) -> Liabilities:
    settings, structure, nodes = problem.settings, full.estimate.structure, problem.frame.nodes
    if not settings.liabilities and settings.negligible == 1:
        every, blank = np.ones(structure.edges, bool), np.full((4, structure.edges), np.nan)
        return Liabilities(False, np.zeros((nodes, 0)), np.zeros(0), np.zeros(0), Verdicts(every, every, *blank))
    rows = np.union1d(np.arange(nodes), structure.transitions)
    associations = associations_of(problem, full).of(rows)
    cells = np.searchsorted(rows, structure.edge_transition), structure.edge_parent
    with_days = bool(settings.liabilities) and problem.cohort.has_contacts and not problem.cohort.is_panel
    if with_days:
        associations = associations.with_row(*record_day_ratios(problem.cohort, problem.frame, settings.seed))
    candidates = np.zeros(associations.reference_variance.shape, bool)
    candidates[cells] = True
    found = decompose(associations, settings.negligible, settings.false_edges, settings.liabilities, candidates)

    # An effect that differs by sex, say, matters even if it averages to none.
    sizes = np.abs(full.estimate.groups) - Z_95 * full.estimate.errors[structure.edge_indices]
    matters = found.large[cells] | (sizes[:, 1 : structure.modifiers] > np.log(settings.negligible)).any(axis=1)
    count, span = found.loadings.shape[1], found.span[cells]
    specific = found.specific[cells] if count else matters
    if settings.liabilities and not count:
        why = "was found" if identified(associations.pairs(0.0)) else "can be told among so few conditions"
        problem.note(f"No shared liability {why}, so every edge that is not negligible counts as specific.")

    is_early = span < len(associations.observed) - 1
    until = np.where(is_early, max(structure.timing.cuts, default=np.nan), np.nan)
    verdicts = Verdicts(
        matters, specific, found.net[cells], found.error[cells], until, associations.observed[span, *cells]
    )
    unknown = np.full(count, np.nan)
    on_death = found.effects[len(rows) - 1] if rows[-1] == structure.numbering.death else unknown
    return Liabilities(
        bool(settings.liabilities), found.loadings, on_death, found.effects[-1] if with_days else unknown, verdicts
    )
