"""Judge predictions on held-out people."""

from pathlib import Path

from multimorbid.clusters import TemporalNMF
from multimorbid.errors import InputError
from multimorbid.evaluation import evaluate
from multimorbid.evaluation.external import FITTED_HERE
from multimorbid.outputs import Outputs, read_model
from multimorbid.release.evaluation import releasable, released
from multimorbid.release.progression import ReleasedCTBN
from multimorbid.settings.clusters import FactorSettings
from multimorbid.settings.evaluation import EvaluationSettings
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.study import AMONG_CLUSTERS, own
from multimorbid.study import StudyFolder


def run(study: StudyFolder, settings: EvaluationSettings) -> Outputs:
    cohort, largest_hidden = study.cohort, study.rule.largest_hidden
    given = releasable(settings, largest_hidden).checked()
    if settings.saved_model:
        if read_model(Path(settings.saved_model), "progression.json", dict) == study.saved("progression.json"):
            raise InputError(FITTED_HERE)
        return released(evaluate(cohort, **given), largest_hidden)
    model, clusters = _model(study, settings), None
    if "clusters" in (settings.nodes, model.nodes):
        if (saved := study.saved("clusters.json")) is None:
            raise InputError(
                "--nodes clusters needs the study's clusters, and it has none. Run `multimorbid clusters`."
            )
        if study.settings("clusters").get("clusters_from"):  # They were found in other people.
            cohort = TemporalNMF.from_dict(saved).as_conditions(cohort)
        else:
            # What a search among published pairs would choose is not chosen again.
            clusters = TemporalNMF(**own(FactorSettings, study.settings("clusters")))
            sigma = next(iter(study.resolved("clusters").get("sigma", {}).values()), clusters.sigma)
            clusters.set_params(search_sigmas=(), search_cuts=(), sigma=sigma)
    return released(evaluate(cohort, model, clusters=clusters, **given), largest_hidden)


def _model(study: StudyFolder, settings: EvaluationSettings) -> ReleasedCTBN:
    """It has the settings of the study's own network, and is released as that was."""
    for stage in [AMONG_CLUSTERS] * (settings.nodes == "clusters") + ["progression"]:
        if study.has(stage):
            return ReleasedCTBN.from_preset(None, **own(ProgressionSettings, study.settings(stage)))
    return ReleasedCTBN.from_preset(settings.refit_preset, seed=settings.seed)
