"""Links that are found where some were planted and where none were, on four generators."""

import sys

import numpy as np
import pandas as pd

import multimorbid as mm
from benchmarks.clusters_peers import simulated
from benchmarks.harness import show
from multimorbid.clusters import condition_pairs
from multimorbid.clusters.validation.matching import match_rows
from multimorbid.simulation import simulate_realistic
from tests.clusters.episodes import one_cluster_each, registry

EVERY_LINK = {"network_links": 10_000}


def episodes(people, seed, planted, overlap):
    cohort, truth = simulated(people, seed=seed, links=12 * planted, overlap=overlap)
    model = mm.TemporalNMF(rank=34, by=None, cluster_resamples=0, **EVERY_LINK).fit(cohort)
    rows, partners, _ = match_rows(truth.weights[model.weights_.columns].to_numpy(), model.weights_.to_numpy())
    number = dict(zip(rows + 1, partners + 1, strict=True))
    return cohort, model, {(number[a], number[b]) for a, b in truth.links.to_numpy()}


def short_follow_up(people, seed, planted):
    links = [(4, 12), (14, 5), (6, 7), (13, 0)] * planted
    cohort = registry(people, seed, links=links)
    return cohort, one_cluster_each(cohort, **EVERY_LINK), {(a + 1, b + 1) for a, b in links}


def at_visits(people, seed, planted):
    """Diagnoses wait for a visit, so unrelated ones often share a day."""
    made = simulate_realistic(people, seed=seed, visit_rows=False, parents=0, frailty=0, habits=0)
    cohort = mm.Cohort.from_records(mm.read(made.events, people=made.people))
    return cohort, one_cluster_each(cohort, **EVERY_LINK), set()


GENERATORS = {
    "episodes": lambda *given: episodes(*given, overlap=0),
    "episodes, shared conditions": lambda *given: episodes(*given, overlap=0.3),
    "registry": short_follow_up,
    "visits": at_visits,
}


def found(name, people, seed, planted):
    cohort, model, truth = GENERATORS[name](people, seed, planted)
    for negligible in (1.1, 1):
        links = model.set_params(negligible_link=negligible).links(cohort)
        ends = list(zip(links["source"], links["target"], strict=True))
        is_right = np.array([pair in truth for pair in ends])
        others = links[~is_right & ~np.array([pair[::-1] in truth for pair in ends])]
        ordered = np.nan if planted else (condition_pairs(cohort, negligible)["direction_q_value"] <= 0.05).sum()
        yield {
            "generator": name,
            "people": people,
            "negligible": negligible,
            "planted": len(truth),
            "found and directed": (is_right & links["in_network"] & links["directed"]).sum(),
            "other pairs": len(others),
            "linked": others["in_network"].sum(),
            "mean κ": others["kappa"].mean(),
            "mean null": others["kappa_expected"].mean(),
            "ordered conditions": ordered,
        }


def false_alarms(cohorts=20):
    """The hardest case for matching: few people in a shard, and short follow-up."""
    rows = pd.DataFrame(row for seed in range(cohorts) for row in found("registry", 30_000, seed, planted=False))
    return (
        (rows.set_index("negligible")[["linked", "ordered conditions"]] > 0).groupby("negligible").sum().reset_index()
    )


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [5_000, 30_000, 300_000]
    cases = [(name, planted) for name in GENERATORS for planted in (False, True) if not (planted and name == "visits")]
    for name, planted in cases:
        show(name, [row for seed, size in enumerate(sizes) for row in found(name, size, seed, planted)])
    show("Of 20 registries without links, those in which any is found", false_alarms())
