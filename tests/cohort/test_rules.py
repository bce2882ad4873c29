import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import multimorbid as mm
from multimorbid import limits
from multimorbid.cohort import Periods
from multimorbid.cohort.episodes import Rows, Rules, walk
from multimorbid.simulation import simulate_clusters
from tests.cohort import literal

ages = st.integers(0, 20)
periods = st.lists(st.tuples(ages, ages).map(sorted), min_size=1, max_size=3)
records = st.lists(st.tuples(st.integers(-1, 22), st.sampled_from("abc"), st.none() | ages), max_size=8)
population = st.lists(st.tuples(periods, st.none() | ages, records), min_size=1, max_size=6)


def build(events, people=None, **rules):
    return mm.Cohort.from_records(mm.read(pd.DataFrame(events), people=people and pd.DataFrame(people)), **rules)


def left_out(cohort):
    return {step: (people, events) for step, people, events, _ in cohort.flow.iloc[1:-1].itertuples(index=False)}


@settings(max_examples=40)
@given(population, st.integers(0, 3), st.sampled_from([0, 5]), st.sampled_from([0, 4]))
def test_cohort_agrees_with_the_literal_rules_and_accounts_for_every_row(everyone, washout, min_age, min_follow_up):
    everyone = [*everyone, ([(0, 20)], None, [(7, "a", 9)])]
    events = [(f"p{n}", code, age, ended) for n, (_, _, own) in enumerate(everyone) for age, code, ended in own]
    people = [(f"p{n}", *span, death) for n, (spans, death, _) in enumerate(everyone) for span in spans]
    rules = {"washout": washout, "min_age": min_age, "min_follow_up": min_follow_up}
    records = mm.read(
        pd.DataFrame(events, columns=["person", "code", "age", "resolved"]).astype({"resolved": float}),
        people=pd.DataFrame(people, columns=["person", "start_age", "end_age", "death_age"]).astype(
            {"death_age": float}
        ),
    )
    cohort = mm.Cohort.from_records(records, **rules)
    expected = {f"p{n}": literal.person(*own, **rules) for n, own in enumerate(everyone)}
    assert literal.as_people(cohort) == {name: own for name, own in expected.items() if own}
    flow = cohort.flow[["people", "events"]]
    assert flow.iloc[0].tolist() == flow.iloc[1:].sum().tolist() == [len(everyone), len(events)]
    deaths = cohort.flow["deaths"]
    assert deaths.iloc[0] == deaths.iloc[1:].sum() == sum(death is not None for _, death, _ in everyone)
    assert flow.iloc[-1].tolist() == [len(cohort), sum(len(own["episodes"]) for own in expected.values() if own)]


@given(st.lists(ages, max_size=8), st.integers(1, 3), st.integers(0, 4))
def test_a_rule_of_several_records_dates_the_onset_at_the_one_that_meets_it(seen, needed, apart):
    count = len(seen)
    rows = Rows(np.zeros(count, np.int32), np.zeros(count, np.int32), np.array(seen, float), np.full(count, np.nan))
    one = np.array([0, 1], np.int32)
    rules = Rules(
        one, np.array([0]), np.zeros(1, np.int8), np.array([needed]), np.array([1.0 * apart]), np.zeros(1, bool)
    )
    walked = walk(rows, rules, np.zeros(1, np.int8), Periods(one, np.array([1.0]), np.array([20.0])))
    expected = literal.person([(0, 20)], None, [(age, "a", None) for age in seen], needs=(needed, apart))
    assert walked.episodes.onset.tolist() == [episode[0] for episode in expected["episodes"]]


@pytest.mark.parametrize("year", [2001, 2004])
def test_the_washout_ends_on_the_anniversary(year):
    events = {"person": "p", "code": ["on", "after"], "date": [f"{year + 1}-01-01", f"{year + 1}-01-02"]}
    people = {"person": ["p"], "birth": "1950-03-04", "start": f"{year}-01-01", "end": "2010-01-01"}
    onsets = build(events, people).onsets().set_index("condition")
    assert onsets["prevalent"].to_dict() == {"on": True, "after": False}


def test_each_fault_has_its_own_row_in_the_flow_table():
    events = [
        ("a", "E11", "2005-01-01"),
        ("a", "E11", "2005-01-01"),
        ("a", "I10", "1949-12-31"),
        ("a", "I10", "2011-06-01"),
        ("a", None, "2005-01-01"),
        ("a", "N40", "2006-01-01"),
        ("stranger", "E11", "2005-01-01"),
        ("unborn", "E11", "2005-01-01"),
    ]
    people = {"person": ["a", "unborn"], "birth": ["1950-01-01", None], "start": "2000-01-01", "end": "2010-01-01"}
    cohort = build(pd.DataFrame(events, columns=["person", "code", "date"]), people | {"sex": "F"})
    assert left_out(cohort) == {
        "Person missing from the people table": (1, 1),
        "No date of birth": (1, 1),
        "No code": (0, 1),
        "Event before birth": (0, 1),
        "Event after observation ended": (0, 1),
        "Condition of the other sex": (0, 1),
        "Repeat of a recorded condition": (0, 1),
    }


def test_a_diagnosis_on_the_day_of_death_is_kept():
    events = {"person": "p", "code": ["that day", "next day"], "date": ["2008-05-05 17:00:00", "2008-05-06 09:00:00"]}
    cohort = build(events, {"person": ["p"], "birth": "1950-01-01", "start": "2000-01-01", "death": "2008-05-05"})
    (own,) = literal.as_people(cohort).values()
    assert own["episodes"] == [(own["death"], "that day", math.inf, False, True)]


@pytest.mark.parametrize("open_end", [None, "9999-12-31"])
def test_someone_still_registered_is_observed_until_the_latest_end(open_end):
    people = {
        "person": ["left", "stayed"],
        "birth": "1950-01-01",
        "start": "2000-01-01",
        "end": ["2015-01-01", open_end],
    }
    everyone = literal.as_people(build({"person": ["stayed"], "code": "a", "date": "2003-01-01"}, people))
    assert everyone["stayed"]["periods"] == everyone["left"]["periods"]


def test_without_a_window_observation_runs_from_first_to_last_record_and_says_so():
    cohort = build({"person": "p", "code": ["a", "b", "c"], "age": [40.1, 41.1, 45]})
    assert literal.as_people(cohort)["p"]["periods"] == [(41.1, 45)]
    assert cohort.onsets()["prevalent"].tolist() == [True, True, False]
    assert any("first record to their last" in note for note in cohort.notes)


def test_the_study_window_clips_observation_and_starts_the_washout():
    people = {
        "person": ["in", "out"],
        "birth": "1960-01-01",
        "start": "1990-01-01",
        "end": ["2020-01-01", "1995-01-01"],
    }
    events = {"person": "in", "code": ["a", "b", "c"], "date": ["2000-06-01", "2005-01-01", "2012-01-01"]}
    cohort = build(events, people, study_start="2000-01-01", study_end="2010-01-01")
    assert literal.as_people(cohort)["in"]["periods"] == [pytest.approx((41, 50), abs=0.003)]
    assert cohort.onsets()["prevalent"].tolist() == [True, False]
    assert left_out(cohort)["Not observed between the study's start and end"] == (1, 0)


def test_row_order_threads_and_spilling_change_nothing(monkeypatch, tmp_path):
    simulated = simulate_clusters(3_000, seed=1)
    with mm.using(threads=1):
        plain = mm.Cohort.from_records(mm.read(simulated.events, people=simulated.people))
    events, people = (frame.sample(frac=1, random_state=0) for frame in (simulated.events, simulated.people))
    monkeypatch.setattr("multimorbid.cohort.scan._BATCH_ROWS", 2_048)
    monkeypatch.setattr("multimorbid.cohort.scan._MEMORY_SHARES", {"people": 10**9, "periods": 10**9, "events": 10**5})
    with mm.using(threads=3):
        mm.Cohort.from_records(mm.read(events, people=people), folder=tmp_path / "cohort")
    reopened = mm.Cohort.open(tmp_path / "cohort")
    assert len(plain.shards) > 1
    assert [shard.load().table for shard in reopened.shards] == [shard.table for shard in plain.shards]
    pd.testing.assert_frame_equal(reopened.flow, plain.flow)


def test_long_histories_in_any_order_and_resolutions_in_only_some_batches(monkeypatch):
    random = np.random.default_rng(0)
    events = pd.DataFrame({"person": np.repeat(range(40), 200), "code": random.choice(list("abcdefgh"), 8_000)})
    events["age"] = random.integers(20, 80, len(events)).astype(float)
    events["resolved"] = (events["age"] + 1.5).where(events["person"] >= 30)
    people = {"person": range(40), "start_age": 20, "end_age": 90}
    monkeypatch.setattr("multimorbid.cohort.scan._BATCH_ROWS", 2_048)
    orders = events.sort_values(["person", "age"]), events, events.sample(frac=1, random_state=0)
    first, *others = (literal.as_people(build(rows, people)) for rows in orders)
    assert others == [first, first]
    assert {int(name) for name, own in first.items() if len(own["episodes"]) > 8} == set(range(30, 40))


def test_a_split_shares_out_everyone_once():
    simulated = simulate_clusters(3_000, seed=1)
    cohort = mm.Cohort.from_records(mm.read(simulated.events, people=simulated.people))
    training, held_out = (set(literal.as_people(part)) for part in cohort.split(0.25, seed=3))
    assert not training & held_out
    assert len(training | held_out) == len(cohort)
    assert len(held_out) / len(cohort) == pytest.approx(0.25, abs=0.03)
    for part in cohort.split(0.25, seed=3):
        assert len(part.split(0.25, seed=3)[1]) / len(part) == pytest.approx(0.25, abs=0.05)


def test_people_are_chosen_by_a_value_or_a_function_and_nothing_else():
    people = {"person": range(4), "bmi": [22, 31, 35, None], "area": ["Var", "Ain", "Lot", None], "end_age": 60}
    cohort = build({"person": [0], "code": "a", "age": 50}, people)
    assert len(cohort.where("bmi", lambda bmi: bmi > 30)) == len(cohort.where("area", lambda area: area != "Var")) == 2
    assert len(cohort.where("bmi", lambda bmi: 30 < bmi < 33)) == len(cohort.where("bmi", 22)) == 1
    for column, level in (("bmi", ">30"), ("area", "var"), ("area", ["Var"])):
        with pytest.raises(mm.InputError, match="has no value"):
            cohort.where(column, level)


def test_a_death_in_the_washout_is_a_death_but_counts_towards_no_rate():
    people = {"person": ["early", "late", "alive"], "start_age": 50, "end_age": 60, "death_age": [50.5, 55, None]}
    cohort = build({"person": ["late"], "code": "a", "age": 52}, people)
    shard = cohort.shards[0].load()
    assert (shard.died.sum(), np.isfinite(shard.death).sum()) == (2, 1)


def test_input_past_a_limit_is_refused(monkeypatch):
    many = {"person": "p", "code": [f"thing {n}" for n in range(limits.CONDITIONS + 1)], "age": 50}
    with pytest.raises(mm.InputError, match="conditions, and the limit is"):
        build(many)
    monkeypatch.setattr(limits, "EVENTS_PER_PERSON", 2)
    with pytest.raises(mm.InputError, match="events for one person"):
        build({"person": "p", "code": "a", "age": [1, 2, 3]})


def test_identifiers_that_never_match_are_an_error():
    with pytest.raises(mm.InputError, match="No event belongs to anyone"):
        build({"person": ["007"], "code": "a", "age": 50}, {"person": ["x7"], "start_age": 0, "end_age": 60})


DEAD_AND_ALIVE = {"person": ["dead", "alive"], "birth": "1950-01-01", "death": ["2012-01-01", None]}


@pytest.mark.parametrize(
    ("people", "censor_date", "until_last_record", "ends", "death"),
    [
        ({}, None, True, [55, 55], math.inf),
        ({"start": "2000-01-01"}, None, True, [55, 55], math.inf),
        ({}, None, False, [62, 62], 62),
        ({"start": "2000-01-01"}, None, False, [62, 62], 62),
        ({"end": [None, "2020-01-01"]}, None, False, [62, 70], 62),
        ({"start": "2000-01-01", "end": ["2012-01-01", None]}, None, False, [62, 62], 62),
        ({}, "2020-01-01", False, [62, 70], 62),
    ],
)
def test_deaths_count_only_if_the_living_are_followed_too(people, censor_date, until_last_record, ends, death):
    events = pd.DataFrame(
        {"person": ["dead", "alive"] * 2, "code": "a", "date": ["2000-01-01"] * 2 + ["2005-01-01"] * 2}
    )
    records = mm.read(events, pd.DataFrame(DEAD_AND_ALIVE | people), censor_date=censor_date)
    cohort = mm.Cohort.from_records(records, until_last_record=until_last_record)
    everyone = literal.as_people(cohort)
    assert [everyone[name]["periods"][0][1] for name in ("dead", "alive")] == pytest.approx(ends, abs=0.01)
    assert everyone["dead"]["death"] == pytest.approx(death, abs=0.01)
    assert any("Deaths are not counted" in note for note in cohort.notes) == math.isinf(death)


def test_spellings_of_a_level_that_differ_in_case_or_accents_are_one():
    areas = ["Rhône", "Rhône", "RHÔNE", "Rho\u0302ne", "Var"]
    cohort = build({"person": [0], "code": "a", "age": 50}, {"person": range(5), "area": areas})
    assert cohort.covariates == {"area": ["Rhône", "Var"]}
    assert len(cohort.where("area", "Rhône")) == 4
