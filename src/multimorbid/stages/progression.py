"""The stage that learns the network."""

from dataclasses import replace
from typing import Any

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.outputs import Outputs, SavedModel, Table
from multimorbid.progression import FunctionalCTBN
from multimorbid.progression.fitted import saved_form
from multimorbid.progression.liabilities.resemblance import with_clusters
from multimorbid.progression.problem import TooLittleData
from multimorbid.release.progression import empty_tables, released
from multimorbid.release.tables import disclose
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.study import AMONG_CLUSTERS
from multimorbid.study import StudyFolder
from multimorbid.study.folder import COHORT


def run(study: StudyFolder, settings: ProgressionSettings) -> Outputs:
    outputs = _fitted(study, settings)
    if study.record_name("progression", settings.checked()) == AMONG_CLUSTERS:
        outputs.results = {f"cluster_{name}": result for name, result in outputs.results.items()}
        outputs.notes.append("The network of conditions stays. The files of this one start with cluster_.")
    return outputs


def loaded(study: StudyFolder, saved: dict[str, Any]) -> FunctionalCTBN:
    """The study's model, with its settings and tables as they were released. Format 1 saved neither with it."""
    model = FunctionalCTBN.from_dict({"settings": study.settings("progression")} | saved)
    for name in empty_tables().keys() - {f"{name}.csv" for name in saved.get("tables", ())}:
        if (table := study.table(name)) is not None:
            setattr(model, f"{name.removesuffix('.csv')}_", table)
    model.notes_ = study.notes("progression")
    if study.file("cohort", COHORT).exists():
        model.cohort_digest_ = study.cohort.digest
    return model


def _fitted(study: StudyFolder, settings: ProgressionSettings) -> Outputs:
    try:
        fit = released(nodes_of(study, settings), ProgressionSettings(**settings.checked()), study.rule.largest_hidden)
    except TooLittleData as reason:
        return Outputs({**_beside_clusters(empty_tables(), study)}, notes=[str(reason)])
    about = "The fitted network: its settings, edges.csv, and regression coefficients, none fitted to a few people."
    found = {"penalty": None, **fit.resolved, "edges": disclose(fit.tables["edges.csv"], study.rule)}
    model = SavedModel(saved_form(fit.network, settings, found), about)
    outputs = Outputs({"progression.json": model, **_beside_clusters(fit.tables, study)})
    outputs.notes, outputs.resolved = fit.notes, fit.resolved
    if fit.tables["edges.csv"].exact_rows.empty:
        outputs.notes.append("No condition was found to change the rate of another.")
    return outputs


def _beside_clusters(tables: dict[str, Table], study: StudyFolder) -> dict[str, Table]:
    liabilities = tables["liabilities.csv"]
    rows = with_clusters(liabilities.rows, study.table("clusters.csv"), study.table("cluster_summary.csv"))
    return tables | {"liabilities.csv": replace(liabilities, rows=rows)}


def nodes_of(study: StudyFolder, settings: ProgressionSettings) -> Cohort:
    """The cohort whose conditions are the nodes of the network."""
    if settings.nodes == "conditions":
        return study.cohort
    from multimorbid.clusters import TemporalNMF

    if (saved := study.saved("clusters.json")) is None:
        raise InputError("--nodes clusters needs the study's clusters, and it has none. Run `multimorbid clusters`.")
    return TemporalNMF.from_dict(saved).as_conditions(study.cohort)
