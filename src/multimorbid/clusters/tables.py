"""The columns of each table, which it keeps even when it has no rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from multimorbid.clusters.stratum_fit import StratumFit

_COLUMNS = {
    "weights": "stratum cluster condition label kind weight low high onsets",
    "summary": "stratum cluster name stability noise",
    "prevalence": "stratum cluster median_age people total",
    "ages": "stratum cluster age people observed",
    "links": "stratum source target kappa kappa_low kappa_high kappa_expected kappa_p_value kappa_q_value "
    "tau tau_low tau_high lead lead_low lead_high lead_expected direction_q_value people in_network directed "
    "noise before after null_people together source_people target_people total",
    "pairs": "first second people expected variance relative_risk low high p_value q_value "
    "lead lead_low lead_high lead_expected lead_people direction_q_value before after null_people "
    "dispersion_linear dispersion_square",
    "scores": "stratum list score top value null_mean null_low null_high p_value shuffled_mean",
    "ranks": "stratum sigma rank held_out held_out_se cophenetic pair_score chosen",
    "cuts": "stratum cut top value chosen",
    "matches": "stratum cluster other_study other_stratum other_cluster cosine",
    "courses": "person stratum cluster age value",
}


def stacked(kind: str, parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    filled = [part for part in parts if len(part)] or [pd.DataFrame()]
    return pd.concat(filled, ignore_index=True).reindex(columns=_COLUMNS[kind].split())


def weight_table(stratum: StratumFit) -> pd.DataFrame:
    cluster, condition = np.indices(stratum.weights.shape).reshape(2, -1)
    described = pd.DataFrame({"condition": stratum.conditions, "label": stratum.labels, "kind": stratum.kinds})
    described["onsets"] = np.nan if stratum.onsets is None else stratum.onsets
    return described.take(condition).assign(
        stratum=stratum.name,
        cluster=cluster + 1,
        weight=stratum.weights.ravel(),
        low=(stratum.weights - stratum.margins).clip(0, 1).ravel(),
        high=(stratum.weights + stratum.margins).clip(0, 1).ravel(),
    )


def summary_table(stratum: StratumFit) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "stratum": stratum.name,
            "cluster": np.arange(stratum.rank) + 1,
            "name": stratum.cluster_names,
            "stability": stratum.stability.round(4),
            "noise": stratum.noise,
        }
    )
