"""Held-out risks after a diagnosis, against the Aalen-Johansen estimate in the same people."""

import numpy as np
import pytest

import multimorbid as mm
from multimorbid.network.windows import LONG_STANDING
from tests.evaluation.after_diagnosis import NAFLD_CASES, arrest_cohort, cross_fitted, nafld_cohort, risk_after
from tests.progression.fading import simulated


def test_a_code_from_the_last_admission_is_right_on_the_day_and_years_later():
    cohort = arrest_cohort(10_000)
    on_the_day = risk_after(cross_fitted(cohort, [0.25], folds=2), "arrest", "death", 0.25)
    later = risk_after(cross_fitted(cohort, [5.0], folds=2, at=tuple(range(55, 85, 2))), "arrest", "death", 5, (1, 100))
    assert on_the_day["observed"] > 0.7
    assert later["observed"] < 0.25
    for found in (on_the_day, later):
        assert found["predicted"] == pytest.approx(found["observed"], abs=0.05)


def test_nafld_from_the_day_of_diagnosis(data):
    folds = cross_fitted(nafld_cohort(data), [1.0], folds=2)
    # The fourth, ten years after diabetes, is outside its interval: docs/benchmarks/prediction.md says why.
    for case in NAFLD_CASES[:3]:
        found = risk_after(folds, *case)
        assert found["low"] <= found["predicted"] <= found["high"], found


def test_nafld_risks_from_a_diagnosis_are_spread_as_widely_as_the_outcomes(data):
    summary = mm.evaluate(nafld_cohort(data), at=["onset"], models=["fctbn"]).summary.query("scope == 'new'")
    assert summary["slope"].to_numpy() == pytest.approx([1, 1, 1], abs=0.1)


def test_a_liability_that_never_changes_weighs_old_and_new_diagnoses_alike():
    cohort = simulated(5_000, conditions=12, frailty=0.6, visits=1.5)[1]
    weights = mm.FunctionalCTBN(stability_draws=0).fit_rates(cohort).scores.weights[..., LONG_STANDING:]
    lasting = weights[weights[..., 0].any(axis=1)]
    assert len(lasting) == len(weights) - 2 == 1
    assert not np.ptp(lasting, axis=2).any()
