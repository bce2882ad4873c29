"""From codes to an array of cells, and from its cells to rows."""

from typing import Any

import numpy as np
import pandas as pd


def crossed(
    row: np.ndarray, rows: int, column: np.ndarray, columns: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """A cross-tabulation of two sets of codes."""
    return np.bincount(row.astype(np.int64) * columns + column, weights, rows * columns).reshape(rows, columns)


def grid(**axes: Any) -> pd.DataFrame:
    """A row for each cell of an array with these axes."""
    places = np.indices([len(axis) for axis in axes.values()]).reshape(len(axes), -1)
    return pd.DataFrame({name: pd.Index(axis).take(at) for (name, axis), at in zip(axes.items(), places, strict=True)})
