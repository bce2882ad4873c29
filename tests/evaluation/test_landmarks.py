import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

import multimorbid as mm
from multimorbid.evaluation.censoring import Weights
from multimorbid.evaluation.forecasts import network_risks
from multimorbid.evaluation.landmarks import UNKNOWN, find_landmarks
from multimorbid.evaluation.moments import EVERY_FIFTH_YEAR
from tests.evaluation.cohorts import TRUTH, cohort_of, tables
from tests.inference.networks import random_network


def test_one_history_read_at_each_landmark():
    events = pd.DataFrame({"person": 1, "code": ["a", "b", "c"], "age": [50, 53, 59]})
    people = pd.DataFrame({"person": 1, "start_age": [48, 59.5], "end_age": [57, 63], "death_age": 63})
    landmarks = find_landmarks(cohort_of(events, people), EVERY_FIFTH_YEAR, "abc", np.array([1.0, 5.0]))
    assert list(landmarks.rows["age"]) == [50, 55, 60]
    assert landmarks.have.tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    assert landmarks.status[0].T.tolist() == [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]
    assert landmarks.status[1].T.tolist() == [[1, 1, 0, 0], [1, 1, UNKNOWN, UNKNOWN], [1, 1, 1, 1]]


def test_no_landmark_falls_in_time_that_people_had_to_survive():
    landmarks = find_landmarks(cohort_of(*tables(500), min_follow_up=3), "entry", "abc", np.ones(1))
    np.testing.assert_allclose(landmarks.rows["age"] - landmarks.profiles["entry_age"], 3)


def test_a_panel_is_read_at_its_visits():
    panel = pd.DataFrame({"person": 1, "age": [50, 51.1, 53, 54], "a": [1, 0, 1, None], "b": [0, 1, 0, 1]})
    cohort = mm.Cohort.from_records(mm.read(panel, format="panel"))
    landmarks = find_landmarks(cohort, "entry", "ab", np.arange(1.0, 6))
    assert landmarks.have.tolist() == [[1, 0]]
    assert landmarks.status[:, :2, 0].tolist() == [[0, 1], [UNKNOWN] * 2, [1, 0], [UNKNOWN, 1], [UNKNOWN] * 2]


@pytest.mark.parametrize("network", [TRUTH, random_network(12, 0, remission=True)], ids=["exact", "sampled"])
def test_nothing_after_the_landmark_changes_a_prediction(network):
    events, people = tables(1500, network=network)
    later = events["age"] > 65
    rewritten = pd.concat([events[~later], events[later].assign(code=network.conditions[1], age=65.01)])
    if "resolved" in events:
        rewritten["resolved"] = rewritten["resolved"].mask(rewritten["resolved"] > 65, 66.0)
    ends = people["end_age"].mask(people["end_age"] > 65, 67.0)
    changed = people.assign(end_age=ends, death_age=people["death_age"].mask(ends > 65, 67.0))
    first, second = (
        find_landmarks(cohort_of(*records), (65.0,), network.conditions, np.array([1.0, 5.0]))
        for records in ((events, people), (rewritten, changed))
    )
    assert (first.status != second.status).any()
    np.testing.assert_array_equal(network_risks(network, first, 0), network_risks(network, second, 0))


def test_weights_are_the_inverse_of_kaplan_meier():
    landmarks = find_landmarks(cohort_of(*tables(1500)), EVERY_FIFTH_YEAR, "abc", np.array([3.0]))
    weights, rows, status = Weights(landmarks), landmarks.rows, landmarks.status[0, 1]
    band = (weights.band == 3) & (rows["age"] + 3 <= landmarks.profiles["entry_age"] + 20)  # Follow-up stops at 20.
    curve = KaplanMeierFitter().fit(rows["followed"][band], np.isinf(rows["death"][band]))
    until = np.minimum(np.minimum(landmarks.onset[1], rows["death"]), 3)[band]
    expected = np.where(status[band] == UNKNOWN, 0, 1 / curve.predict(list(until)))
    np.testing.assert_allclose(weights.of_outcome(0, 1)[band], expected)


def test_ages_that_nobody_is_followed_through_are_left_out():
    events, people = tables(1500)
    people = people.assign(
        end_age=people["end_age"].clip(upper=73), death_age=people["death_age"].where(lambda age: age < 73)
    )
    landmarks = find_landmarks(cohort_of(events, people), EVERY_FIFTH_YEAR, "abc", np.array([5.0]))
    weight = Weights(landmarks).of_outcome(0, 0)
    assert not weight[landmarks.rows["age"] == 70].any()
    assert weight[landmarks.rows["age"] == 65].any()


@pytest.mark.parametrize("stop", ["at one age", "after one length of time"])
def test_a_landmark_too_near_the_end_of_the_records_is_no_case(stop):
    events, people = tables(3000, censored=False)
    last = pd.Series(70.0, people.index) if stop == "at one age" else people["start_age"] + 6
    people = people.assign(
        end_age=people["end_age"].clip(upper=last), death_age=people["death_age"].where(lambda age: age < last)
    )
    landmarks = find_landmarks(cohort_of(events, people), "onset", "abc", np.array([3.0]))
    age, entry = landmarks.profiles["age"], landmarks.profiles["entry_age"]
    left = (70 if stop == "at one age" else entry + 6) - age
    weight, is_case = Weights(landmarks).of_outcome(0, 1), landmarks.status[0, 1] == 1
    assert is_case[left < 2.99].sum() > 20
    assert not weight[left < 2.99].any()
    np.testing.assert_allclose(weight[left > 3], 1)


def test_landmarks_at_diagnoses_know_that_day_and_the_time_since_each():
    events = pd.DataFrame({"person": 1, "code": list("abcde"), "age": [40, 52, 52, 54.5, 60]})
    people = pd.DataFrame({"person": [1], "start_age": 48, "end_age": 60, "death_age": 60})
    landmarks = find_landmarks(cohort_of(events, people), "onset", "abcde", np.array([3.0]))
    assert list(landmarks.rows["age"]) == [52, 54.5]  # Not the prevalent one, nor that of the day of death.
    np.testing.assert_array_equal(landmarks.years_since[:, :4], [[np.inf, 0, 0, np.nan], [np.inf, 2.5, 2.5, 0]])
    assert landmarks.status[0].T.tolist() == [[1, 1, 1, 1, 0, 0], [1, 1, 1, 1, 0, 0]]


def test_landmarks_at_diagnoses_are_those_of_a_plain_join():
    events, people = tables(1500)
    landmarks = find_landmarks(cohort_of(events, people), "onset", "abc", np.ones(1))
    joined = events.merge(people, on="person").query("start_age < age < end_age")
    np.testing.assert_allclose(np.sort(landmarks.rows["age"]), np.sort(joined["age"]))


def test_nobody_is_judged_on_a_condition_of_the_other_sex():
    events, people = tables(1500)
    cohort = cohort_of(events.replace({"code": {"a": "N40", "b": "I10", "c": "E11"}}), people, conditions="blocks")
    landmarks = find_landmarks(cohort, "entry", cohort.conditions["condition"], np.ones(1))
    of_men = landmarks.status[0, cohort.conditions["sex"].tolist().index("M")]
    assert (of_men[landmarks.profiles["sex"] == "F"] == UNKNOWN).all()
    assert (of_men[landmarks.profiles["sex"] == "M"] != UNKNOWN).mean() > 0.8
