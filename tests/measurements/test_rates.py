"""Measurements as terms of the rates: against the design matrix, planted truth, and what a landmark may know."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.inference import Predictor, people_at
from multimorbid.progression.likelihood.exact import sample
from multimorbid.progression.likelihood.exact.batch import Batch
from tests.measurements.cohorts import PER_MMHG, SMOKING, YEARS, cohort_of, driven
from tests.progression.cohorts import problem_of, small_tables
from tests.progression.test_exact_times import check_against_matrix, every_edge

FORMULA = "age + sex + sbp + smoking"


def measured_at_random(events, people):
    """Before entry, in gaps, after the end, and on the days of diagnoses."""
    rng = np.random.default_rng(3)
    some = people.sample(3 * len(people), replace=True, random_state=0)
    times = pd.concat([some.assign(age=some["start_age"] + rng.uniform(-2, 7, len(some))), events[::2]])[
        ["person", "age"]
    ]
    pressures = times.assign(name="sbp", value=rng.normal(130, 15, len(times)).round().astype(str))
    return pd.concat([pressures, times[::2].assign(name="smoking", value=rng.choice(list(SMOKING), len(times[::2])))])


@pytest.mark.parametrize(
    "given",
    [
        {"covariates": "age + spline(sbp) + smoking"},
        {"covariates": "age * sbp + sbp:smoking + bmi:sbp", "modifiers": "age:sbp + smoking + sex", "lag": 0.1},
        {"covariates": "age + sbp + smoking + bmi", "components": 2, "windows": "none"},
    ],
)
def test_kernels_match_the_design_matrix(given):
    events, people = small_tables(250)
    alive = people[people["death_age"].isna()]
    later = alive.assign(start_age=alive["start_age"] + 3, bmi=alive["bmi"] + 2)
    periods = pd.concat([people.drop(alive.index), alive.assign(end_age=alive["start_age"] + 2), later])
    cohort = cohort_of(events, periods, measured_at_random(events, people), washout=0.5, valid_for="sbp=1.5")
    check_against_matrix(problem_of(cohort, **given), scores=1)


def test_a_sample_keeps_each_person_s_own_changes():
    problem = problem_of(cohort_of(*driven(300)), covariates="sbp + smoking")
    structure, histories = every_edge(problem), problem.exact.parts[0].load()
    batch, is_drawn = Batch(problem.frame, structure, np.arange(2)), np.arange(len(histories.sex)) % 3 == 1
    coefficients = batch.spread(np.random.default_rng(0).normal(0, 0.3, structure.size))
    drawn = sample._drawn(histories, SimpleNamespace(of_people=lambda _: is_drawn * 1.0))
    own, sampled = np.zeros((2, structure.size))
    batch.expect(histories, np.flatnonzero(is_drawn), coefficients, own)
    batch.expect(drawn, np.arange(is_drawn.sum()), coefficients, sampled)
    assert own[1] != 0
    assert sampled.tolist() == own.tolist()


def test_a_measurement_explains_away_the_edge_that_it_makes():
    cohort = cohort_of(*driven(8000))
    assert mm.FunctionalCTBN(stability_draws=0).fit(cohort).edges_["low"].gt(1.3).tolist() == [True, True]
    model = mm.FunctionalCTBN(covariates=FORMULA, stability_draws=0).fit(cohort)
    assert model.edges_.empty
    effects = model.covariate_effects_.groupby("term")["hazard_ratio"].mean()
    assert np.log(effects["sbp"]) == pytest.approx(np.log(PER_MMHG), rel=0.04)
    assert effects[["smoking[former]", "smoking[never]"]].tolist() == pytest.approx([1.4 / 2.2, 1 / 2.2], rel=0.08)


@pytest.mark.parametrize("per_mmhg", [PER_MMHG, 1.0])
def test_intervals_cover_the_truth(per_mmhg):
    truth, errors = {"sbp": per_mmhg, "smoking[former]": 1.4 / 2.2, "smoking[never]": 1 / 2.2}, []
    events, people, measured = driven(12_000, 1, per_mmhg)
    cohort = cohort_of(events, people.assign(part=people["person"] % 12), measured)
    for part in range(12):
        model = mm.FunctionalCTBN(covariates="sbp + smoking", max_parents=0).fit(cohort.where("part", part))
        logs = np.log(model.covariate_effects_.set_index("term")[["hazard_ratio", "low", "high"]])
        errors += list((logs["hazard_ratio"] - np.log(logs.index.map(truth))) / (logs["high"] - logs["low"]) * 3.92)
    assert np.mean(np.abs(errors) < 1.96) >= 0.88
    assert np.std(errors) == pytest.approx(1, abs=0.25)


def test_a_value_taken_on_the_day_of_a_diagnosis_does_not_predict_it():
    events, people, measured = driven(8000, per_mmhg=1.0)
    at_diagnosis = events.query("code == 'stroke'").assign(name="sbp", value="200").drop(columns="code")
    cohort = cohort_of(events, people, pd.concat([measured, at_diagnosis]))
    effects = mm.FunctionalCTBN(covariates="sbp", max_parents=0).fit(cohort).covariate_effects_
    assert effects.query("child == 'stroke'")["hazard_ratio"].item() == pytest.approx(1, abs=0.003)


def test_no_value_after_a_landmark_changes_a_prediction_from_it(caplog):
    events, people, measured = driven(3000)
    model = mm.FunctionalCTBN(covariates=FORMULA, stability_draws=0).fit(cohort := cohort_of(events, people, measured))
    other = measured["name"].map({"sbp": "170", "smoking": "current"})
    later, earlier = (
        cohort_of(events, people, measured.assign(value=measured["value"].mask(changed, other)))
        for changed in (measured["age"] > 55, measured["age"] < 55)
    )
    scores = [
        mm.evaluate(each, saved_model=Predictor(model.network_), at=55, years=2).scores
        for each in (cohort, later, earlier)
    ]
    pd.testing.assert_frame_equal(scores[0], scores[1], check_exact=True)
    assert scores[2].query("scope == 'new'")["auc"].tolist() == pytest.approx([0.5, 0.5], abs=0.06)
    assert scores[0].query("scope == 'new'")["auc"].min() > 0.7

    shard = later.shards[0].load()
    known = people_at(shard, np.arange(len(shard)), np.full(len(shard), 55.0), later, []).profiles["sbp"]
    literal = measured.query("name == 'sbp' and age <= 55").groupby("person")["value"].last().astype(float)
    assert known == pytest.approx(literal.reindex(map(int, shard.person.to_pylist())).to_numpy(), nan_ok=True)

    low, high = (model.risk([], {"age": 55, "sbp": value}, 0.01, draws=0)["ever"].sum() for value in (130, 140))
    assert high / low == pytest.approx(PER_MMHG**10, rel=0.05)
    assert "held fixed for the whole prediction, though they change: sbp, smoking" in caplog.text


@pytest.mark.parametrize("likelihood", ["joint", "two-state"])
def test_a_panel_s_rates_follow_the_value_at_the_last_visit(likelihood):
    rng = np.random.default_rng(0)
    dose = rng.integers(2, 6, (3000, YEARS // 2))
    begins = rng.random(dose.shape) < -np.expm1(-0.1 * 1.5 ** (np.roll(dose, 1, axis=1) - 3))
    flags = np.maximum.accumulate(begins * (np.arange(dose.shape[1]) > 0), axis=1)
    person, visit = np.indices(dose.shape).reshape(2, -1)
    visits = pd.DataFrame({"person": person, "age": 50 + visit, "gout": flags.ravel() * 1, "dose": dose.ravel()})
    cohort = mm.Cohort.from_records(mm.read(visits, format="panel"))
    effects = mm.FunctionalCTBN(covariates="dose", panel_likelihood=likelihood).fit(cohort).covariate_effects_
    assert effects["hazard_ratio"].item() == pytest.approx(1.5, rel=0.07)
