"""Which cluster each liability is like."""

import numpy as np
import pandas as pd

_LEAST_CORRELATION = 0.5  # The conventional mark of a large correlation.


def resemblance(liabilities: pd.DataFrame, clusters: pd.DataFrame) -> pd.DataFrame:
    """From liabilities.csv and clusters.csv: liability, stratum, cluster and their correlation over the conditions.

    A liability that is like no cluster has no row.
    """
    if liabilities.empty or clusters.empty:
        return pd.DataFrame(columns=["liability", "stratum", "cluster", "resemblance"])
    loadings = liabilities.pivot_table("loading", "condition", "liability")
    weights = clusters.pivot_table("weight", "condition", ["stratum", "cluster"]).reindex(loadings.index).fillna(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num(np.corrcoef(loadings.T, weights.T)[: loadings.shape[1], loadings.shape[1] :])
    nearest = weights.columns[correlations.argmax(axis=1)].to_frame(index=False)
    nearest = nearest.assign(liability=loadings.columns, resemblance=correlations.max(axis=1).round(2))
    return nearest[nearest["resemblance"] >= _LEAST_CORRELATION]


def with_clusters(
    liabilities: pd.DataFrame, clusters: pd.DataFrame | None, summary: pd.DataFrame | None
) -> pd.DataFrame:
    """Adds `cluster` and `resemblance`. A cluster is given by name, as its number changes if clusters are run again."""
    if clusters is None or summary is None or (alike := resemblance(liabilities, clusters)).empty:
        return liabilities.assign(cluster=None, resemblance=np.nan)
    named = alike.merge(summary[["stratum", "cluster", "name"]])[["liability", "name", "resemblance"]]
    return liabilities.merge(named.rename(columns={"name": "cluster"}), how="left")
