"""Each kernel against its literal twin."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from multimorbid.clusters import condition_pairs
from multimorbid.clusters.factorise import pair_fit
from multimorbid.clusters.factorise.matrix_fit import weight_numerators
from multimorbid.clusters.factorise.pair_table import PairCounts
from multimorbid.clusters.links.patel import kappa
from multimorbid.clusters.onsets import onsets_of, shuffled_within_age
from multimorbid.clusters.time_courses.solve import UPDATES, basis_of, solve
from multimorbid.cohort import owners
from tests.clusters import literal
from tests.clusters.cohorts import awkward, small
from tests.clusters.episodes import model_with

pytestmark = pytest.mark.kernels

CONDITIONS = list("abcdefgh")


@cache
def case(seed):
    cohort = awkward(seed)
    return cohort, literal.people_of(cohort), onsets_of(cohort, None, None, CONDITIONS)[0].load()


def random_weights(seed, rank, density):
    random = np.random.default_rng(seed)
    weights = random.uniform(0.2, 1, (rank, 8)) * (random.random((rank, 8)) < density)
    weights[np.arange(8) % rank, np.arange(8)] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def dense_courses(onsets, basis, updates):
    A = np.zeros((onsets.people, basis.rank, literal.AGES + 200))
    for courses in solve(onsets, basis, updates):
        for row, person in enumerate(owners(courses.offsets) + courses.first):
            span = slice(*courses.spans[row])
            A[person, courses.cluster[row], span] = courses.values[row, span]
    return A[:, :, basis.radius : basis.radius + literal.AGES].transpose(0, 2, 1).reshape(-1, basis.rank)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2),
    rank=st.integers(1, 8),
    density=st.sampled_from([0, 0.3, 1]),
    sigma=st.sampled_from([0.1, 1, 3, 7.5, 15]),
    updates=st.integers(1, 12),
)
def test_time_courses_follow_the_paper_update_for_update(seed, rank, density, sigma, updates):
    _, people, onsets = case(seed)
    D, rarity = literal.disease_matrix(people, 8, sigma)
    B = random_weights(seed, rank, density)
    found = dense_courses(onsets, basis_of(B, B > 0, rarity, sigma), updates)
    assert_allclose(found, literal.time_courses(D, B, updates), rtol=2e-4, atol=1e-8)


@pytest.mark.parametrize(("updates", "density"), [(1, 1), (3, 0.3), (UPDATES, 1)])
def test_weights_follow_the_paper_update_for_update(updates, density):
    _, people, onsets = case(0)
    D, rarity = literal.disease_matrix(people, 8, 3)
    ours = theirs = random_weights(1, 3, density)
    for _ in range(6):
        theirs = literal.updated_weights(D, literal.time_courses(D, theirs, updates), theirs)
        ours = ours * weight_numerators(onsets, basis_of(ours, ours > 0, rarity, 3), updates)
        ours, theirs = (each / each.sum(axis=1, keepdims=True) for each in (ours, theirs))
        assert_allclose(ours, theirs, rtol=1e-3, atol=1e-7)


def test_skipped_weights_still_get_their_gradient():
    _, people, onsets = case(0)
    D, rarity = literal.disease_matrix(people, 8, 3)
    B = random_weights(1, 3, 0.2)
    A = literal.time_courses(D, B, UPDATES)
    assert_allclose(
        weight_numerators(onsets, basis_of(B, B > 0, rarity, 3)), A.T @ literal.quotient(D, A, B), rtol=1e-3
    )


@pytest.mark.parametrize(("seed", "sigma"), [(0, 3), (1, 0.5), (2, 10)])
def test_pair_table_and_background(seed, sigma):
    cohort, people, _ = case(seed)
    table = PairCounts.count(onsets_of(cohort, None, None, CONDITIONS), 8, sigma).table()
    assert_allclose(table, literal.pair_table(people, 8, sigma), rtol=1e-5, atol=1e-9)


def test_pair_table_is_the_gram_matrix_of_d_before_its_weights():
    cohort, _ = small(300)
    conditions = cohort.conditions["condition"].tolist()
    people = literal.people_of(cohort)
    D, rarity = literal.disease_matrix(people, len(conditions), 3)
    gram = (D / rarity).T @ (D / rarity) * (1 - np.eye(len(conditions))) * 2 * 3 * np.sqrt(np.pi)
    found = PairCounts.count(onsets_of(cohort, None, None, conditions), len(conditions), 3).table().found
    assert_allclose(found, gram, rtol=2e-3, atol=5e-3)


def test_a_sweep_of_the_pair_fit():
    table, background = literal.pair_table(case(0)[1], 8, 3)
    start = 3 * random_weights(2, 3, 0.5)
    found = start.astype(np.float32)
    scratch = tuple(np.empty(length, np.float32) for length in (8, 8, 3))
    pair_fit._descend(table.astype(np.float32), background.astype(np.float32), found, 0.5, 0.0, 1, scratch)
    assert_allclose(found, literal.pair_sweep(table, background, start, 0.5, pair_fit._DIAGONAL), atol=1e-4)


@pytest.mark.parametrize("size", [8, 12, 15, 24, 30, 60])
def test_the_pair_fit_does_not_depend_on_where_its_arrays_lie(size):
    """At each vector width, some size puts neighbouring arrays within one vector loop's stride of each other."""
    random = np.random.default_rng(size)
    table, background = (each + each.T for each in random.random((2, size, size), np.float32))
    start, results = random.random((3, size), np.float32), set()
    for gap in (0, 1, 5, 1_000):
        fitted, ratio = (row[:size] for row in np.empty((2, size + gap), np.float32))
        factors = start.copy()
        gamma = pair_fit._descend(table, background, factors, 0.5, 0.0, 20, (fitted, ratio, np.empty(3, np.float32)))
        results.add((gamma, factors.tobytes()))
    assert len(results) == 1


def test_the_pair_fit_ends_at_a_stationary_point():
    cohort, _ = small()
    conditions = cohort.conditions["condition"].tolist()
    table = PairCounts.count(onsets_of(cohort, None, None, conditions), len(conditions), 3).table()
    fit = pair_fit.fit_pairs(table, pair_fit.ward_start(pair_fit.leading_vectors(table, 5), 5), 5)
    slack = (1 - table.found / (fit.predicted(table.background) + 1e-12)) * (1 - np.eye(len(conditions)))
    gradient = (fit.factors @ slack + pair_fit._DIAGONAL * fit.factors) / fit.factors.sum(axis=1, keepdims=True)
    assert gradient.min() > -0.01
    assert np.abs(gradient[fit.factors > 0]).max() < 0.01
    assert abs((slack * table.background).sum() / table.background.sum()) < 0.01


@pytest.mark.parametrize("classic", [True, False])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_links_scores_and_profiles(seed, classic):
    cohort, people, _ = case(seed)
    D, rarity = literal.disease_matrix(people, 8, 3)
    B = random_weights(seed, 4, 0.25)
    A = literal.time_courses(D, B, UPDATES).reshape(len(people), literal.AGES, 4)
    floors = 0.5 * (1 / (3 * np.sqrt(2 * np.pi))) / (B / rarity).sum(axis=1)
    observed = np.array([[classic or age in person.years for age in range(literal.AGES)] for person in people])
    active = np.maximum(0.75 * A.max(axis=1, keepdims=True), floors) <= A
    peaks = np.where(active.any(axis=1), A.argmax(axis=1), np.nan)
    sexes = np.array([person.sex for person in people])

    model = model_with(B, rarity, CONDITIONS, classic_links=classic)
    links, prevalence, _ = model.describe(cohort)
    assert_allclose(model.transform(cohort), A.sum(axis=1), rtol=1e-4, atol=1e-7)
    assert prevalence["people"].tolist() == active.any(axis=1).sum(axis=0).tolist()
    assert len(links) == 6
    for link in links.itertuples():
        v, w = (active[:, :, cluster - 1] & observed for cluster in (link.source, link.target))
        strength, ascendancy = literal.patel(v[observed], w[observed])
        if not classic:
            cells = [(sexes == sex, age) for sex in set(sexes) for age in range(literal.AGES)]
            expected = sum(v[cell].sum() * w[cell].sum() / max(observed[cell].sum(), 1) for cell in cells)
            counts = np.array([(v & w).sum() + 1, v.sum() + 2, w.sum() + 2, expected + 1])
            strength = kappa(*counts / (observed.sum() + 4))
        gaps = peaks[:, link.target - 1] - peaks[:, link.source - 1]
        before, after = ((gaps > 0) & (gaps <= 5)).sum(), ((gaps < 0) & (gaps >= -5)).sum()
        assert_allclose([link.kappa, link.tau], [strength, ascendancy], atol=1e-4)
        assert link.people == before + after
        assert (link.before, link.after, link.together) == (before, after, (v & w).any(axis=1).sum())
        assert (link.source_people, link.total) == (active[:, :, link.source - 1].any(axis=1).sum(), len(people))
        assert link.tau >= 0 if classic else before >= after
        assert link.lead == pytest.approx(before / (before + after), abs=1e-4) if link.people else np.isnan(link.lead)


def test_kappa_reaches_both_ends():
    assert_allclose(kappa(np.array([0.0, 0.06, 0.2]), np.array(0.2), np.array(0.3), np.array(0.06)), [-1, 0, 1])


def test_pairs_of_conditions():
    cohort = awkward(3, people=400)
    people = literal.people_of(cohort)
    cells = {}
    for person in people:
        cells.setdefault((person.sex, min(person.years) // 10, max(person.years) // 10), []).append(person.ever)
    table = condition_pairs(cohort)
    assert {frozenset(pair) for pair in table[["first", "second"]].to_numpy()} == set(
        map(frozenset, combinations(CONDITIONS, 2))
    )
    for row in table.itertuples():
        a, b = CONDITIONS.index(row.first), CONDITIONS.index(row.second)
        expected = sum(sum(a in x for x in cell) * sum(b in x for x in cell) / len(cell) for cell in cells.values())
        order = [np.sign(p.onsets[b] - p.onsets[a]) for p in people if {a, b} <= set(p.onsets)]
        assert row.people == sum({a, b} <= person.ever for person in people)
        assert row.relative_risk == pytest.approx(row.people / expected, abs=1e-4)
        moves = [
            (a in x and b in x) - row.relative_risk * ((a in x) * q + (b in x) * p - p * q)
            for cell in cells.values()
            for p, q in [np.mean([(a in x, b in x) for x in cell], axis=0)]
            for x in cell
        ]
        assert np.log(row.high / row.low) == pytest.approx(2 * 1.96 * np.linalg.norm(moves) / row.people, rel=1e-3)
        assert row.lead_people == np.count_nonzero(order)
        assert row.lead == pytest.approx(order.count(1) / np.count_nonzero(order), abs=1e-4)


@given(st.integers(0, 1000))
def test_a_shuffle_keeps_the_conditions_of_each_age_and_sex(seed):
    onsets = case(0)[2]
    mixed = shuffled_within_age(onsets, seed)
    before, after = (sorted(zip(o.sex[owners(o.offsets)], o.age, o.column, strict=True)) for o in (onsets, mixed))
    assert before == after
    assert (onsets.column != mixed.column).any()
