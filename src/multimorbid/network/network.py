"""The rates of onset, remission and death, given a person's covariates and conditions."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from multimorbid.cohort.sex import sex_codes, who_can_have
from multimorbid.network.design import Design
from multimorbid.network.initial import InitialState
from multimorbid.network.terms import Baseline, Interactions, Parents, Scores, Situations, Term
from multimorbid.network.transitions import Transitions
from multimorbid.network.windows import LONG_STANDING, stages_of

TERMS: dict[str, type[Term]] = {
    "baseline": Baseline,
    "scores": Scores,
    "parents": Parents,
    "interactions": Interactions,
}
FASTEST_RATE = 365.25
"""Records hold days, so no transition is taken to happen more often than daily."""


def rates_from(log_rates: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(log_rates, np.log(FASTEST_RATE)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network:
    """A rate per year for each transition, whose logarithm is the sum of the `TERMS`."""

    conditions: tuple[str, ...]
    labels: tuple[str, ...]
    sex: tuple[str, ...]
    """For each condition, "F" or "M" if only they can have it, else ""."""
    design: Design
    windows: tuple[float, ...] = ()
    """The years after an onset at which each window ends. Without any, the process is Markov."""
    possible: np.ndarray
    """For each transition, whether it is modelled. The others have a rate of zero."""
    baseline: Baseline
    scores: Scores
    parents: Parents
    interactions: Interactions
    uncertainty: dict[int, np.ndarray] = field(default_factory=dict)
    """By transition, a lower triangular root of the covariance of its coefficients, term after term."""
    initial: InitialState | None = None

    def __repr__(self) -> str:
        return f"<network of {len(self.conditions):,} conditions and {len(self.parents):,} edges>"

    @property
    def terms(self) -> dict[str, Term]:
        return {name: getattr(self, name) for name in TERMS}

    @property
    def numbering(self) -> Transitions:
        return Transitions(len(self.conditions))

    @property
    def remits(self) -> bool:
        """Whether any condition can end."""
        return bool(self.possible[self.numbering.remissions].any())

    @cached_property
    def timed(self) -> np.ndarray:
        """For each condition, whether any rate depends on the time since it began."""
        weights = self.scores.weights[self.scores.coefficients.any(axis=0), :, LONG_STANDING:]
        timed = (weights != weights[..., :1]).any(axis=(0, 2))
        timed[self.parents.parent[self.parents.excess.any(axis=1)]] = True
        return timed

    @cached_property
    def transitions(self) -> pd.DataFrame:
        return self.numbering.table(self.conditions)

    @property
    def edges(self) -> pd.DataFrame:
        """parent, child and transition of each edge."""
        edges = self.transitions.iloc[self.parents.transition].reset_index(drop=True)
        edges.insert(0, "parent", np.array(self.conditions)[self.parents.parent])
        return edges

    def allowed(self, profiles: pd.DataFrame) -> np.ndarray:
        """Profiles × conditions: who can have each. Someone of unknown sex can have any."""
        sex = profiles["sex"].astype(object) if "sex" in profiles else [""] * len(profiles)
        return who_can_have(sex_codes(sex), sex_codes(self.sex))

    def rates(
        self,
        profiles: pd.DataFrame,
        states: np.ndarray,
        years_on: float | np.ndarray = 0.0,
        years_since: float | np.ndarray = np.inf,
    ) -> np.ndarray:
        """Profiles × transitions, and zero where not at risk.

        `states` (profiles × conditions) says what each person has, and `years_since` for how long.
        """
        states = np.asarray(states, bool)
        stages = stages_of(states, years_since, self.windows)
        at_risk = self.numbering.at_risk(states, self.allowed(profiles)) & self.possible
        return rates_from(self.log_rates(*self.design.columns(profiles, years_on), stages)) * at_risk

    def log_rates(
        self, baseline: np.ndarray, modifiers: np.ndarray, stages: np.ndarray, terms: Iterable[str] = TERMS
    ) -> np.ndarray:
        """Rows × transitions, at risk or not, from rows of the design's columns and of `stages` (or one for all)."""
        situations = Situations(baseline, modifiers, np.asarray(stages, np.int8))
        log_rates = np.zeros((len(baseline), len(self.possible)))
        for term in map(self.terms.__getitem__, terms):
            if term.coefficients.size:
                owners, firsts = np.unique(term.transition, return_index=True)
                log_rates[:, owners] += np.add.reduceat(term.log_ratios(situations), firsts, axis=1)
        return log_rates

    def with_onset_scaled(self, condition: str, factor: float) -> Self:
        """The network in which everyone's rate of onset of `condition` is multiplied by `factor`, which may be 0."""
        onset, baseline, possible = (
            self.conditions.index(condition),
            self.baseline.coefficients.copy(),
            self.possible.copy(),
        )
        baseline[onset, 0] += np.log(factor or 1.0)
        possible[onset] &= factor > 0
        return replace(self, baseline=Baseline.of(baseline), possible=possible)

    def draws(self, count: int, rng: np.random.Generator) -> list[Self]:
        """Networks with coefficients drawn from the uncertainty of the fit, given its edges."""
        terms = self.terms.values()
        owners = np.concatenate([np.repeat(term.transition, term.coefficients.shape[1]) for term in terms])
        drawn = np.tile(np.concatenate([term.coefficients.ravel() for term in terms]), (count, 1))
        order = np.argsort(owners, kind="stable")
        starts = np.searchsorted(owners[order], np.arange(len(self.possible)))
        for transition, root in self.uncertainty.items():
            drawn[:, order[starts[transition] :][: len(root)]] += rng.standard_normal((count, len(root))) @ root.T
        return [self._with_coefficients(coefficients) for coefficients in drawn]

    def _with_coefficients(self, coefficients: np.ndarray) -> Self:
        parts = np.split(coefficients, np.cumsum([term.coefficients.size for term in self.terms.values()]))
        terms: dict = {
            name: replace(term, coefficients=part.reshape(term.coefficients.shape))
            for (name, term), part in zip(self.terms.items(), parts, strict=False)
        }
        return replace(self, uncertainty={}, **terms)
