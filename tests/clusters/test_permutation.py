"""The null for links: its kernels against their twins, and its tests on data whose observation would mislead them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import kstest

import multimorbid as mm
from multimorbid.clusters import condition_pairs
from multimorbid.clusters.links.lead import order_columns
from multimorbid.clusters.links.permutation import RUN, OrderCounts, count_order, count_overlap, matching_order
from multimorbid.cohort import offsets_of
from multimorbid.simulation import simulate_realistic
from tests.clusters import literal
from tests.clusters.cohorts import simulated
from tests.clusters.episodes import one_cluster_each, registry


def people_at_random(random, people):
    return random.integers(0, 3, people), np.sort(random.uniform(0, 113, (people, 2)), axis=1)


@given(st.integers(0, 1000), st.integers(0, 40), st.sampled_from([1, 5, np.inf]))
def test_counts_of_order(seed, people, window):
    random = np.random.default_rng(seed)
    sex, span = people_at_random(random, people)
    ages = np.where(random.random((people, 5)) < 0.6, random.integers(45, 70, (people, 5)), np.nan)
    person, thing = np.nonzero(~np.isnan(ages))
    found = count_order(sex, span, (offsets_of(person, people), thing, ages[person, thing]), 5, window)
    assert_array_equal(found, literal.order_counts(matching_order(sex, span), sex, span, ages, window))


def as_bits(years):
    padded = np.zeros((len(years), 128), bool)
    padded[:, : literal.AGES] = years
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


@given(st.integers(0, 1000), st.integers(1, 40))
def test_counts_of_overlap(seed, people):
    random = np.random.default_rng(seed)
    sex, span = people_at_random(random, people)
    observed = random.random((people, literal.AGES)) < 0.8
    active = (random.random((people, 4, literal.AGES)) < 0.3) & (random.random((people, 4, 1)) < 0.6)
    person, cluster = np.nonzero(active.any(axis=2))
    activity = offsets_of(person, people).astype(np.int64), cluster.copy(), as_bits(active[person, cluster])
    found = count_overlap(sex, span, as_bits(observed), activity, 4)
    wanted = literal.overlap_counts(matching_order(sex, span), sex, observed, active, RUN)
    assert_allclose(found * (1 - np.eye(4)), wanted * (1 - np.eye(4)))


def test_matches_were_observed_over_nearly_the_same_ages():
    sex, span = people_at_random(np.random.default_rng(0), 10_000)
    order = matching_order(sex, span)
    assert np.count_nonzero(np.diff(sex[order])) == 2
    assert (np.abs(np.diff(span[order], axis=0)).mean(axis=0) < [2.5, 0.5]).all()


def test_a_pair_that_seldom_meets_by_chance_borrows_from_the_others_and_one_that_often_does_speaks_for_itself():
    earliness = np.linspace(-1, 1, 12)
    chance = expit(earliness[:, None] - earliness)
    permuted = np.random.default_rng(0).poisson(20_000 * chance)
    permuted[[11, 0], [0, 11]] = 0, 1
    permuted[[5, 6], [6, 5]] = 14_000, 6_000
    own = np.full((12, 12), 5_000)
    found = order_columns(OrderCounts(own, 4 * own, permuted), np.array([11, 5]), np.array([0, 6]))
    assert_allclose(found["lead_expected"], [chance[11, 0], 0.7], atol=0.01)
    assert 100 < found["null_people"][0] < 1_000


@pytest.fixture(scope="module")
def unrelated():
    cohort = registry(80_000, seed=1)
    return cohort, one_cluster_each(cohort, negligible_link=1).links(cohort)


def test_the_null_holds_the_overlap_and_order_that_observation_alone_makes(unrelated):
    cohort, links = unrelated
    assert links["in_network"].sum() <= 1
    assert not links["directed"].any()
    assert not one_cluster_each(cohort).links(cohort)["in_network"].any()
    assert not (condition_pairs(cohort, negligible_link=1)["direction_q_value"] < 0.05).any()
    by_ends = links.assign(low=links[["source", "target"]].min(axis=1), high=links[["source", "target"]].max(axis=1))
    by_ends = by_ends.set_index(["low", "high"])
    both_early = by_ends.loc[3, 4]
    assert both_early["kappa_low"] > 0.03
    assert both_early["kappa_low"] < both_early["kappa_expected"] < both_early["kappa_high"]
    assert by_ends.loc[1, "lead"].mean() > 0.7
    assert links["kappa"].mean() == pytest.approx(links["kappa_expected"].mean(), abs=0.002)


def test_both_tests_are_calibrated(unrelated):
    _, links = unrelated
    assert kstest(links["kappa_p_value"], "uniform").pvalue > 0.01
    variance = links.eval("lead_expected * (1 - lead_expected) * (1 / people + 1 / null_people)")
    assert 0.8 < np.sqrt(((links["lead"] - links["lead_expected"]) ** 2 / variance).mean()) < 1.2


@pytest.mark.parametrize("seed", [0, 1])
def test_links_planted_in_a_registry_are_found(seed):
    planted = [(4, 12), (14, 5), (6, 7), (13, 0)]
    cohort = registry(25_000, seed, links=planted)
    network = one_cluster_each(cohort).links(cohort).query("in_network")
    assert sorted(zip(network["source"] - 1, network["target"] - 1, strict=True)) == sorted(planted)
    assert network["directed"].all()
    ordered = condition_pairs(cohort).query("direction_q_value < 0.05")
    ordered = {(int(first[-2:]), int(second[-2:])) for first, second in ordered[["first", "second"]].to_numpy()}
    assert ordered <= set(planted)
    assert len(ordered) >= 3


def test_a_negligible_link_is_left_out_unless_asked_for():
    """People who visit more have everything recorded a little sooner, which ties all conditions together slightly."""
    made = simulate_realistic(150_000, conditions=12, visit_rows=False, parents=0, frailty=0, habits=0)
    cohort = mm.Cohort.from_records(mm.read(made.events, people=made.people))
    assert not one_cluster_each(cohort).links(cohort)["in_network"].any()
    assert one_cluster_each(cohort, negligible_link=1).links(cohort)["kappa_p_value"].median() < 0.35


def test_unlinked_episodes_need_no_negligible_ratio():
    cohort, _ = simulated(100_000, rank=12, links=0, overlap=0)
    model = mm.TemporalNMF(rank=12, by=None, cluster_resamples=0, negligible_link=1).fit(cohort)
    assert not model.links(cohort)[["in_network", "directed"]].any(axis=None)
