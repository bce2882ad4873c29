"""C_L, A_L and the paper's searches."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

import multimorbid as mm
from multimorbid.clusters import PairList
from multimorbid.clusters.validation.published_pairs import against_permutations, tops_for_clusters, tops_for_links
from multimorbid.clusters.validation.search import cophenetic_correlation
from tests.clusters.cohorts import fitted, small

# The orders are a b c, then d e a, then f g with nothing else.
WEIGHTS = np.array([[5, 3, 2, 0, 0, 0, 0, 0], [2, 0, 0, 5, 3, 0, 0, 0], [0, 0, 0, 0, 0, 6, 4, 0]]) / 10
NAMES = list("abcdefgh")


def test_c_on_paper():
    pairs = PairList("x", ["ab", "ba", "ac", "ad", "ch", "fg", "bb", "az"]).among(NAMES)
    # L = 1: ab, ac, ad and fg are in play. L = 2: ab and fg are found. L = 3: so are ac and ad, and ch is in play.
    assert tops_for_clusters(WEIGHTS).scores(pairs, [1, 2, 3, 8, 99_999]).tolist() == [0, 2 / 4, 4 / 5, 4 / 5, 4 / 5]


def test_a_on_paper():
    pairs, link = PairList("x", ["ad", "db", "be", "cd", "fg", "af"], directed=True).among(NAMES), np.array([[0, 1]])
    # The third cluster has no link, so fg is never in play. At L = 1, neither is be.
    assert tops_for_links(WEIGHTS, link, directed=True).scores(pairs, [1, 2, 3]).tolist() == [1 / 4, 2 / 5, 3 / 5]
    assert tops_for_links(WEIGHTS, link, directed=False).scores(pairs, [2]).tolist() == [3 / 5]
    assert tops_for_links(WEIGHTS, link[:0], directed=True).scores(pairs, [2]).tolist() == [0]


@given(st.integers(0, 1000), st.integers(1, 12))
def test_scores_follow_their_definitions(seed, top):
    random = np.random.default_rng(seed)
    weights, pairs, links = random.random((4, 12)), random.integers(0, 12, (30, 2)), random.integers(0, 4, (3, 2))
    tops = [set(np.argsort(-row)[:top]) for row in weights]
    for found, edges in (
        (tops_for_clusters(weights), [(k, k) for k in range(4)]),
        (tops_for_links(weights, links, True), links),
    ):
        a = sum(any(i in tops[m] and j in tops[n] for m, n in edges) for i, j in pairs)
        b = sum(any({i, j} & (tops[m] | tops[n]) for m, n in edges) for i, j in pairs)
        assert found.scores(pairs, [top])[0] == a / max(b, 1)


@pytest.mark.parametrize("links", [np.arange(12).repeat(2).reshape(-1, 2), np.arange(12).reshape(-1, 2)])
def test_p_values_are_uniform_on_shuffled_labels(links):
    random = np.random.default_rng(0)
    smallest = tops_for_links(random.random((12, 60)), links, directed=True)
    pairs = np.array(list(combinations(range(60), 2)))[random.choice(1770, 400, replace=False)]
    shuffles = (random.permutation(60)[pairs] for _ in range(100))
    found = [against_permutations(smallest, each, [8], seed)["p_value"][0] for seed, each in enumerate(shuffles)]
    assert kstest(found, "uniform").pvalue > 0.05


def planted_lists(truth):
    tops = {cluster: row.nlargest(4).index for cluster, row in truth.weights.iterrows()}
    together = [pair for top in tops.values() for pair in combinations(top, 2)]
    ordered = [pair for source, target in truth.links.to_numpy() for pair in product(tops[source], tops[target])]
    return [PairList("together", together), PairList("ordered", ordered, directed=True)]


def test_planted_pairs_beat_both_nulls():
    cohort, truth = small()
    scores = fitted().pair_scores(cohort, planted_lists(truth)).query("top == 4").set_index(["list", "score"])
    for row in scores.loc[[("together", "C"), ("ordered", "A")]].itertuples():
        assert row.p_value < 0.01
        assert row.value > 2 * max(row.null_mean, row.shuffled_mean)


def test_cophenetic_correlation():
    agreeing = np.array([[0, 0, 1, 1, 2], [2, 2, 0, 0, 1]])
    assert cophenetic_correlation(agreeing) == pytest.approx(1)
    assert cophenetic_correlation(np.random.default_rng(0).integers(0, 3, (20, 30))) < 0.7


@pytest.mark.parametrize("objective", ["pairs", "matrix"])
def test_the_searches_choose_their_best_rows(objective):
    cohort, truth = small()
    grid = {"search_ranks": (3, 5, 9), "search_sigmas": (1, 3), "search_cuts": (0.5, 0.75), "top": (3, 4)}
    model = mm.TemporalNMF(by=None, objective=objective, cluster_resamples=4, **grid)
    tried = model.fit(cohort, pairs=planted_lists(truth)).rank_search_
    (chosen,), (stratum,) = tried.query("chosen").itertuples(), model.strata_
    assert len(tried) == 6
    assert chosen.sigma == stratum.sigma == tried["sigma"][tried["pair_score"].idxmax()]
    assert chosen.cophenetic == tried.query("sigma == @chosen.sigma")["cophenetic"].max()
    assert chosen.rank == stratum.rank
    assert tried.query("rank == 5")["cophenetic"].min() > tried.query("rank == 9")["cophenetic"].max()
    assert stratum.cut == model.cut_search_.groupby("cut")["value"].mean().idxmax()


def test_sigma_is_searched_at_the_automatic_rank():
    cohort, truth = small()
    model = mm.TemporalNMF(by=None, cluster_resamples=0, search_sigmas=(1, 3)).fit(cohort, pairs=planted_lists(truth))
    assert model.rank_search_.query("chosen")["rank"].tolist() == [5]
    assert model.rank_search_["pair_score"].count() == 2
