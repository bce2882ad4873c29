"""The clusters of one stratum, as plain data."""

from dataclasses import MISSING, dataclass, fields
from typing import Any, Self

import numpy as np

from multimorbid.clusters.onsets import Level
from multimorbid.clusters.time_courses.solve import LEAST_SHARE, Basis, basis_of, gaussian

_NAMING_CONDITIONS = 3  # As in the paper's network.
_NAMING_WEIGHT = 0.2  # Of the heaviest condition's, so that a cluster of two is not named after a stray third.


@dataclass(frozen=True, eq=False, kw_only=True)
class StratumFit:
    level: Level
    conditions: list[str]
    labels: list[str]
    kinds: list[str]
    sigma: float
    cut: float
    rarity: np.ndarray
    """log(N / N_c)."""
    weights: np.ndarray
    """B: clusters × conditions. Each row sums to 1."""
    shares: np.ndarray
    """Clusters × conditions: the part of a condition that each cluster accounts for."""
    margins: np.ndarray
    """Clusters × conditions: half the width of each weight's 95% interval, or NaN."""
    stability: np.ndarray
    noise: np.ndarray
    people: int | None = None
    """N, where it is known: a model from a study's results has no counts."""
    onsets: np.ndarray | None = None
    """N_c."""

    @property
    def name(self) -> str:
        return name_of(self.level)

    @property
    def rank(self) -> int:
        return len(self.weights)

    @property
    def basis(self) -> Basis:
        return basis_of(self.weights, self.shares >= LEAST_SHARE, self.rarity, self.sigma)

    @property
    def floors(self) -> np.ndarray:
        """For each cluster, half the peak that one of its typical onsets gives."""
        return gaussian(self.sigma).max() / (2 * (self.weights / self.rarity).sum(axis=1))

    @property
    def cluster_names(self) -> list[str]:
        tops = np.argsort(-self.weights, axis=1, kind="stable")[:, :_NAMING_CONDITIONS]
        return [
            " · ".join(self.labels[c] for c in top if row[c] > _NAMING_WEIGHT * row[top[0]])
            for row, top in zip(self.weights, tops, strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        """All but the counts."""
        content = {field.name: getattr(self, field.name) for field in fields(self) if field.default is MISSING}
        arrays = {name: value for name, value in content.items() if isinstance(value, np.ndarray)}
        return content | {name: np.where(np.isnan(v), np.array(None), v).tolist() for name, v in arrays.items()}

    @classmethod
    def from_json(cls, content: dict[str, Any], counts: dict[str, Any] | None = None) -> Self:
        names = [field.name for field in fields(cls) if field.type is np.ndarray]
        arrays: dict[str, Any] = {
            name: np.array(content[name], dtype=bool if name == "noise" else float) for name in names
        }
        if counts:
            arrays |= {"people": counts["people"], "onsets": np.array(counts["onsets"])}
        return cls(**content | arrays)


def name_of(level: Level) -> str:
    return "all" if level is None else level if isinstance(level, str) else f"{level:g}"
