"""Whether the clusters are right: planted truth, the choice of rank, and three methods on the Delphi set."""

import numpy as np
import pandas as pd

import multimorbid as mm
from benchmarks.clusters_peers import PEERS, delphi, paper_matrix, recovery, simulated
from benchmarks.harness import DATA, show
from multimorbid.clusters import PairList
from multimorbid.clusters.factorise.pair_table import PairCounts
from multimorbid.clusters.factorise.rank import held_out_gain
from multimorbid.clusters.onsets import onsets_of
from multimorbid.clusters.validation.matching import match_rows
from multimorbid.clusters.validation.published_pairs import against_permutations, tops_for_clusters
from multimorbid.codes import conditions_of
from tests.clusters.test_intervals import SAMPLES, link_coverage, relative_risk_coverage, weight_coverage


def planted_truth(seed):
    cohort, truth = simulated(30_000, seed=seed)
    model = mm.TemporalNMF(seed=seed).fit(cohort)
    links = model.links(cohort).query("in_network")
    for sex in "FM":
        weights = model.weights_.loc[sex, model.strata_["FM".index(sex)].conditions]
        rows, partners, _ = match_rows(truth.weights[weights.columns].to_numpy(), weights.to_numpy())
        planted = truth.links.map(dict(zip(rows + 1, partners + 1, strict=True)).get)
        network = links[links["stratum"] == sex]
        right = len(planted.merge(network[network["directed"]]))
        found = recovery(truth, weights.to_numpy(), weights.columns)
        true, margins = truth.weights[weights.columns].to_numpy()[rows], model.strata_["FM".index(sex)].margins
        error = np.abs(weights.to_numpy()[partners] - true)[true > 0]
        found |= {"error": error.mean(), "covered": (error <= margins[partners][true > 0]).mean()}
        yield {"seed": seed, "sex": sex, "rank": len(weights), **found, "links right": right, "network": len(network)}


def chosen_ranks(rank):
    cohorts = (simulated(30_000, seed=seed, rank=rank)[0] for seed in range(5))
    chosen = [each for cohort in cohorts for each in mm.TemporalNMF(cluster_resamples=0).fit(cohort).rank_.values()]
    return {"planted": rank, "chosen": " ".join(map(str, chosen))}


def jensen_pairs(conditions):
    listed = pd.read_csv(DATA / "pairs_jensen2014" / "directional_pairs.csv").iloc[:, :2]
    found = conditions_of(listed.stack(), conditions)
    return PairList("jensen", [(a, b) for x, y in listed.to_numpy() for a in found[x] for b in found[y]], directed=True)


def weights_by(method, cohort, rank, conditions):
    if method in PEERS:
        matrix = paper_matrix(cohort)
        weights = pd.DataFrame(PEERS[method](rank).fit(matrix.values).components_, columns=matrix.columns)
    else:
        weights = mm.TemporalNMF(rank=rank, objective=method, by=None, cluster_resamples=0).fit(cohort).weights_
    return weights.reindex(columns=conditions, fill_value=0).to_numpy(dtype=float)


def predicted_pairs(weights, training, held_out, conditions):
    """The held-out gain of a method's clusters, once their sizes and the background's are fitted to `training`."""
    table, other = (
        PairCounts.count(onsets_of(half, None, None, conditions), len(conditions), 3).table()
        for half in (training, held_out)
    )
    onsets = pd.Series(training.onsets_of, training.conditions["condition"])[conditions].to_numpy()
    factors = weights / np.log(len(training) / np.maximum(onsets, 1))
    terms = np.array([table.background, *(np.outer(row, row) * (1 - np.eye(len(row))) for row in factors)])
    terms /= terms.sum(axis=(1, 2), keepdims=True) + 1e-30
    sizes = np.ones(len(terms))
    for _ in range(300):
        sizes *= np.tensordot(terms, table.found / (np.tensordot(sizes, terms, 1) + 1e-30))
    return held_out_gain(np.tensordot(sizes, terms, 1), table, other.found)


def on_delphi(cohort, sex, methods):
    people = cohort.where("sex", sex)
    conditions = cohort.conditions["condition"][people.onsets_of > 0].tolist()
    pairs, halves = jensen_pairs(conditions).among(conditions), people.split(0.5)
    for method, rank in methods:
        size = mm.TemporalNMF(by=None, cluster_resamples=0).fit(people).rank_["all"] if rank == "auto" else rank
        whole, first, second = (weights_by(method, each, size, conditions) for each in (people, *halves))
        score = against_permutations(tops_for_clusters(whole), pairs, [5], seed=0).iloc[0]
        gains = predicted_pairs(first, *halves, conditions), predicted_pairs(second, *halves[::-1], conditions)
        yield {
            "sex": sex,
            "method": method,
            "rank": size,
            "C_5": score["value"],
            "null": score["null_mean"],
            "× null": score["value"] / score["null_mean"],
            "held out": np.mean(gains),
            "stability": match_rows(first, second)[2].mean(),
        }


def default_on_delphi(seed):
    cohort = mm.Cohort.from_records(mm.read(DATA / "delphi_synthetic"))
    known = jensen_pairs(cohort.conditions["condition"].tolist())
    scores = mm.TemporalNMF(top=(5,), seed=seed).fit(cohort).pair_scores(cohort, [known]).query("score == 'C'")
    return scores.assign(seed=seed, ratio=scores["value"] / scores["null_mean"])


if __name__ == "__main__":
    coverage = {f"weights, {objective}": weight_coverage(objective, 10, SAMPLES) for objective in ("pairs", "matrix")}
    across, within = relative_risk_coverage()
    show("Coverage", [coverage | link_coverage() | {"relative risk": across, "within a cluster": within}])
    show("30,000 people, 34 clusters, 12 links", [row for seed in range(5) for row in planted_truth(seed)])
    show("--rank auto, for each sex of five cohorts", [chosen_ranks(rank) for rank in (0, 5, 12, 20, 34)])
    cohort = delphi()
    show("The default on Delphi", pd.concat(map(default_on_delphi, range(5))))
    methods = [(method, rank) for rank in ("auto", 34) for method in ("pairs", "matrix", "scikit-learn NMF")]
    show("Delphi", [row for sex in "FM" for row in on_delphi(cohort, sex, methods)])
