"""The stage that follows people from a diagnosis."""

from multimorbid.outputs import Outputs, Table
from multimorbid.prognosis import follow
from multimorbid.release.describe import unnamed_conditions
from multimorbid.release.follow import released
from multimorbid.release.tables import disclose
from multimorbid.settings.prognosis import PrognosisSettings
from multimorbid.study import StudyFolder

_LEFT_OUT = "Risks that rest on few people, or add few events to the time before, are left out of results/."


def run(study: StudyFolder, settings: PrognosisSettings) -> Outputs:
    exact, largest_hidden = follow(study.cohort, **settings.checked()), study.rule.largest_hidden
    tables = released(exact, unnamed_conditions(study.cohort, largest_hidden), largest_hidden)
    risks = tables["follow.csv"]
    assert isinstance(risks, Table)
    is_shortened = len(disclose(risks, study.rule)) < len(risks.rows)
    return Outputs(tables, notes=exact.notes + [_LEFT_OUT] * is_shortened)
