"""Clusters of two fits, matched one to one by the cosine of their weights."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from multimorbid.clusters.stratum_fit import StratumFit


def unit_rows(weights: np.ndarray) -> np.ndarray:
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def match_rows(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of `first` in order, their partners in `second`, and the cosines. Rows beyond the smaller rank are left."""
    cosines = unit_rows(first) @ unit_rows(second).T
    rows, partners = linear_sum_assignment(cosines, maximize=True)
    return rows, partners, cosines[rows, partners]


def match_strata(first: StratumFit, second: StratumFit) -> pd.DataFrame:
    """A condition that only one of them models has no weight in the other."""
    frames = (pd.DataFrame(each.weights, columns=each.conditions) for each in (first, second))
    weights = pd.concat(frames).fillna(0).to_numpy()
    rows, partners, cosines = match_rows(weights[: first.rank], weights[first.rank :])
    return pd.DataFrame(
        {
            "stratum": first.name,
            "cluster": rows + 1,
            "other_stratum": second.name,
            "other_cluster": partners + 1,
            "cosine": cosines,
        }
    )
