"""Plays the output checker on an evaluation. The twins differ only in counts that its tables must not give."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.inference import Predictor
from multimorbid.network import written_network
from multimorbid.release.evaluation import releasable, released
from multimorbid.release.tables import disclose
from multimorbid.settings.disclosure import DisclosureSettings
from multimorbid.settings.evaluation import EvaluationSettings

PEOPLE = 2_000
MODEL = Predictor(written_network({"lupus": 0.01, "gout": 0.01, "palsy": 0.01}))


@cache
def exported(men, late, largest_hidden):
    """`men` of the 70 with lupus are men, `late` get gout in the second year, and `men` get palsy."""
    people = pd.DataFrame({"person": range(PEOPLE), "start_age": 50.0, "end_age": 60.0})
    people["sex"] = np.where(people["person"] < PEOPLE / 2, "M", "F")
    onsets = {
        "lupus": ([*range(men), *range(1_000, 1_070 - men)], 50.5),
        "gout": (range(100, 1_900, 10)[: 28 + late], [50.5] * 28 + [51.5] * late),
        "palsy": (range(500, 560), [50.5] * men + [59.0] * (60 - men)),
    }
    events = pd.concat(pd.DataFrame({"person": who, "code": code, "age": ages}) for code, (who, ages) in onsets.items())
    cohort = mm.Cohort.from_records(mm.read(events, people=people), washout=0, conditions="as-is")
    settings = releasable(EvaluationSettings(at=("entry",), years=(1, 2), by=("sex",), min_cases=2), largest_hidden)
    outputs = released(mm.evaluate(cohort, **vars(settings) | {"saved_model": MODEL}), largest_hidden)
    rule = DisclosureSettings(small_count=largest_hidden)
    return {name: disclose(table, rule) for name, table in outputs.results.items()}


def cells(tables, name, column, query):
    return tables[f"{name}.csv"].query(query)[column].astype(float).sum(min_count=1)


def men_by_subtraction(tables, name="evaluation_subgroups", women="level == 'F'"):
    query = "condition == 'lupus' and years == 1"
    return cells(tables, "evaluation", "cases", f"{query} and scope == 'new'") - cells(
        tables, name, "cases", f"{query} and {women}"
    )


def men_from_bands(tables):
    return men_by_subtraction(tables, "evaluation_bands", "sex == 'F'")


def palsy_from_a_mean(tables):
    query = "years == 1 and scope == 'new'"
    total = cells(tables, "evaluation_summary", "brier", query) * cells(
        tables, "evaluation_summary", "conditions", query
    )
    return PEOPLE * (total - cells(tables, "evaluation", "brier", f"{query} and condition != 'palsy'"))


def late_from(name, column, more=""):
    def guess(tables):
        first, second = (
            cells(tables, name, column, f"condition == 'gout' and years == {years} {more}") for years in (1, 2)
        )
        return PEOPLE * (second - first)

    return pytest.param(guess, id=f"late_from_{column}")


ATTACKS = [
    men_by_subtraction,
    men_from_bands,
    palsy_from_a_mean,
    late_from("evaluation", "brier", "and scope == 'new'"),
    late_from("evaluation", "brier", "and scope == 'all'"),
    late_from("calibration", "observed"),
    late_from("decision_curves", "net_benefit", "and threshold == 0"),
]


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_guess_follows_the_hidden_count_only_without_control(attack):
    (low, high), (exact_low, exact_high) = (
        [attack(exported(*hidden, largest)) for hidden in ((2, 1), (9, 4))] for largest in (10, 0)
    )
    assert np.nan_to_num(high) == pytest.approx(np.nan_to_num(low), abs=0.05)
    assert exact_high - exact_low > 2.5


def test_the_twins_export_the_same():
    one, other = exported(2, 1, 10), exported(9, 4, 10)
    assert len(one) == 9
    for name, table in one.items():
        pd.testing.assert_frame_equal(table, other[name], rtol=0.02, obj=name)
