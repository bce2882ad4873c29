"""Complete cases and multiple imputation."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.progression.missing.complete import complete_time
from multimorbid.progression.missing.pooling import pooled
from multimorbid.release.progression import released
from multimorbid.settings.progression import ProgressionSettings
from tests.measurements.cohorts import cohort_of

PER_UNIT = 1.15
PLAIN = {"modifiers": "1", "windows": "none", "require": "gout->knee", "stability_draws": 0, "liabilities": 0}


@cache
def confounded(size=12_000):
    """BMI alone links gout and knee pain. It is missing at random, and the more often in men."""
    rng = np.random.default_rng(0)
    is_male = rng.random(size) < 0.5
    bmi = (rng.normal(27, 5, size) + is_male).round(1)
    people = pd.DataFrame({"person": np.arange(size), "start_age": 50.0, "end_age": 60.0})
    onsets = {code: 50 + rng.exponential(40 / PER_UNIT ** (bmi - 27)) for code in ("gout", "knee")}
    events = pd.concat(people[["person"]].assign(code=code, age=ages) for code, ages in onsets.items()).query(
        "age < 60"
    )
    people = people.assign(sex=np.where(is_male, "M", "F"), bmi=bmi, size=np.where(bmi > 27, "large", "small"))
    lacks = rng.random(size) < np.where(is_male, 0.7, 0.4)
    return cohort_of(events, people.assign(seen=people["bmi"].mask(lacks), build=people["size"].mask(lacks)), None)


def fitted(covariate, **chosen):
    model = mm.FunctionalCTBN(covariates=f"sex + {covariate}", **PLAIN, **chosen).fit(confounded())
    effects = model.covariate_effects_.query("child == 'knee' and term.str.startswith(@covariate)", engine="python")
    return model.edges_.query("child == 'knee'").iloc[0], effects


def test_imputation_removes_the_bias_that_the_indicator_leaves():
    (whole, _), (indicator, _) = fitted("bmi"), fitted("seen")
    assert indicator["low"] > 1.1
    for method in ("impute", "complete"):
        edge, effects = fitted("seen", missing=method)
        assert edge["low"] < 1 < edge["high"]
        assert edge["high"] / edge["low"] > whole["high"] / whole["low"]
        assert effects["hazard_ratio"].tolist() == pytest.approx([PER_UNIT], abs=0.012)
        assert method == "complete" or edge["hazard_ratio"] == pytest.approx(whole["hazard_ratio"], rel=0.07)


def test_a_category_is_imputed_through_the_release_step():
    edge, effects = fitted("size")
    settings = ProgressionSettings.from_preset(None, covariates="sex + build", missing="impute", imputations=4, **PLAIN)
    tables = released(confounded(), settings, 10).tables
    imputed = tables["covariate_effects.csv"].rows.query("child == 'knee'").set_index("term")["hazard_ratio"]
    assert list(imputed.index) == ["sex[M]", "build[small]"]
    assert imputed["build[small]"] == pytest.approx(effects["hazard_ratio"].item(), rel=0.12)
    ratio = tables["edges.csv"].rows.query("child == 'knee'")["hazard_ratio"].item()
    assert ratio == pytest.approx(edge["hazard_ratio"], rel=0.07)


def test_rubin_s_rules_by_hand():
    """Within 0.01 and between 0.04 give a total of 0.0633, on 2.82 degrees of freedom, where t is 3.30."""
    names = {"parent": ["a"], "child": "b", "transition": "onset"}
    logs = ({"hazard_ratio": each, "low": each - 0.196, "high": each + 0.196} for each in (0.3, 0.5, 0.7))
    runs = [pd.DataFrame(names | {name: np.exp(value) for name, value in each.items()}) for each in logs]
    found = np.log(pooled("edges", runs[0], runs)[["hazard_ratio", "high"]].iloc[0])
    assert found.tolist() == pytest.approx([0.5, 0.5 + 3.30 * 0.0633**0.5], abs=0.005)


def test_complete_time_runs_from_each_value_until_it_expires():
    periods = [("a", 50, 55, 30), ("a", 56, 60, 30), ("b", 50, 60, None), ("c", 50, 60, 25)]
    people = pd.DataFrame(periods, columns=["person", "start_age", "end_age", "bmi"])
    measured = pd.DataFrame(
        {"person": [*"aaaab"], "age": [49, 53, 54.5, 59, 50], "name": "x", "value": [1, 2, 3, 4, 5]}
    )
    cohort = cohort_of(pd.DataFrame({"person": ["a"], "code": "I10", "age": 52}), people, measured, valid_for="2")
    shard = complete_time(cohort.shards[0].load(), ["bmi", "x"])
    assert shard.person.to_pylist() == ["a"]
    assert list(zip(*shard.periods[1:], strict=True)) == [(50, 51), (53, 55), (56, 56.5), (59, 60)]
