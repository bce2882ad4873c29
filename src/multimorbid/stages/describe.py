"""The stage that describes the population."""

from multimorbid.description.describing import describe_groups
from multimorbid.errors import InputError
from multimorbid.outputs import Outputs
from multimorbid.release.describe import releasable_groups, released, unnamed_conditions
from multimorbid.settings.description import DescriptionSettings
from multimorbid.study import StudyFolder


def run(study: StudyFolder, settings: DescriptionSettings) -> Outputs:
    cohort, largest_hidden, clusters = study.cohort, study.rule.largest_hidden, None
    try:
        cohort.require_follow_up()
    except InputError as reason:  # The rest of a run may need no ends.
        return Outputs(notes=[str(reason)])
    if saved := study.saved("clusters.json"):
        from multimorbid.clusters import TemporalNMF

        clusters = TemporalNMF.from_dict(saved)
    groups, notes = releasable_groups(cohort, settings.by, settings.reference, largest_hidden)
    exact, rare = describe_groups(cohort, groups, clusters, settings), unnamed_conditions(cohort, largest_hidden)
    return Outputs(released(exact, rare, largest_hidden), notes=exact.notes + notes)
