"""Under censoring that depends on age, with several landmarks a person."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.evaluation.forecasts import network_risks
from multimorbid.evaluation.landmarks import find_landmarks
from multimorbid.evaluation.results import Scorebook
from multimorbid.evaluation.scores import Judge
from multimorbid.inference import Predictor
from multimorbid.simulation.network import simulate_panel
from tests.evaluation.cohorts import TRUTH, cohort_of, tables

STUDIES = 60
AGES = 55.0, 60, 65, 70


@cache
def population():
    return cohort_of(*tables(120_000))


@pytest.fixture(scope="module")
def judged():
    """The whole population's tables, and those of small studies drawn from it."""
    landmarks = find_landmarks(population(), AGES, "abc", np.array([4.0]))
    true = network_risks(TRUTH, landmarks, 0)
    blurred = true * np.random.default_rng(0).uniform(0.5, 1, true.shape).astype(np.float32)

    def tables_of(rows):
        judge, book = Judge(landmarks[rows], 10), Scorebook()
        for name, risks in {"true": true, "blurred": blurred}.items():
            book.add(name, judge.judge(risks[..., rows], ["new", "all"]))
        return book.evaluation()

    study = landmarks.rows["person"].to_numpy() % STUDIES
    return tables_of(study >= 0), [tables_of(study == each) for each in range(STUDIES)]


@pytest.mark.parametrize(
    ("table", "keys", "measure", "prefix"),
    [
        ("scores", ["condition", "scope"], "auc", ""),
        ("scores", ["condition", "scope"], "brier", "brier_"),
        ("scores", ["condition", "scope"], "slope", "slope_"),
        ("bands", ["condition", "sex", "age"], "auc", ""),
        ("summary", ["scope"], "auc", ""),
        ("summary", ["scope"], "slope", "slope_"),
        ("summary", ["scope"], "gap", "gap_"),
    ],
)
def test_intervals_cover(judged, table, keys, measure, prefix):
    whole, studies = judged
    truth = getattr(whole, table).set_index(["model", *keys])[measure].rename("truth")
    rows = pd.concat([getattr(study, table) for study in studies]).join(truth, on=["model", *keys])
    rows = rows.dropna(subset=measure).query("not (scope == 'all' and auc > 0.9995)" if "scope" in keys else "auc > 0")
    covered = rows["truth"].between(rows[f"{prefix}low"], rows[f"{prefix}high"]).mean()
    assert 0.9 <= covered <= 0.995


def slope_of_a(seed):
    landmarks = find_landmarks(cohort_of(*tables(120_000, seed=seed)), AGES, "abc", np.array([4.0]))
    book = Scorebook()
    book.add("true", Judge(landmarks, 10).judge(network_risks(TRUTH, landmarks, 0), ["new"], in_detail=False))
    return book.evaluation().scores.query("condition == 'a'")["slope"].item()


def test_the_true_model_is_calibrated_under_censoring(judged):
    whole, studies = judged
    scores = whole.scores.query("model == 'true' and scope == 'new'")
    np.testing.assert_allclose(scores["observed_to_expected"], 1, atol=0.025)
    np.testing.assert_allclose(scores.query("condition != 'a'")["slope"], 1, atol=0.05)
    # Only age and sex move the risk of a, so its slope errs by 0.05 in one population, and by 0.017 over eight.
    slopes = [*scores.query("condition == 'a'")["slope"], *map(slope_of_a, range(1, 8))]
    assert np.mean(slopes) == pytest.approx(1, abs=0.05)
    assert (scores["slope_high"] - scores["slope"]).max() / 1.96 < 0.055
    bins = pd.concat([study.calibration for study in studies]).query("model == 'true'")
    assert 0.93 <= bins["predicted"].between(bins["low"], bins["high"]).mean() <= 0.98


def test_the_true_model_is_calibrated_from_the_day_of_a_diagnosis():
    scores = mm.evaluate(population(), saved_model=Predictor(TRUTH), at="onset", years=4).scores.query("scope == 'new'")
    assert len(scores) == 4
    np.testing.assert_allclose(scores["observed_to_expected"], 1, atol=0.04)
    # Only age and sex move the risk of a, so its slope has a standard error of 0.09.
    errors = (scores["slope_high"] - scores["slope"]) / 1.96
    assert (np.abs(scores["slope"] - 1) < 3 * errors).all()
    assert errors.max() < 0.1


def test_the_true_model_is_calibrated_on_a_panel_with_deaths_and_missed_visits():
    panel, people = simulate_panel(TRUTH, 20_000, visits=4)
    attended = (np.random.default_rng(0).random(len(panel)) < 0.6) | ~panel["person"].duplicated()
    cohort = mm.Cohort.from_records(mm.read(panel[attended], people=people, format="panel"))
    scores = mm.evaluate(cohort, saved_model=Predictor(TRUTH), years=[2, 3]).scores
    assert len(scores) == 16
    np.testing.assert_allclose(scores["observed_to_expected"], 1, atol=0.1)
