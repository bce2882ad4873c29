"""The two models joined."""

import pandas as pd
import pytest

import multimorbid as mm
from tests.clusters.cohorts import against_truth, cohort_of, fitted, simulated, small


def test_a_cluster_begins_at_its_second_diagnosis():
    cohort, truth = small(overlap=0, links=0)
    model = mm.TemporalNMF(rank=5, by=None).fit(cohort)
    home = "C" + model.weights_.loc["all"].idxmax()[truth.weights.max() > 0].astype(str)
    onsets = cohort.onsets().assign(condition=lambda table: table["condition"].astype(str).map(home)).dropna()
    seconds = onsets.sort_values("age").groupby(["person", "condition"]).nth(1)
    found = model.as_conditions(cohort).onsets().astype({"condition": str})
    assert len(found) == len(seconds) == len(found.merge(seconds))


def test_a_cluster_of_both_sexes_is_one_node():
    nodes = fitted().as_conditions(small()[0]).conditions
    assert len(nodes) == 5
    assert nodes["condition"].str.fullmatch(r"F\d\+M\d").all()


def test_a_panel_gets_a_column_for_each_cluster():
    _, truth = small()
    panel = cohort_of(truth.events, truth.people, yearly_flags=True)
    clustered = fitted().as_conditions(panel)
    state = clustered.shards[0].load().visits.state
    assert state.shape == (len(panel.shards[0].load().visits.age), len(clustered.conditions))
    visits = panel.shards[0].load().visits.state
    assert state.any()
    assert (state.sum(axis=1) <= (visits == 1).sum(axis=1)).all()


def test_no_clusters_give_no_nodes():
    cohort, _ = small(rank=0)
    with pytest.raises(mm.InputError, match="no clusters"):
        mm.TemporalNMF().fit(cohort).as_conditions(cohort)


def ratios_along_a_chain(people, seed, links):
    cohort, truth = simulated(people, seed=seed, conditions=40, rank=8, links=links, onsets=4)
    model = mm.TemporalNMF(by=None, cluster_resamples=2).fit(cohort)
    names = {f"C{against_truth(model, truth, 'all')[1][planted]}": name for planted, name in enumerate("ABC", 1)}
    edges = mm.FunctionalCTBN(stability_draws=0).fit(model.as_conditions(cohort)).edges_
    return pd.Series(edges["hazard_ratio"].to_numpy(), edges["parent"].map(names) + edges["child"].map(names))


@pytest.mark.parametrize(("people", "seed"), [(20_000, 1), (20_000, 2), (100_000, 0)])
def test_a_chain_keeps_its_two_links_and_drops_the_shortcut(people, seed):
    ratios = ratios_along_a_chain(people, seed, ((0, 1), (1, 2)))
    assert min(ratios["AB"], ratios["BC"]) > 1.5
    assert "AC" not in ratios


def test_a_real_link_beside_a_chain_is_kept():
    assert ratios_along_a_chain(20_000, 0, ((0, 1), (1, 2), (0, 2)))["AC"] > 1.5
