"""The stage that learns the network."""

from dataclasses import replace

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.network import to_json
from multimorbid.outputs import Outputs, SavedModel, Table
from multimorbid.progression.liabilities.resemblance import with_clusters
from multimorbid.progression.problem import TooLittleData
from multimorbid.release.progression import empty_tables, released
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.study import StudyFolder


def run(study: StudyFolder, settings: ProgressionSettings) -> Outputs:
    try:
        fit = released(nodes_of(study, settings), ProgressionSettings(**settings.checked()), study.rule.largest_hidden)
    except TooLittleData as reason:
        return Outputs({**_beside_clusters(empty_tables(), study)}, notes=[str(reason)])
    about = "The fitted network: regression coefficients and their uncertainty. None is fitted to a few people."
    outputs = Outputs(
        {"progression.json": SavedModel(to_json(fit.network), about), **_beside_clusters(fit.tables, study)}
    )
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
