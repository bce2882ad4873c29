"""The stage that learns the network."""

import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.outputs import Outputs, SavedModel, Table
from multimorbid.progression import FunctionalCTBN, learning, tables
from multimorbid.progression.liabilities.resemblance import with_clusters
from multimorbid.progression.problem import TooLittleData
from multimorbid.progression.selection import mixture
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.study import StudyFolder

_TABLES = {
    "edges": (tables.EDGE_COLUMNS, "Hazard ratios of the selected edges, from a refit without the lasso."),
    "edge_timing": (tables.TIMING_COLUMNS, "The same hazard ratios by time since the parent began."),
    "liabilities": (tables.LIABILITY_COLUMNS, "How strongly each unseen liability goes with each condition."),
    "edge_modifiers": (tables.MODIFIER_COLUMNS, "The same hazard ratios at several values of each modifier."),
    "coefficients": (tables.COEFFICIENT_COLUMNS, "Regression coefficients of the baselines and the selected edges."),
    "path": (tables.PATH_COLUMNS, "Sizes of the first edges to enter, along the penalties."),
    "cross_validation": (learning.CURVE_COLUMNS, "Held-out deviance and BIC of each penalty, less the lowest."),
    "mixture": (mixture.COLUMNS, "The Gaussian mixture of the coefficients, if the early stop was used."),
}


def run(study: StudyFolder, settings: ProgressionSettings) -> Outputs:
    outputs, model = Outputs(), FunctionalCTBN(**settings.checked())
    try:
        model.fit(nodes_of(study, settings))
    except TooLittleData as reason:
        outputs.notes.append(str(reason))
    else:
        outputs.notes += model.notes_ + ["No condition was found to change the rate of another."] * model.edges_.empty
        outputs.resolved = {"likelihood": model.likelihood_, "windows": list(model.windows_)}
        outputs.resolved |= {} if model.penalty_ is None else {"penalty": model.penalty_}
        about = "The fitted network: regression coefficients, and their uncertainty, coarsely rounded."
        outputs.results["progression.json"] = SavedModel(model.to_dict(), about)
    for name, (columns, about) in _TABLES.items():
        rows = getattr(model, f"{name}_", pd.DataFrame(columns=columns))
        controlled = name in ("edges", "edge_timing")
        if name == "liabilities":
            rows = with_clusters(rows, study.table("clusters.csv"), study.table("cluster_summary.csv"))
        net = {tuple(tables.NET_RATIO): ("specific_events",)} if name == "edges" else {}
        counted = ("events",) * controlled, ("people",) * controlled
        outputs.results[f"{name}.csv"] = Table(rows, about, *counted, rests_on=net)
    return outputs


def nodes_of(study: StudyFolder, settings: ProgressionSettings) -> Cohort:
    """The cohort whose conditions are the nodes of the network."""
    if settings.nodes == "conditions":
        return study.cohort
    from multimorbid.clusters import TemporalNMF

    if (saved := study.saved("clusters.json")) is None:
        raise InputError("--nodes clusters needs the study's clusters, and it has none. Run `multimorbid clusters`.")
    return TemporalNMF.from_dict(saved).as_conditions(study.cohort)
