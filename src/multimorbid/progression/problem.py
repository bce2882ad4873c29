"""A cohort made ready for fitting: its nodes, design, transitions and likelihood."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.network import DEATH, Design
from multimorbid.outputs import first_few
from multimorbid.progression.design.fitting import covariates_used, fit_design
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.resolution import SLACK, in_whole_units, resolution_of
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.design.timing import Timing
from multimorbid.progression.likelihood import Likelihood, Objective
from multimorbid.progression.likelihood.exact.poisson import ExactTimes
from multimorbid.progression.likelihood.panel.joint import AUTOMATIC_NODES, MOST_NODES, JointPanel
from multimorbid.progression.likelihood.panel.two_state import TwoStatePanel
from multimorbid.progression.missing.complete import complete_time
from multimorbid.progression.optimise.newton import Tolerance
from multimorbid.progression.optimise.prior import Prior
from multimorbid.progression.optimise.sampled import SampledNewton
from multimorbid.settings.progression import WINDOWS, ProgressionSettings

_PANEL_NOTES = {
    "joint": "The panel is fitted by the exact likelihood of the joint process.",
    "two-state": "The panel is fitted one condition at a time, with its parents following their own rates between "
    "visits.",
    "exact-times": "Changes in the panel are taken as exact at the visit that shows them, which understates rates.",
}


class TooLittleData(InputError):
    """No transition happens to enough people to be modelled."""


@dataclass(frozen=True, eq=False)
class Problem:
    cohort: Cohort
    settings: ProgressionSettings
    nodes: pd.DataFrame
    """The rows of the cohort's conditions that are modelled."""
    exact: ExactTimes
    """For a panel too, with its changes taken as exact: counts and screening come from here."""
    likelihood: Likelihood
    method: str
    edgeless: Structure
    notes: list[str]

    @classmethod
    def of(cls, cohort: Cohort, settings: ProgressionSettings, fewest: int = 1, design: Design | None = None) -> Self:
        """A level of a covariate needs `fewest` people for a term of its own. Without a `design`, one is fitted."""
        settings.refuse_for(cohort.conditions, cohort.is_panel)
        cohort.require_follow_up()
        notes: list[str] = []
        if settings.missing == "complete" and (names := covariates_used(cohort, settings)):
            cohort = cohort.map(complete_time, names)
            notes.append(f"Time at risk counts only while all of these are known (complete cases): {first_few(names)}.")
        kept = cohort.common
        if not kept.any():
            raise TooLittleData("No condition is held by enough people to model its progression.")
        followed = (np.count_nonzero(np.diff(part.load().periods.offsets)) for part in cohort.shards)
        if not any(people > 1 for people in accumulate(followed)):
            raise TooLittleData("Too few people have any time at risk to model progression.")
        if not kept.all():
            notes.append("Conditions held by too few people are left out of the network.")
        nodes = cohort.conditions[kept].reset_index(drop=True)
        method = _method(cohort, settings, len(nodes))
        frame = Frame.build(cohort, kept, design or fit_design(cohort, settings, notes, fewest))
        timing, slack = _timing(cohort, settings, notes)
        exact, numbering = ExactTimes.of(cohort, frame, timing, settings.seed, slack), frame.transitions
        by_node = np.argsort(numbering.node, kind="stable")
        transitions = by_node[exact.counts.people[by_node] > cohort.small_count]
        if not len(transitions):
            raise TooLittleData("Too few people have a new condition during their time at risk to model progression.")
        if silent := nodes["condition"].drop(transitions, errors="ignore").tolist():
            notes.append(f"These have too few onsets for a rate, and can only be parents: {first_few(silent)}.")
        with_death = numbering.death in transitions
        if with_death and DEATH in nodes["condition"].tolist():
            raise InputError(f"A condition is named {DEATH!r}, and so is the outcome. Rename or remove that code.")

        likelihood: Likelihood = exact
        if method != "exact-times":
            kind = JointPanel if method == "joint" else TwoStatePanel
            likelihood = kind.of(cohort, frame, exact.counts, with_death, settings.seed)
        if cohort.is_panel:
            notes.append(_PANEL_NOTES[method])
        no_parents = [np.empty(0, np.int64)] * len(transitions)
        edgeless = Structure(
            numbering, transitions, no_parents, frame.baseline.shape[1], frame.modifiers.shape[1], timing
        )
        return cls(cohort, settings, nodes, exact, likelihood, method, edgeless, notes)

    @property
    def frame(self) -> Frame:
        return self.exact.frame

    @property
    def names(self) -> list[str]:
        """Of each node, and last of death."""
        return [*self.nodes["condition"], DEATH]

    @property
    def is_among_clusters(self) -> bool:
        return bool((self.nodes["kind"] == "cluster").all())

    @property
    def tolerance(self) -> Tolerance:
        """Coefficients end within about a tenth of a standard error of the maximum, or with no penalty at it."""
        if not self.settings.penalty:
            return Tolerance(step=2.5e-7)
        return Tolerance(left_each=0.01 if self.likelihood is self.exact else 0.0)  # A panel's information is rougher.

    def fits_on_sample(self, objective: Objective) -> bool:
        return objective.has_rough_score and bool(self.settings.penalty) and not self.settings.exact_path

    def listed(self, nodes: np.ndarray) -> str:
        return first_few([self.names[node] for node in np.unique(nodes)])

    def note(self, sentence: str) -> None:
        self.notes.extend({sentence} - set(self.notes))

    def crude(self, structure: Structure) -> np.ndarray:
        """Coefficients that give everybody the crude rates."""
        coefficients = np.zeros(structure.size)
        coefficients[structure.starts[:-1]] = np.log(self.exact.counts.crude_rates()[structure.transitions])
        return coefficients

    def solver(self, start: np.ndarray, prior: Prior, is_far: bool = False) -> SampledNewton:
        return SampledNewton(self.likelihood.on(prior.structure), start, prior, is_far)


def _timing(cohort: Cohort, settings: ProgressionSettings, notes: list[str]) -> tuple[Timing, float]:
    """The timing on which edges are selected, and how late its windows end."""
    asked = () if settings.windows == "none" else tuple(sorted(set(settings.windows)))
    if cohort.is_panel and asked not in ((), WINDOWS):
        raise InputError("--windows needs the times of onsets, and a panel has none. Drop it.")
    asked = () if cohort.is_panel else asked
    limits.refuse_above(limits.WINDOWS, len(asked), "windows", "Give fewer in --windows.")
    unit = resolution_of(cohort) if asked else 0.0
    windows = in_whole_units(asked, unit)
    if not np.array_equal(windows, np.round(asked, 6)):
        ends = ", ".join(f"{end:.3g}" for end in windows)
        notes.append(f"Onsets are dated only to the nearest {unit * 12:.0f} month(s), so windows end at {ends} years.")
    return Timing.of(windows, in_whole_units((settings.lag,), unit)[0]), SLACK * bool(unit)


def _method(cohort: Cohort, settings: ProgressionSettings, nodes: int) -> str:
    if not cohort.is_panel:
        return "exact-times"
    method = settings.panel_likelihood
    if method == "auto":
        method = "joint" if nodes <= AUTOMATIC_NODES else "two-state"
    if method == "joint":
        limits.refuse_above(MOST_NODES, nodes, "conditions for the joint likelihood", "Use two-state.")
    if settings.lag and method != "exact-times":
        raise InputError(
            "--lag needs the times of onsets. With a panel, drop it or add --panel-likelihood exact-times."
        )
    return method
