"""The statistics of shared liability, on counts drawn from their own model."""

import numpy as np
import pytest
from scipy import special, stats

import multimorbid as mm
from multimorbid.progression.liabilities import low_rank
from multimorbid.progression.liabilities._links import weigh_pairs
from multimorbid.progression.liabilities.associations import Associations
from multimorbid.progression.liabilities.decomposition import decompose
from multimorbid.progression.liabilities.rotation import readable_rotation

COUNT = 30


def planted_loadings(random, count=COUNT):
    habits = 0.6 * (np.arange(count)[:, None] % 5 == np.arange(2))
    return np.column_stack([random.uniform(0.25, 0.55, count), habits])


def planted_links(random, count=COUNT):
    """Each condition has a parent, and death has four. The first is a hub, and two conditions lead to each other."""
    linked = np.zeros((count + 1, count), bool)
    linked[np.arange(count), (np.arange(count) + random.integers(1, count // 2, count)) % count] = True
    linked[random.choice(np.arange(1, count), 12, replace=False), 0] = linked[-1, :4] = True
    linked[3, 8] = linked[8, 3] = True
    return linked * random.uniform(0.5, 1, linked.shape)


def drawn(random, loadings, links, events=300.0, early=None):
    """With `early`, a tenth of the time is a first span, whose log ratios are higher by that much."""
    count = len(loadings)
    expected = events * random.lognormal(0, 0.5, links.shape)
    log_ratios = np.vstack([loadings, loadings.mean(axis=0)]) @ loadings.T + links
    if early is None:
        observed, expected = random.poisson(expected * np.exp(log_ratios))[None], expected[None]
    else:
        expected = np.multiply.outer([0.1, 0.9], expected)
        observed = random.poisson(expected * np.exp([log_ratios + early, log_ratios])).cumsum(axis=0)
        expected = expected.cumsum(axis=0)
    expected[:, np.arange(count), np.arange(count)] = np.nan
    return Associations(observed.astype(float), expected, np.zeros(links.shape))


@pytest.mark.parametrize("events", [60, 30_000])
def test_links_are_told_from_liabilities_and_their_intervals_cover(events):
    covered, false = [], []
    for seed in range(4):
        random = np.random.default_rng(seed)
        loadings, links = planted_loadings(random), planted_links(random)
        found = decompose(drawn(random, loadings, links, events))
        assert found.loadings.shape[1] == 3
        assert found.specific[links > 0].mean() > 0.9
        false.append((links == 0)[found.specific].mean())
        errors = (found.net - links)[links > 0]
        assert abs(errors.mean()) < 0.04
        covered.append((np.abs(found.net - links) < 1.96 * found.error)[np.isfinite(found.net)].mean())
        assert np.abs(found.loadings[:, :, None] - loadings[:, None]).mean(axis=0).min(axis=0).max() < 0.08
    assert np.mean(false) <= 0.05
    assert 0.93 < np.mean(covered) < 0.98


@pytest.mark.parametrize("seed", range(3))
def test_neither_a_hub_nor_a_mutual_pair_is_a_liability(seed):
    random = np.random.default_rng(seed)
    links = planted_links(random)
    associations = drawn(random, np.zeros((COUNT, 0)), links)
    found = decompose(associations)
    assert found.loadings.shape == (COUNT, 0)
    assert found.specific[links > 0].all()
    assert (links > 0)[found.specific].mean() > 0.93
    np.testing.assert_allclose(found.net, associations.log_ratios[0], atol=0.01)


def test_a_negligible_ratio_is_not_specific_however_large_the_cohort():
    random = np.random.default_rng(0)
    links = planted_links(random) * 0.09
    associations = drawn(random, planted_loadings(random), links, 1e6)
    assert not decompose(associations).specific.any()
    assert decompose(associations, negligible=1).specific[links > 0].mean() > 0.9


def test_few_events_make_no_links():
    random = np.random.default_rng(0)
    found = decompose(drawn(random, planted_loadings(random, 80), np.zeros((81, 80)), events=2))
    assert not found.specific.any()
    assert np.mean(found.loadings[:, 0]) == pytest.approx(0.45, abs=0.08)


def test_a_fading_link_is_found_in_its_span_and_a_general_rush_is_not():
    random = np.random.default_rng(0)
    loadings, links = planted_loadings(random), planted_links(random)
    fading = np.where(np.arange(COUNT) % 2, links, 0)
    rush = 0.3 + 0.5 * np.vstack([loadings, loadings.mean(axis=0)]) @ loadings.T
    found = decompose(drawn(random, loadings, links - fading, 400, early=fading + rush))
    assert found.specific[links > 0].mean() > 0.9
    assert found.specific[links == 0].sum() <= 1
    assert (found.span[links > fading] == 1).all()
    early = found.specific & (found.span == 0) & (fading > 0)
    assert early.sum() > 5
    assert np.mean((found.net - fading)[early]) == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize(("count", "most"), [(2, 0), (4, 0), (5, 1), (10, 2)])
def test_few_conditions_identify_few_liabilities(count, most):
    random = np.random.default_rng(0)
    loadings = np.column_stack([np.full(count, 0.7), random.normal(0, [0.4, 0.1], (count, 2))])
    assert decompose(drawn(random, loadings, np.zeros((count + 1, count)), 1e4)).loadings.shape[1] == most


def test_nothing_known_gives_nothing():
    found = decompose(Associations(*np.full((2, 1, 4, 3), np.nan), np.zeros((4, 3))))
    assert found.loadings.shape == (3, 0)
    assert not found.specific.any()


@pytest.mark.parametrize("columns", [slice(None), slice(1, None)])
def test_rotation_finds_the_planted_liabilities_again(columns):
    loadings = planted_loadings(np.random.default_rng(0))[:, columns]
    mixed = loadings @ stats.ortho_group.rvs(loadings.shape[1], random_state=0)
    turned = mixed @ readable_rotation(mixed)
    np.testing.assert_allclose(turned @ turned.T, loadings @ loadings.T, atol=1e-12)
    assert np.abs(turned[:, :, None] - loadings[:, None]).max(axis=0).min(axis=0).max() < 0.08


@pytest.mark.kernels
def test_pairs_are_weighed_by_their_densities():
    random, misfit, links = np.random.default_rng(0), 0.01, 0.07
    log_ratio, fitted = random.normal(0.3, 0.7, (2, 500))
    variance, doubt, weight = random.lognormal([[-4], [-5], [2]], 1.5, (3, 500))
    found = np.array([fitted, fitted**2 + doubt, np.zeros(500)])
    sums = weigh_pairs(misfit, links, log_ratio, np.append(np.inf, variance[1:]), weight, *found)

    def as_link(net, variance):
        return np.log(links) + stats.t.logpdf(net, 3, 0.4, np.sqrt(0.25 + variance))

    def as_ordinary(net, variance):
        return np.log(1 - links) + stats.norm.logpdf(net, 0, np.sqrt(variance + misfit))

    residual, from_others = log_ratio - fitted, np.maximum(1 - weight * doubt, 0.05)
    net, spread = residual / from_others, variance + doubt / from_others
    ordinary = special.expit(as_ordinary(net, spread) - as_link(net, spread))
    evidence = ordinary * (as_ordinary(residual, variance) - doubt / (variance + misfit) / 2) + special.entr(ordinary)
    evidence += (1 - ordinary) * as_link(residual, variance + doubt) + special.entr(1 - ordinary)
    trust = ordinary / (spread + misfit) ** 2
    assert found[:, 0] == pytest.approx([fitted[0], doubt[0], 0])
    assert found[:, 1:] == pytest.approx(np.array([log_ratio - net, doubt / from_others, ordinary])[:, 1:])
    assert sums == pytest.approx(
        [each[1:].sum() for each in (evidence, 1 - ordinary, trust * (net**2 - spread), trust)]
    )


@pytest.mark.parametrize("events", [100, 2_000])
def test_classes_of_one_size_are_liabilities_and_not_links(monkeypatch, events):
    random = np.random.default_rng(0)
    loadings, links = 0.7 * (np.arange(60)[:, None] % 6 == np.arange(6)), planted_links(random, 60)
    associations = drawn(random, loadings, links, events)
    whole = decompose(associations)
    assert whole.loadings.shape == (60, 6)
    assert whole.specific[links > 0].mean() > 0.85
    assert (links[whole.specific] > 0).mean() > 0.95

    monkeypatch.setattr(low_rank, "_ROWS_A_TASK", 16)
    in_tasks = decompose(associations).net
    assert in_tasks == pytest.approx(whole.net, abs=1e-6, nan_ok=True)
    with mm.using(threads=1):
        assert np.array_equal(decompose(associations).net, in_tasks, equal_nan=True)
