import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, roc_auc_score

from multimorbid.evaluation.measures import (
    Sample,
    auc_by_group,
    calibration_bins,
    calibration_slope,
    flagged,
    rising,
    spread,
    summed_by_person,
    totals_of,
)

pytestmark = pytest.mark.kernels


def sample_of(seed, size=60, digits=1):
    rng = np.random.default_rng(seed)
    risk = rng.uniform(0.06, 0.94, size).round(digits)
    case, weight = rng.random(size) < expit(0.7 * logit(risk)), rng.uniform(1, 3, size) * (rng.random(size) < 0.9)
    return Sample(risk, case, weight, np.sort(rng.integers(0, size // 3, size)), np.argsort(risk))


def literal_auc(risk, case, weight, *_):
    pairs = np.outer(weight[case], weight[~case])
    return (pairs * (np.sign(np.subtract.outer(risk[case], risk[~case])) + 1) / 2).sum() / pairs.sum()


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_auc_counts_pairs_within_groups(seed, groups):
    sample, group = sample_of(seed), np.random.default_rng(seed).integers(0, groups, 60)
    for place, auc in enumerate(auc_by_group(sample, group, groups)[0]):
        some = Sample(*(values[((group == place) | (place == groups)) & (sample.weight > 0)] for values in sample))
        assert auc == pytest.approx(literal_auc(*some)) if len(set(some.case)) == 2 else np.isnan(auc)


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_influence_is_added_within_people_who_count_once(seed, groups):
    sample, rng = sample_of(seed), np.random.default_rng(seed)
    group, influence = rng.integers(0, groups, 60), rng.normal(size=60)
    for place, (variance, controls, cases) in enumerate(zip(*spread(sample, influence, group, groups), strict=True)):
        rows = (group == place) & (sample.weight > 0)
        assert variance == pytest.approx(sum(influence[rows & (sample.person == one)].sum() ** 2 for one in range(20)))
        assert [controls, cases] == [len(set(sample.person[rows & (sample.case == case)])) for case in (False, True)]


@given(st.lists(st.floats(0, 1, width=32) | st.just(-0.0), min_size=1))
def test_risks_sort_by_their_bits(risks):
    risk = np.array(risks, np.float32)
    assert rising(risk).tolist() == np.argsort(risk, kind="stable").tolist()


def test_measures_match_other_libraries():
    sample = sample_of(0, 2000, 3)
    auc = auc_by_group(sample, np.zeros(2000, int), 1)[0][0]
    assert auc == pytest.approx(roc_auc_score(sample.case, sample.risk, sample_weight=sample.weight))
    brier = brier_score_loss(sample.case, sample.risk, sample_weight=sample.weight)
    assert totals_of(sample).brier == pytest.approx(brier)
    risk, case, weight = (values[sample.weight > 0] for values in sample[:3])
    fit = sm.GLM(case, sm.add_constant(logit(risk)), sm.families.Binomial(), var_weights=weight).fit(cov_type="HC0")
    slope, influence, _ = calibration_slope(sample)
    assert slope == pytest.approx(fit.params[1], abs=1e-6)
    assert np.linalg.norm(influence) == pytest.approx(fit.bse[1], rel=1e-3)


@pytest.mark.parametrize("row", [3, 20, 41])
def test_influence_is_the_derivative_by_log_weight(row):
    sample, everyone = sample_of(1), np.zeros(60, int)
    nudged = sample._replace(weight=sample.weight * (1 + 1e-6 * (np.arange(60) == row)))
    (auc, _), _, influence = auc_by_group(sample, everyone, 1)
    assert influence[:, row] == pytest.approx([(literal_auc(*nudged) - auc) / 1e-6] * 2, abs=1e-6)
    person = sample.person[row]
    before = totals_of(sample)
    after = totals_of(sample._replace(weight=sample.weight * (1 + 1e-6 * (sample.person == person))))
    assert before.brier_influence[person] == pytest.approx((after.brier - before.brier) / 1e-6, abs=1e-6)


@given(st.integers(0, 10_000))
def test_totals_are_plain_sums_and_count_people_once(seed):
    risk, case, weight, person, _ = sample = sample_of(seed)
    people = [len(set(person[(weight > 0) & (case == outcome)])) for outcome in (False, True)]
    assert totals_of(sample)[:5] == pytest.approx((weight.sum(), weight @ risk, (weight * case) @ risk, *people))
    assert summed_by_person(sample, risk) == pytest.approx(np.bincount(person, risk))


def test_one_risk_for_everyone_has_no_slope_and_one_bin():
    sample = sample_of(0, 500)._replace(risk=np.full(500, 0.3))
    assert np.isnan(calibration_slope(sample)[0])
    assert not calibration_bins(sample)[0].any()


@given(st.integers(0, 10_000), st.integers(0, 3))
def test_bins_are_never_empty_and_keep_ties_together(seed, digits):
    sample = sample_of(seed, 800, digits)
    rows = sample.order[sample.weight[sample.order] > 0]
    every, sums = calibration_bins(sample)
    bins, weight = every[rows], sample.weight[rows]
    parts = weight, weight * sample.risk[rows], weight * sample.case[rows], weight > 0
    assert sums == pytest.approx(np.array([np.bincount(bins, part) for part in parts]))
    if digits == 3:
        assert sums[1] == pytest.approx(sums[1].mean(), rel=0.25)
    assert np.bincount(bins).all()
    assert not np.diff(bins)[np.diff(sample.risk[rows]) == 0].any()


@given(st.integers(0, 10_000))
def test_those_flagged_are_those_at_or_above_each_threshold(seed):
    sample, thresholds = sample_of(seed), np.array([0.2, 0.5, 0.55, 0.99])
    weights, people = flagged(sample, thresholds)
    for outcome in (0, 1):
        rows = [(sample.risk >= each) & (sample.case == outcome) & (sample.weight > 0) for each in (0, *thresholds)]
        assert weights[outcome] == pytest.approx([sample.weight[some].sum() for some in rows])
        assert people[outcome].tolist() == [len(set(sample.person[some])) for some in rows]


def test_predictions_that_separate_the_outcomes_have_no_slope():
    sample = sample_of(0, 500, 3)
    assert np.isnan(calibration_slope(sample._replace(case=sample.risk > 0.5))[0])
