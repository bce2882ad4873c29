"""The clusters stage: fit or apply a model, describe it, score it and compare it."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from multimorbid.clusters import TemporalNMF, condition_pairs
from multimorbid.clusters.tables import stacked
from multimorbid.compute import current
from multimorbid.outputs import Outputs, SavedModel, Table, read_model
from multimorbid.settings.clusters import ClusterSettings, FactorSettings
from multimorbid.stages.pair_lists import read_pair_lists
from multimorbid.study import StudyFolder

_MODEL = "clusters.json"
_NETWORK_SETTINGS = ("window", "network_links", "classic_links", "top", "seed")


def run(study: StudyFolder, settings: ClusterSettings) -> Outputs:
    cohort = study.cohort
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
        model.fit(cohort, pairs=lists)

    # The pass that finds the links writes the scores too, so they wait in scratch for their place in the study.
    scores = Path(tempfile.mkdtemp(dir=current().scratch)) if settings.person_scores and model.strata_ else None
    links, prevalence, ages = model.describe(cohort, scores)
    matches = [model.match().assign(other_study="")]
    matches += [model.match(other).assign(other_study=_study_name(path)) for path, other in others.items()]
    summary = (
        model.summary_.merge(prevalence, how="left") if len(prevalence) else model.summary_.join(prevalence.iloc[:, 2:])
    )
    results: dict[str, Table | SavedModel] = {
        "clusters.csv": Table(model.intervals_, "The weight of each condition in each cluster."),
        "cluster_summary.csv": Table(
            summary,
            "Each cluster's name, stability and the people who express it.",
            counts=("people", "total"),
            support=("total",),
            shares={"share": ("people", "total")},
        ),
        "cluster_ages.csv": Table(
            ages,
            "People in whom each cluster peaks, by five years of age.",
            counts=("people", "observed"),
            support=("observed",),
            shares={"share": ("people", "observed")},
        ),
        "cluster_links.csv": Table(
            links, "Strength and direction of links between clusters. Lead is made from rounded counts.", ("people",)
        ),
        "pair_scores.csv": Table(model.pair_scores(cohort, lists, links), "Agreement with published lists of pairs."),
        "rank_search.csv": Table(model.rank_search_, "How well each rank and smoothing that was tried did."),
        "cut_search.csv": Table(model.cut_search_, "Agreement with a published list at each cut that was tried."),
        "cluster_matches.csv": Table(stacked("matches", matches), "Likeness of clusters across strata and studies."),
        "condition_pairs.csv": Table(
            condition_pairs(cohort), "Relative risk and order of pairs of conditions, from rounded counts.", ("people",)
        ),
        _MODEL: SavedModel(model.to_dict(), "The fitted clusters. Rarity is made from rounded counts."),
    }
    resolved = {"rank": model.rank_}
    for name in ("sigma", "cut"):
        resolved[name] = {stratum.name: getattr(stratum, name) for stratum in model.strata_}
    outputs = Outputs(results, notes=[*model.notes_, *notes], resolved=resolved)
    if scores:
        outputs.files["private/cluster_scores"] = partial(shutil.move, scores)
    return outputs


def _saved_model(path: Path) -> TemporalNMF:
    return read_model(path, _MODEL, TemporalNMF.from_dict)


def _study_name(path: Path) -> str:
    return path.parent.parent.name if path.parent.name == "results" else path.name
