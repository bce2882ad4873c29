"""The rates of onset, remission and death, given a person's covariates and conditions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import pandas as pd

from multimorbid.errors import InputError, refuse_newer
from multimorbid.network.design import Design
from multimorbid.network.initial import InitialState

DEATH = "death"
FORMAT = 1


class JointEffect(NamedTuple):
    """What is added to a log rate while all of several parents are present. Only the classic CTBN has these."""

    transition: int
    parents: tuple[int, ...]
    log_ratio: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network:
    """With C conditions, transition c is the onset of condition c, C + c is its remission, and 2C is death.

    log rate = z · baseline[t] + Σ (m · effect[e]) over edges e into t whose parent is present
               + burden[t] · log(1 + number of conditions present) + joint effects

    z and m are the design's baseline and modifier columns. Rates are per year.
    """

    conditions: tuple[str, ...]
    labels: tuple[str, ...]
    sex: tuple[str, ...]
    """For each condition, "F" or "M" if only they can have it, else ""."""
    design: Design
    possible: np.ndarray
    """For each transition, whether it is modelled. The others have a rate of zero."""
    baseline: np.ndarray
    """Transitions × baseline columns."""
    parent: np.ndarray
    transition: np.ndarray
    """With `parent`, the edges, in order of transition."""
    effect: np.ndarray
    """Edges × modifier columns."""
    burden: np.ndarray
    joint: tuple[JointEffect, ...] = ()
    uncertainty: dict[int, np.ndarray] = field(default_factory=dict)
    """By transition, a lower triangular root of the covariance of its baseline, burden, edges and joint effects."""
    initial: InitialState | None = None

    def __repr__(self) -> str:
        return f"<network of {len(self.conditions):,} conditions and {len(self.parent):,} edges>"

    @cached_property
    def transitions(self) -> pd.DataFrame:
        """child and transition ("onset" or "remission") of each transition. Death is an onset."""
        count = len(self.conditions)
        kinds = ["onset"] * count + ["remission"] * count + ["onset"]
        return pd.DataFrame({"child": [*self.conditions, *self.conditions, DEATH], "transition": kinds})

    @property
    def edges(self) -> pd.DataFrame:
        """parent, child and transition of each edge."""
        edges = self.transitions.iloc[self.transition].reset_index(drop=True)
        edges.insert(0, "parent", np.array(self.conditions)[self.parent])
        return edges

    def allowed(self, profiles: pd.DataFrame) -> np.ndarray:
        """Profiles × conditions: who can have each. Someone of unknown sex can have any."""
        sex = profiles["sex"].astype(object).to_numpy() if "sex" in profiles else np.full(len(profiles), "")
        only = np.array(self.sex)
        return ~(np.outer(sex == "F", only == "M") | np.outer(sex == "M", only == "F"))

    def rates(self, profiles: pd.DataFrame, states: np.ndarray, years_on: float | np.ndarray = 0.0) -> np.ndarray:
        """Profiles × transitions, for people with these `states` (profiles × conditions). Zero where not at risk."""
        states = np.asarray(states, bool)
        at_risk = np.column_stack([~states & self.allowed(profiles), states, np.ones(len(states), bool)])
        return np.exp(self.log_rates(*self.design.columns(profiles, years_on), states)) * (at_risk & self.possible)

    def log_rates(self, baseline: np.ndarray, modifiers: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Rows × transitions, at risk or not, from rows of the design's columns and of `states` (or one for all)."""
        log_rates = baseline @ self.baseline.T + np.outer(np.log1p(states.sum(axis=1)), self.burden)
        children, firsts = np.unique(self.transition, return_index=True)
        log_rates[:, children] += np.add.reduceat((modifiers @ self.effect.T) * states[:, self.parent], firsts, axis=1)
        for transition, parents, log_ratio in self.joint:
            log_rates[:, transition] += log_ratio * states[:, list(parents)].all(axis=1)
        return log_rates

    def draws(self, count: int, rng: np.random.Generator) -> list[Self]:
        """Networks with coefficients drawn from the uncertainty of the fit, given its edges."""
        joint = np.array([term.log_ratio for term in self.joint])
        baseline, burden, effect, joint = (
            np.repeat(values[None], count, axis=0) for values in (self.baseline, self.burden, self.effect, joint)
        )
        width, owners = self.baseline.shape[1], np.array([term.transition for term in self.joint])
        for transition, root in self.uncertainty.items():
            noise = rng.standard_normal((count, len(root))) @ root.T
            edges = effect[:, slice(*np.searchsorted(self.transition, [transition, transition + 1]))]
            last = width + 1 + edges.shape[1] * edges.shape[2]
            baseline[:, transition] += noise[:, :width]
            burden[:, transition] += noise[:, width]
            edges += noise[:, width + 1 : last].reshape(edges.shape)
            joint[:, owners == transition] += noise[:, last:]
        return [
            replace(
                self,
                baseline=baseline[draw],
                burden=burden[draw],
                effect=effect[draw],
                joint=tuple(
                    term._replace(log_ratio=value) for term, value in zip(self.joint, joint[draw], strict=True)
                ),
                uncertainty={},
            )
            for draw in range(count)
        ]

    def to_json(self) -> dict[str, Any]:
        """Lists, numbers and text, ready for `json.dump`."""
        content = {name: getattr(self, name) for name in self.__dataclass_fields__}
        content["uncertainty"] = {str(transition): _packed(root) for transition, root in self.uncertainty.items()}
        return {"format": FORMAT, **msgspec.to_builtins(content, enc_hook=lambda values: values.tolist())}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        try:
            refuse_newer("This model", content["format"], FORMAT)
            return cls(**_decoded(content))
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"This is not a saved progression model, or it is damaged ({error}).") from None


def _decoded(content: Mapping[str, Any]) -> dict[str, Any]:
    design = msgspec.convert(content["design"], Design)
    kinds = {"possible": bool, "baseline": float, "parent": np.int64, "transition": np.int64, "burden": float}
    initial = content["initial"] and InitialState(
        **{name: np.array(content["initial"][name], np.int64) for name in ("order", "parent", "child")},
        **{name: np.array(content["initial"][name], float) for name in ("baseline", "weight")},
    )
    return {
        **{name: tuple(content[name]) for name in ("conditions", "labels", "sex")},
        **{name: np.array(content[name], kind) for name, kind in kinds.items()},
        "design": design,
        "effect": np.array(content["effect"], float).reshape(-1, len(design.modifier_names)),
        "joint": msgspec.convert(content["joint"], tuple[JointEffect, ...]),
        "uncertainty": {int(transition): _unpacked(**root) for transition, root in content["uncertainty"].items()},
        "initial": initial,
    }


def coarsened(root: np.ndarray) -> np.ndarray:
    """A covariance's root as it is saved. Its inverse is a table of counts, so it keeps only a few digits."""
    return _unpacked(**_packed(root))


def _packed(root: np.ndarray) -> dict[str, list[Any]]:
    scale = np.array([float(f"{size:.{1 if size > 0.2 else 2}g}") for size in np.abs(root).max(axis=1)])
    steps = root / np.where(scale > 0, scale, 1.0)[:, None] * 1000
    # Packing twice must change nothing, so each row's largest entry becomes its scale exactly.
    steps *= 1000 / np.maximum(np.abs(steps).max(axis=1, keepdims=True), 1.0)
    return {"scale": scale.tolist(), "thousandths": np.rint(steps[np.tril_indices(len(root))]).astype(int).tolist()}


def _unpacked(scale: list[float], thousandths: list[int]) -> np.ndarray:
    root = np.zeros((len(scale), len(scale)))
    root[np.tril_indices(len(scale))] = thousandths
    return root * np.array(scale)[:, None] / 1000
