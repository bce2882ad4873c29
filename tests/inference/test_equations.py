"""The equations are approximate, so their twins are exact inference, closed forms and many trajectories."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

from multimorbid.compute import kernel
from multimorbid.compute.vectors import WIDTH, as_vectors, exp, log
from multimorbid.inference import Predictor, batch
from multimorbid.inference.equations import _vectors, suits_equations
from multimorbid.inference.equations.chances import time_in_stages
from multimorbid.network import Scores, written_network
from multimorbid.network.windows import FIRST_WINDOW
from tests.inference.networks import (
    WINDOWS,
    fading,
    liable,
    people_with_histories,
    random_network,
    with_burden,
    with_scores,
)
from tests.inference.test_windows import arrest, survival


@pytest.fixture
def by(monkeypatch):
    """Predict by one method, whatever the network."""

    def predict(method, network, people, years, **options):
        with monkeypatch.context() as patch:
            patch.setattr(batch, "method_for", lambda _: method)
            patch.setattr(batch, "_ACCURATE_ENOUGH", np.inf)
            return Predictor(network).predict(people, years, **options)

    return predict


def within_tolerance(found, true, slack=0.0):
    return (found - true).abs() <= np.maximum(0.03 * true, 0.0005) + slack


@kernel()
def in_vectors(numbers, matrix, found):
    values, rows = as_vectors(numbers), as_vectors(found)
    _vectors.multiply(matrix, values, rows[0])
    for place in range(len(values)):
        value = values[place]
        rows[1, place], rows[2, place] = exp(value), log(exp(value / 3))
        rows[3, place], rows[4, place] = _vectors.decay(abs(value))


@pytest.mark.kernels
def test_the_arithmetic_of_vectors():
    values = np.linspace(-20, 20, 7 * WIDTH, dtype=np.float32).reshape(7, -1)
    matrix, found = np.random.default_rng(0).normal(size=(7, 7)), np.zeros((5, *values.shape), np.float32)
    in_vectors(values, matrix, found)
    np.testing.assert_allclose(found[0], matrix @ values, atol=1e-4)
    np.testing.assert_allclose(found[1], np.exp(values), rtol=1e-5)
    np.testing.assert_allclose(found[2], values / 3, atol=1e-4)
    np.testing.assert_allclose(found[3], np.exp(-np.abs(values)), atol=0.013)
    np.testing.assert_allclose(found[4], -np.expm1(-np.abs(values)) / np.abs(values), rtol=0.015)


def test_time_in_stages_is_that_of_onsets_spread_over_each_step():
    grid, bounds = np.array([0, 0.1, 2.2, 3.9]), np.array([0, *WINDOWS, np.inf])
    spent, final = np.zeros((2, 3, 4, 1), np.float32)
    time_in_stages(grid[:, None], bounds, spent, final)
    for cohort in range(3):
        onsets = np.interp((np.arange(2000) + 0.5) / 2000, [0, 1], grid[cohort : cohort + 2])
        years = np.diff(np.clip(onsets[:, None] + bounds, *grid[2:]))
        np.testing.assert_allclose(spent[cohort, :, 0], years.mean(axis=0), atol=1e-3)
        np.testing.assert_allclose(final[cohort, :, 0], np.histogram(grid[3] - onsets, bounds)[0] / 2000, atol=1e-3)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.kernels
def test_they_agree_with_exact_inference(by, seed):
    network = with_burden(random_network(8, seed), np.full(17, 0.4))
    people = people_with_histories(network, 20).assign(age=lambda table: table["age"] - 25)
    found, true = (by(method, network, people, [0, 1, 5]) for method in ("equations", "exact"))
    for name in ("ever", "present"):
        assert within_tolerance(found[name], true[name]).mean() > 0.97
        assert np.mean((found[name] - true[name]).abs() < 3 * found["error"] + 1e-5) > 0.97
    assert 0 < found["error"].max() < 0.03


def test_onsets_that_breed_onsets_follow_the_yule_process(by):
    """With rates in proportion to 1 + count, the count grows as exp(rate × years) − 1, less what has begun already."""
    network = written_network({f"c{place}": 0.002 for place in range(60)})
    network = with_burden(network, np.ones(121))
    risks = by("equations", network, pd.DataFrame({"have": [""]}), 5)["ever"]
    births = 60 * 0.002 * 5
    plain, yule = -np.expm1(-0.01), np.expm1(births) / 60
    assert risks.min() == pytest.approx(yule * (1 - yule), rel=0.02)
    assert risks.max() > 1.3 * plain


@pytest.mark.parametrize("first_ratio", [1, 30, 300, 10_000])
def test_a_first_window_may_be_as_fatal_as_it_likes(by, first_ratio):
    people = pd.DataFrame({"have": ["", "arrest@0", "arrest@0.2", "arrest@2"]})
    for years in (1, 5):
        risks = by("equations", arrest(first_ratio), people, years)["present"].to_numpy().reshape(4, 2)
        ill = quad(
            lambda t, end: 0.02 * np.exp(-0.03 * t) * survival(0, end - t, first_ratio), 0, years, (years,), limit=200
        )[0]
        alive = [np.exp(-0.03 * years) + ill, *(survival(since, years, first_ratio) for since in (0, 0.2, 2))]
        np.testing.assert_allclose(risks[:, 1], 1 - np.array(alive), rtol=0.03)
        assert risks[0, 0] == pytest.approx(ill, rel=0.05, abs=5e-4)


def test_nearly_every_risk_in_a_large_network_is_within_three_percent_of_sampling(by):
    network = liable(100, seed=7)
    people = people_with_histories(network, 8)
    found, true = (
        Predictor(network).predict(people, [1, 5, 10]),
        by("sampling", network, people, [1, 5, 10], samples=20_000),
    )
    assert within_tolerance(found["ever"], true["ever"]).groupby(found["years"]).mean().min() >= 0.99
    # `present` also needs the deaths that follow each onset, and is the less accurate once many have died.
    present = within_tolerance(found["present"], true["present"], 2 * true["error"]).groupby(found["years"]).mean()
    assert (present >= [0.99, 0.99, 0.96]).all(), present
    assert (found["present"] <= found["ever"]).all()


def test_bursts_of_diagnoses_and_the_lull_after_them(by):
    """Conditions that are recorded at the next visit give a first window far above 1, and a second below it."""
    network = written_network(
        {f"c{place}": 0.004 for place in range(100)}, death=0.02, slopes={"age": 0.04}, windows=WINDOWS
    )
    network = with_scores(
        network, np.full((1, 100), 0.3), network.numbering.joined([[0.9], [1.3], [-0.5]], 0, [[0.9], [0], [0]]).T
    )
    people = pd.DataFrame({"age": 60, "have": ["", "c0@0.5;c1@0.6", "c0@0;c1;c2;c3"]})
    true, alone = by("sampling", network, people, 5, samples=10_000)["ever"], by("equations", network, people, 5)
    # A few futures pile up onsets here. The equations miss that, and must know it.
    assert within_tolerance(alone["ever"], true).mean() < 0.5
    assert ((alone["ever"] - true).abs() < 3 * alone["error"] + 1e-3).all()
    found = Predictor(network).predict(people, 5, samples=10_000, seed=1)
    assert within_tolerance(found["ever"], true).mean() >= 0.99


def with_fading_burden(network, excess):
    """As a fit has it where effects fade: a general score in which a recent diagnosis counts for more."""
    weights, coefficients = network.scores.weights[[0, 1, -2]], network.scores.coefficients[:, [0, 1, -2]]
    weights[0, :, FIRST_WINDOW:] += excess
    weights[-1] *= 4
    return replace(network, scores=Scores.of(coefficients * [0.5, 1, 0.6], weights))


def test_a_score_may_be_both_lasting_and_recent(by):
    network = with_fading_burden(liable(60, seed=3), [12, 6, 3.5])
    people = people_with_histories(network, 6)
    found, true = by("equations", network, people, [1, 5]), by("sampling", network, people, [1, 5], samples=20_000)
    assert within_tolerance(found["ever"], true["ever"], true["error"]).mean() >= 0.99
    # Any onset here multiplies the rate of death by about six at first, which is the hardest case for these two.
    death = found["condition"] == "death"
    np.testing.assert_allclose(found["ever"][death], true["ever"][death], rtol=0.1)
    assert np.isclose(found["present"], true["present"], rtol=0.1, atol=0.001).mean() >= 0.97


def test_a_recent_weight_that_differs_by_condition_is_left_to_sampling():
    network = liable(10, seed=3)
    assert suits_equations(with_fading_burden(network, [12, 6, 3.5]))
    assert not suits_equations(with_fading_burden(network, np.arange(10.0)[:, None]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("times", [10, 200])
def test_absurd_scores_give_risks_and_intervals_without_overflow(times):
    network = liable(40, seed=1)
    people = people_with_histories(network, 4)
    scores = replace(network.scores, coefficients=network.scores.coefficients * times)
    risks = Predictor(with_uncertainty(replace(network, scores=scores))).predict(people, 5, draws=1, samples=32)
    assert risks.eval("0 <= ever_low <= ever <= ever_high <= 1 and 0 <= present_low <= present <= ever").all()
    assert risks["ever"][risks["condition"] == "death"].max() > 0.9


def test_those_whom_they_do_not_suit_are_sampled(by):
    network = fading()
    people = people_with_histories(network, 30)
    true = by("sampling", network, people, 10, samples=20_000)["ever"]
    alone = by("equations", network, people, 10)["ever"]
    mended = Predictor(network).predict(people, 10, samples=10_000)["ever"]
    assert within_tolerance(alone, true).mean() < 0.95 < within_tolerance(mended, true).mean()


def with_uncertainty(network, size=0.08):
    rng, roots = np.random.default_rng(0), {}
    for transition in np.flatnonzero(network.possible):
        width = sum(term.coefficients[term.transition == transition].size for term in network.terms.values())
        root = np.tril(rng.normal(0, 0.15, (width, width))) + np.eye(width)
        root[1] /= 20  # A year of age is a small unit.
        root[11 + 1 :: 5] /= 20
        roots[int(transition)] = size * root
    return replace(network, uncertainty=roots)


def test_the_delta_method_gives_the_intervals_that_draws_do(monkeypatch):
    model = Predictor(with_uncertainty(liable(40, seed=1)))
    people = people_with_histories(model.network_, 12)
    quick = model.predict(people, 5, draws=1)
    monkeypatch.setattr(batch, "DELTA_METHOD_ABOVE", 40)
    drawn = model.predict(people, 5, draws=150)
    for name in ("ever", "present"):
        ratios = (quick[f"{name}_high"] - quick[f"{name}_low"]) / (drawn[f"{name}_high"] - drawn[f"{name}_low"])
        low, middle, high = ratios.quantile([0.02, 0.5, 0.98])
        assert 0.9 < middle < 1.1
        assert 0.75 < low < high < 1.4
