"""A cohort made ready for fitting: its nodes, design, transitions and likelihood."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.network import DEATH
from multimorbid.outputs import first_few
from multimorbid.progression.design.fitting import fit_design
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Likelihood, Structure
from multimorbid.progression.likelihood.exact.poisson import ExactTimes
from multimorbid.progression.likelihood.panel.joint import AUTOMATIC_NODES, MOST_NODES, JointPanel
from multimorbid.progression.likelihood.panel.two_state import TwoStatePanel
from multimorbid.progression.optimise.newton import TOLERANCE, Newton
from multimorbid.settings.progression import ProgressionSettings

# Precisions of the normal priors that keep a fit finite, on standardised columns. A count of events adds to them.
_LEVEL_RIDGE = 0.01
_BASELINE_RIDGE = 0.1
_MODIFIER_RIDGE = 1.0
_NO_RIDGE = 1e-4

_PANEL_NOTES = {
    "joint": "The panel is fitted by the exact likelihood of the joint process.",
    "two-state": "The panel is fitted one condition at a time, with its parents at their expected values between "
    "visits. This understates strong effects of parents that change within a visit or two.",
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
    def of(cls, cohort: Cohort, settings: ProgressionSettings) -> Self:
        settings.refuse_for(cohort.conditions, cohort.is_panel)
        cohort.require_follow_up()
        notes: list[str] = []
        kept = cohort.people_with > cohort.small_count
        if not kept.any():
            raise TooLittleData("No condition is held by enough people to model its progression.")
        followed = (np.count_nonzero(np.diff(part.load().periods.offsets)) for part in cohort.shards)
        if not any(people > 1 for people in accumulate(followed)):
            raise TooLittleData("Too few people have any time at risk to model progression.")
        if not kept.all():
            notes.append("Conditions held by too few people are left out of the network.")
        nodes = cohort.conditions[kept].reset_index(drop=True)
        frame = Frame.build(cohort, kept, fit_design(cohort, settings, notes))
        exact = ExactTimes.of(cohort, frame, settings.lag, settings.seed)
        order = np.append(np.arange(2 * len(nodes)).reshape(2, -1).T, 2 * len(nodes))
        transitions = order[exact.tally.people[order, -1] > cohort.small_count]
        if not len(transitions):
            raise TooLittleData("Too few people have a new condition during their time at risk to model progression.")
        if len(silent := np.setdiff1d(np.arange(len(nodes)), transitions)):
            notes.append(f"These have too few onsets for a rate, and can only be parents: {listed(nodes, silent)}.")
        with_death = 2 * len(nodes) in transitions
        if with_death and DEATH in nodes["condition"].tolist():
            raise InputError(f"A condition is named {DEATH!r}, and so is the outcome. Rename or remove that code.")

        method = _method(cohort, settings, len(nodes))
        likelihood: Likelihood = exact
        if method != "exact-times":
            kind = JointPanel if method == "joint" else TwoStatePanel
            likelihood = kind.of(cohort, frame, exact.tally, with_death, settings.seed)
        if cohort.is_panel:
            notes.append(_PANEL_NOTES[method])
        no_parents = [np.empty(0, np.int64)] * len(transitions)
        edgeless = Structure(transitions, no_parents, frame.baseline.shape[1], frame.modifiers.shape[1])
        return cls(cohort, settings, nodes, exact, likelihood, method, edgeless, notes)

    @property
    def frame(self) -> Frame:
        return self.exact.frame

    def with_contacts(self) -> Self:
        """The same, with each step's level being the use of care in the year before."""
        exact = ExactTimes.of(self.cohort, self.frame, self.settings.lag, self.settings.seed, contacts=True)
        return replace(self, exact=exact, likelihood=exact)

    def crude(self, structure: Structure) -> np.ndarray:
        """Coefficients that give everybody the crude rates."""
        coefficients = np.zeros(structure.size)
        coefficients[structure.starts[:-1]] = np.log(self.exact.tally.crude_rates()[structure.transitions])
        return coefficients

    def ridge(self, structure: Structure) -> np.ndarray:
        if self.settings.penalty == 0:
            return np.full(structure.size, _NO_RIDGE)
        ridge = np.full(structure.size, _BASELINE_RIDGE)
        ridge[structure.edge_places] = _MODIFIER_RIDGE
        ridge[structure.edge_places[:, 0]] = ridge[structure.starts[:-1]] = _LEVEL_RIDGE
        return ridge

    def solver(self, structure: Structure, start: np.ndarray, ridge: np.ndarray | None = None) -> Newton:
        ridge = self.ridge(structure) if ridge is None else ridge
        return Newton(self.likelihood.on(structure), start, ridge, self.crude(structure))

    def roughly(self, structure: Structure, start: np.ndarray, ridge: np.ndarray | None = None) -> np.ndarray:
        """A better start from a sample of the people, where that saves passes over them all."""
        if (rough := self.likelihood.rough()) is None:
            return start
        ridge = np.maximum(self.ridge(structure) if ridge is None else ridge, _MODIFIER_RIDGE)
        return Newton(rough.on(structure), start, ridge, start).maximise(tolerance=20 * TOLERANCE)


def listed(nodes: pd.DataFrame, places: np.ndarray) -> str:
    return first_few(nodes["condition"].iloc[places].tolist())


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
