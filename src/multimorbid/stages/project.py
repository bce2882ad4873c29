"""The stage that carries the cohort forward."""

from multimorbid.errors import InputError
from multimorbid.network import from_json
from multimorbid.outputs import Outputs
from multimorbid.projection.projecting import project_groups
from multimorbid.release.describe import releasable_groups
from multimorbid.release.project import released
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.projection import ProjectionSettings
from multimorbid.stages.progression import nodes_of
from multimorbid.study import StudyFolder


def run(study: StudyFolder, settings: ProjectionSettings) -> Outputs:
    if (saved := study.saved("progression.json")) is None:
        raise InputError(f"{study.path} holds no network to project with. Run `multimorbid progression {study.path}`.")
    cohort = nodes_of(study, ProgressionSettings(nodes=study.settings("progression").get("nodes", "conditions")))
    groups, notes = releasable_groups(cohort, settings.by, (), study.rule.largest_hidden)
    exact = project_groups(cohort, from_json(saved), groups, settings)
    return Outputs(released(exact, study.rule.largest_hidden), notes=exact.notes + notes)
