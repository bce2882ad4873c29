import numpy as np
import pytest

from multimorbid.progression import shrinkage
from multimorbid.progression.shrinkage import Evidence, from_the_others, spread_of


def evidence_of(truth, errors, rng):
    estimates, precision = truth + errors * rng.normal(size=truth.shape), errors**-2
    return Evidence(precision[..., None] * np.eye(truth.shape[-1]), precision * estimates)


def test_the_spread_is_recovered_and_none_is_found_in_noise():
    rng, covariance = np.random.default_rng(0), np.array([[1.0, 0.4], [0.4, 0.25]])
    errors, truth = rng.uniform(0.1, 0.6, (3000, 2)), rng.multivariate_normal([1, -1], covariance, 3000)
    assert spread_of(evidence_of(truth, errors, rng), around_zero=False) == pytest.approx(covariance, abs=0.06)
    assert spread_of(evidence_of(0 * truth, errors, rng), around_zero=True) == pytest.approx(0 * covariance, abs=0.01)


def test_each_prior_is_the_normal_conditional_on_the_others(monkeypatch):
    monkeypatch.setattr(shrinkage, "_FAMILY_SHARES", (0.4,))
    rng, family = np.random.default_rng(0), np.array([0, 0, 0, 5, 5, 7])
    errors = rng.uniform(0.2, 1, (6, 1))
    evidence = evidence_of(rng.normal(size=(6, 1)), errors, rng)
    spread, prior = spread_of(evidence, around_zero=False).item(), from_the_others(evidence, family)
    joint = 1.5**2 + spread * (0.4 * np.equal.outer(family, family) + 0.6 * np.eye(6))
    for member in range(6):
        others = np.arange(6) != member
        weights = np.linalg.solve((joint + np.diag(errors[:, 0] ** 2))[np.ix_(others, others)], joint[member, others])
        assert prior.mean[member].item() == pytest.approx(weights @ (evidence.weighted * errors**2)[others, 0])
        assert prior.covariance[member].item() == pytest.approx(joint[member, member] - weights @ joint[member, others])


@pytest.mark.parametrize("between_families", [0.0, 0.8])
def test_intervals_cover_and_a_family_is_used_where_it_helps(between_families):
    rng, family = np.random.default_rng(1), np.arange(2000) // 10
    truth = (0.5 + rng.normal(0, between_families, 200)[family] + rng.normal(0, 0.4, 2000))[:, None]
    evidence = evidence_of(truth, rng.uniform(0.2, 1, truth.shape), rng)
    prior = from_the_others(evidence, family)
    mean, covariance = prior.given(evidence)
    assert np.mean(np.abs(mean - truth) < 1.96 * np.sqrt(covariance[..., 0])) == pytest.approx(0.95, abs=0.015)
    assert np.sqrt(prior.covariance.mean()) == pytest.approx(0.43, abs=0.06)
