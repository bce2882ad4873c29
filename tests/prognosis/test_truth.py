"""Planted effects are recovered, a diagnosis that does nothing shows nothing, and intervals cover."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from tests.description.cohorts import cohort_of, gompertz, lives, recorded

OUTCOMES = 100
BYSTANDERS, SMOKERS = ([f"{kind}{place}" for place in range(10)] for kind in ("bystander", "smokers"))


def switching(rng, since, at, rate, ratio, slope=0.0):
    """The age at an event whose rate is multiplied by `ratio` from the age `at`."""
    before = gompertz(rng, since, rate, slope)
    return np.where(before <= at, before, gompertz(rng, np.minimum(at, 200), rate * ratio, slope))


def overall(followed, adjustment):
    return followed.ratios.query("adjustment == @adjustment and since != since").set_index("outcome")


def covered(rows, truth):
    """Of 300 right intervals, 91% to 99% cover: that is three standard errors each way."""
    assert len(rows) >= 300
    return ((rows["low"] <= truth) & (truth <= rows["high"])).mean()


@cache
def harmless(seed):
    """A common diagnosis that does nothing, and many outcomes whose rates never change."""
    rng = np.random.default_rng(seed)
    people = lives(4_000, rng, years=(3, 20))
    since = people["start_age"].to_numpy()
    onsets = {f"y{place}": gompertz(rng, since, 0.02) for place in range(OUTCOMES)} | {"a": gompertz(rng, since, 0.05)}
    return mm.follow(cohort_of(*recorded(people, onsets, gompertz(rng, since, 0.04))), "a")


def test_nothing_is_found_after_a_diagnosis_that_does_nothing():
    for adjustment in ("crude", "age and sex", "adjusted"):
        rows = pd.concat(overall(harmless(seed), adjustment) for seed in range(3))
        assert (rows["q_value"] <= 0.05).sum() <= 1
        assert 0.91 <= covered(rows, 1) <= 0.99
        assert np.log(rows["hazard_ratio"]).mean() == pytest.approx(0, abs=0.015)
    for _, rows in pd.concat(harmless(seed).ratios for seed in range(3)).groupby(["adjustment", "since"]):
        assert 0.91 <= covered(rows.fillna({"low": 0, "high": np.inf}), 1) <= 0.99


@pytest.mark.parametrize("years", [1, 5, 10])
def test_risks_have_their_closed_form(years):
    rows = pd.concat(harmless(seed).risks for seed in range(3)).query("years == @years and outcome != 'death'")
    truth = 0.02 / 0.06 * (1 - np.exp(-0.06 * years))
    assert 0.91 <= covered(rows, truth) <= 0.99
    assert rows[["risk", "comparison_risk"]].mean().tolist() == pytest.approx([truth, truth], rel=0.03)


@cache
def confounded():
    """`cause` and smoking lead to `a` and to other things. `a` leads to `effect`, `brief` and `mediator` alone."""
    rng = np.random.default_rng(0)
    people = lives(60_000, rng, years=(10, 15)).assign(smokes=lambda frame: rng.choice(["no", "yes"], len(frame)))
    since, smoking = people["start_age"].to_numpy(), np.where(people["smokes"] == "yes", 3, 1)
    cause = gompertz(rng, since, 0.03)
    a = switching(rng, since, cause, 0.001 * smoking, 5, 0.05)
    mediator, burst = switching(rng, since, a, 0.02, 8), gompertz(rng, a.clip(0, 200), 0.09)
    onsets = {
        "cause": cause,
        "a": a,
        "mediator": mediator,
        "of_age": gompertz(rng, since, 0.02, 0.1),
        "effect": switching(rng, since, a, 0.01, 2.5, 0.03),
        "indirect": switching(rng, since, mediator, 0.01, 4),
        "brief": np.minimum(gompertz(rng, since, 0.01), np.where(burst <= a + 1, burst, np.inf)),
    }
    onsets |= {name: switching(rng, since, cause, 0.01, 4) for name in BYSTANDERS}
    onsets |= {name: gompertz(rng, since, 0.01 * smoking) for name in SMOKERS}
    return mm.follow(cohort_of(*recorded(people, onsets, gompertz(rng, since, 0.005, 0.09))), "a", adjust_for="smokes")


def test_adjustment_removes_confounding_and_keeps_what_is_mediated():
    crude, by_age, adjusted = (overall(confounded(), each) for each in ("crude", "age and sex", "adjusted"))
    assert crude.loc["of_age", "low"] > 1.3
    assert by_age.loc["of_age", "low"] < 1 < by_age.loc["of_age", "high"]
    for names in (BYSTANDERS, SMOKERS):
        assert by_age.loc[names, "hazard_ratio"].mean() > 1.2
        # Each has a standard error of about 0.05, so their mean has one of 0.016.
        assert np.log(adjusted.loc[names, "hazard_ratio"]).mean() == pytest.approx(0, abs=0.04)
    found, real = set(adjusted.index[adjusted["q_value"] <= 0.05]), {"effect", "mediator", "indirect", "brief"}
    assert real <= found
    assert len(found - real) <= 1
    assert by_age.loc["effect", "low"] < 2.5 < by_age.loc["effect", "high"]
    assert adjusted.loc["effect", "low"] < 2.5 < adjusted.loc["effect", "high"]


@pytest.mark.parametrize("adjustment", ["age and sex", "adjusted"])
def test_an_effect_that_ends_shows_in_its_windows(adjustment):
    rows = confounded().ratios.query("outcome == 'brief' and adjustment == @adjustment").dropna(subset="since")
    errors = np.log(rows["high"] / rows["low"]) / 3.92
    assert (np.abs(np.log(rows["hazard_ratio"] / [10, 10, 1, 1])) < 3 * errors).all()
    assert errors.max() < 0.3


def test_a_measurement_is_adjusted_for_as_it_stood_before_the_diagnosis():
    """A pressure that rises at some age leads to `a` and to other things, and `a` leads to nothing."""
    rng = np.random.default_rng(0)
    people = lives(20_000, rng, years=(10, 15))
    since = people["start_age"].to_numpy()
    rises = gompertz(rng, since, 0.05)
    onsets = {name: switching(rng, since, rises, 0.01, 5) for name in ("a", *BYSTANDERS)}
    events, people = recorded(people, onsets)
    # Only the diagnosed get a reading on the day, and it is like nobody else's.
    readings = [(since - 1, 120), (rises, 160), (onsets["a"], 200)]
    taken = pd.concat(people[["person"]].assign(age=age, name="sbp", value=value) for age, value in readings)
    cohort = mm.Cohort.from_records(mm.read(events, people=people, measurements=taken.query("age < 100")))
    plain, adjusted = (overall(mm.follow(cohort, "a", adjust_for=names), "adjusted") for names in ((), "sbp"))
    assert np.log(plain["hazard_ratio"]).mean() > 0.07
    assert np.log(adjusted["hazard_ratio"]).mean() == pytest.approx(0, abs=0.04)
