"""Judge predictions on held-out people."""

from typing import Any

from multimorbid.evaluation import evaluate
from multimorbid.outputs import Outputs, Table
from multimorbid.release.progression import ReleasedCTBN
from multimorbid.settings.evaluation import EvaluationSettings
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.stages.progression import nodes_of
from multimorbid.study import StudyFolder


def run(study: StudyFolder, settings: EvaluationSettings) -> Outputs:
    if study.has("progression"):
        learning = ProgressionSettings.from_preset(None, **study.settings("progression"))
    else:
        learning = ProgressionSettings.from_preset(settings.refit_preset, seed=settings.seed)
    found = evaluate(nodes_of(study, learning), ReleasedCTBN(**learning.checked()), **settings.checked())
    people: dict[str, Any] = {"counts": ("cases",), "support": ("controls",)}
    outputs = Outputs(notes=found.notes)
    if learning.nodes == "clusters":
        outputs.notes.append("The clusters that serve as nodes were found in everyone, held-out people included.")
    outputs.results = {
        "evaluation.csv": Table(found.scores, "AUC, Brier score and calibration on held-out people.", **people),
        "evaluation_summary.csv": Table(found.summary, "The means of evaluation.csv over conditions."),
        "evaluation_bands.csv": Table(found.bands, "AUC for new cases within bands of age and sex.", **people),
        "calibration.csv": Table(
            found.calibration,
            "Predicted and observed risk of new cases, in bins. Observed risk is a ratio of rounded counts.",
            counts=("cases", "landmarks"),
            support=("controls",),
        ),
    }
    if found.matches is not None:
        about = "The conditions that the saved model and this cohort do and do not share."
        outputs.results["evaluation_conditions.csv"] = Table(found.matches, about)
    return outputs
