"""The stage that follows people from a diagnosis."""

from multimorbid.outputs import Outputs
from multimorbid.prognosis import follow
from multimorbid.release.describe import unnamed_conditions
from multimorbid.release.follow import released
from multimorbid.settings.prognosis import PrognosisSettings
from multimorbid.study import StudyFolder


def run(study: StudyFolder, settings: PrognosisSettings) -> Outputs:
    exact, largest_hidden = follow(study.cohort, **settings.checked()), study.rule.largest_hidden
    return Outputs(released(exact, unnamed_conditions(study.cohort, largest_hidden), largest_hidden), notes=exact.notes)
