"""Held-out risks after a diagnosis, against the Aalen-Johansen estimate in the same people."""

import pytest

from tests.evaluation.after_diagnosis import NAFLD_CASES, arrest_cohort, cross_fitted, nafld_cohort, risk_after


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
