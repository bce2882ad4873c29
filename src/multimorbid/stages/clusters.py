"""The clusters stage: fit or apply a model, describe it, score it and compare it."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from multimorbid.clusters import TemporalNMF, condition_pairs
from multimorbid.clusters.tables import stacked
from multimorbid.compute import current
from multimorbid.outputs import Outputs, Table, read_model
from multimorbid.release.clusters import released, released_links, released_model
from multimorbid.settings.clusters import ClusterSettings, FactorSettings
from multimorbid.stages.pair_lists import read_pair_lists
from multimorbid.study import StudyFolder

_NETWORK_SETTINGS = ("window", "negligible_link", "network_links", "classic_links", "top", "seed")


def run(study: StudyFolder, settings: ClusterSettings) -> Outputs:
    cohort, largest_hidden = study.cohort, study.rule.largest_hidden
    release_links = partial(released_links, settings=settings, largest_hidden=largest_hidden)
    others = {Path(name).resolve(): _saved_model(Path(name)) for name in settings.compare_with}
    lists, notes = read_pair_lists(study, settings)
    if settings.clusters_from:
        model = _saved_model(Path(settings.clusters_from))
        model.set_params(**{name: getattr(settings, name) for name in _NETWORK_SETTINGS})
        notes.append("The clusters are those of a saved model. Their links, shares and ages are this cohort's.")
        if set(model.weights_.columns) - set(cohort.conditions["condition"]):
            notes.append("Some of the model's conditions do not occur in this cohort.")
    else:
        model = TemporalNMF(**{name: getattr(settings, name) for name in FactorSettings.names()})
        model.fit(cohort, pairs=lists, review_links=release_links)
    model = released_model(model, largest_hidden, None if settings.clusters_from else cohort)

    # The pass that finds the links writes the scores too, so they wait in scratch for their place in the study.
    scores = Path(tempfile.mkdtemp(dir=current().scratch)) if settings.person_scores and model.strata_ else None
    description = model.describe(cohort, scores)
    pairs = condition_pairs(cohort, settings.negligible_link)
    results = released(model, description, pairs, len(cohort), largest_hidden)
    pair_scores = model.pair_scores(cohort, lists, release_links(description.links))
    results["pair_scores.csv"] = Table(pair_scores, "Agreement with published lists of pairs.")
    matches = [model.match().assign(other_study="")]
    matches += [model.match(other).assign(other_study=_study_name(path)) for path, other in others.items()]
    results["cluster_matches.csv"] = Table(
        stacked("matches", matches), "Likeness of clusters across strata and studies."
    )
    resolved = {"rank": model.rank_}
    for name in ("sigma", "cut"):
        resolved[name] = {stratum.name: getattr(stratum, name) for stratum in model.strata_}
    outputs = Outputs(results, notes=[*model.notes_, *notes], resolved=resolved)
    if scores:
        outputs.files["private/cluster_scores"] = partial(shutil.move, scores)
    return outputs


def _saved_model(path: Path) -> TemporalNMF:
    return read_model(path, "clusters.json", TemporalNMF.from_dict)


def _study_name(path: Path) -> str:
    return path.parent.parent.name if path.parent.name == "results" else path.name
