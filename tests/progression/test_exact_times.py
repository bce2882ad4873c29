"""The kernels against a design matrix written out, and the fit against statsmodels."""

from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import multimorbid as mm
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact import batch as lanes
from multimorbid.progression.likelihood.exact import information as curvature
from multimorbid.progression.likelihood.exact import poisson as exact_times
from multimorbid.progression.likelihood.exact._vectors import LANES, exp, load, store
from multimorbid.progression.likelihood.exact.poisson import ExactTimes
from multimorbid.progression.problem import TooLittleData
from multimorbid.simulation import planted_network, simulate_events
from tests.progression.cohorts import cohort_of, intervals_of, problem_of, regressions, small_tables


def every_edge(problem, extra=None):
    nodes = problem.frame.nodes
    parents = [
        np.setdiff1d(range(nodes), [each % nodes] * (each < 2 * nodes))
        for each in problem.edgeless.transitions.tolist()
    ]
    return replace(problem.edgeless, parents=parents, extra=extra)


def check_against_matrix(problem, extra=None, rows=None, kept=None):
    structure = every_edge(problem, extra)
    structure = structure if kept is None else structure.keeping(kept(structure))
    coefficients = problem.crude(structure) + np.random.default_rng(0).normal(0, 0.1, structure.size)
    objective, wanted = problem.exact.on(structure), range(len(structure.transitions))
    fits, gradient = objective.score(coefficients, wanted)
    assert objective.group_scores(coefficients, 3).sum(axis=0) == pytest.approx(gradient, rel=1e-4, abs=1e-2)
    found = zip(regressions(problem, structure, rows), objective.information(coefficients, wanted), strict=True)
    for lane, ((design, counts, years), information) in enumerate(found):
        places = slice(*structure.starts[lane : lane + 2])
        log_rate = design @ coefficients[places]
        expected = years * np.exp(log_rate)
        assert fits[lane] == pytest.approx(counts @ log_rate - expected.sum(), rel=1e-5)
        assert gradient[places] == pytest.approx((counts - expected) @ design, abs=1e-5 * len(design))
        assert information == pytest.approx((design.T * expected) @ design, rel=1e-5, abs=1e-4)
        transition, tally = structure.transitions[lane], problem.exact.tally
        assert tally.events[transition, -1] == counts.sum()
        exposed = counts @ design[:, structure.free :: structure.group]
        assert tally.events[transition, structure.parents[lane]].tolist() == exposed.tolist()


def as_dates(events, people):
    birth = pd.Timestamp("2005-01-01") - pd.to_timedelta((people["start_age"] * 365.25).round() + people.index, "D")

    def dated(ages, owners):
        return birth[owners].to_numpy() + pd.to_timedelta((ages * 365.25).round(), "D")

    times = {name: dated(people[f"{name}_age"], people.index) for name in ("start", "end", "death")}
    dates = {"date": dated(events["age"], events["person"]), "resolved": dated(events["resolved"], events["person"])}
    kept = events.assign(**dates).drop(columns="age").query("date != resolved")
    return kept, people[["person", "sex", "bmi"]].assign(birth=birth, **times)


@pytest.mark.parametrize(
    ("given", "extra"),
    [
        ({}, None),
        ({"covariates": "age * sex + spline(bmi)", "modifiers": "age:bmi", "lag": 0.5}, "burden"),
        ({"covariates": "age + year + sex", "modifiers": "year"}, "count"),
    ],
)
def test_kernels_match_the_design_matrix(given, extra):
    check_against_matrix(problem_of(cohort_of(*as_dates(*small_tables(400)), washout=0.5), **given), extra)


@pytest.mark.parametrize("extra", [None, "burden"])
def test_runs_of_many_lanes_pass_over_conditions_that_do_not_concern_them(extra, monkeypatch):
    monkeypatch.setattr(exact_times, "MOST_LANES", 20)
    problem = problem_of(cohort_of(*simulate_events(planted_network(30), 400), small_count=0))
    check_against_matrix(problem, extra, kept=lambda structure: structure.edge_parent % 7 == 0)


def test_collapsed_patterns_match_the_design_matrix():
    problem = problem_of(cohort_of(*small_tables(3200)), covariates="sex", lag=0.3)
    assert len(problem.exact.collapsed.steps.cell) < 500
    check_against_matrix(problem, "burden")


def test_a_condition_of_one_sex_leaves_the_other_out():
    events, people = small_tables(400)
    events = events.assign(code=events["code"].map({"asthma": "J45", "back": "M54", "colitis": "N40"}))
    problem = problem_of(cohort_of(events, people))
    assert "M" in problem.nodes["sex"].tolist()
    check_against_matrix(problem)


def test_use_of_care_is_the_days_with_a_record_in_the_year_before():
    events, people = as_dates(*small_tables(400))
    repeats = [events.assign(date=events["date"] + pd.Timedelta(days=days)) for days in (0, 20, 200, 500)]
    events = pd.concat(repeats).drop(columns="resolved")
    cohort = cohort_of(events, people)
    problem = problem_of(cohort, covariates="age").with_contacts()
    assert cohort.has_contacts
    assert problem.frame.grid.age_step == 1
    days = {
        (shard.person[person].as_py(), age): count
        for shard in (part.load() for part in cohort.shards)
        for person, age, count in zip(mm.cohort.owners(shard.contacts.offsets), *shard.contacts[1:], strict=True)
    }
    rows = intervals_of(problem)
    rows["contacts"] = np.log1p([float(days.get((row.person, int(row.middle) - 1), 0)) for row in rows.itertuples()])
    check_against_matrix(problem, "contacts", rows)


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.sampled_from(["aa", "bb", "cc"]), st.integers(49, 60)), min_size=12, max_size=30
    ),
    st.sampled_from([0.0, 1.0]),
)
def test_ties_gaps_and_deaths_on_a_day_of_diagnosis(records, lag):
    periods = [(person, start, end) for person in range(6) for start, end in ((50, 53), (55, 58))]
    people = pd.DataFrame(periods, columns=["person", "start_age", "end_age"])
    people["death_age"] = np.where(people["person"] < 3, 58, np.nan)
    cohort = cohort_of(pd.DataFrame(records, columns=["person", "code", "age"]), people, small_count=0)
    try:
        problem = problem_of(cohort, covariates="1", lag=lag)
    except TooLittleData:
        assert not cohort.people_with.any()
    else:
        check_against_matrix(problem)


def test_an_unpenalised_fit_matches_statsmodels():
    cohort = cohort_of(*small_tables(1500), small_count=0)
    given = {"covariates": "age + sex + bmi", "penalty": 0, "care": False, "stability_draws": 0}
    model, problem = mm.FunctionalCTBN(**given).fit(cohort), problem_of(cohort, **given)
    fits = [
        sm.GLM(counts, design, family=sm.families.Poisson(), exposure=years).fit()
        for design, counts, years in regressions(problem, every_edge(problem))
    ]
    found = model.coefficients_
    assert found["estimate"].to_numpy() == pytest.approx(np.concatenate([fit.params for fit in fits]), abs=2e-4)
    assert found["standard_error"].to_numpy() == pytest.approx(np.concatenate([fit.bse for fit in fits]), rel=0.05)


def information_of(problem, structure, coefficients):
    return problem.exact.on(structure).information(coefficients, range(len(structure.transitions)))


def test_the_sampled_information_is_close_even_for_a_rare_level_and_a_steep_rate(monkeypatch):
    events, people = small_tables(12_000)
    people = people.assign(site=np.where(people.index < 40, "rare", "usual"))
    problem = problem_of(cohort_of(events, people), covariates="age + bmi + site", modifiers="age")
    structure = every_edge(problem)
    steep = problem.crude(structure)
    steep[structure.edge_places[:, 1]] = steep[structure.free_places[:, 1]] = 1

    def errors(most_exact):
        monkeypatch.setattr(curvature, "_EXACT_POINTS", most_exact)
        found = (each for at in (problem.crude(structure), steep) for each in information_of(problem, structure, at))
        return np.sqrt(np.concatenate([np.linalg.inv(information).diagonal() for information in found]))

    assert 0 < np.abs(errors(0) / errors(10**9) - 1).max() < 0.05


def test_the_sampled_information_is_unbiased(monkeypatch):
    cohort = cohort_of(*small_tables(3000))
    problem = problem_of(cohort, covariates="age + bmi")
    structure = every_edge(problem, "burden")
    coefficients = problem.crude(structure) + np.random.default_rng(0).normal(0, 0.2, structure.size)
    exact = np.concatenate(information_of(problem, structure, coefficients), axis=None)
    for name, value in {"_EXACT_POINTS": 0, "_FEWEST_POINTS": 100, "_MOST_POINTS": 100}.items():
        monkeypatch.setattr(curvature, name, value)
    monkeypatch.setattr(lanes, "_POINTS_AT_ONCE", 50)
    redrawn = (ExactTimes.of(cohort, problem.frame, 0.0, seed) for seed in range(60))
    found = np.array(
        [
            np.concatenate(information_of(replace(problem, exact=each), structure, coefficients), axis=None)
            for each in redrawn
        ]
    )
    scores = (found.mean(axis=0) - exact) / found.std(axis=0) * np.sqrt(len(found))
    assert np.abs(scores).max() < 4.5
    assert 0.7 < scores.std() < 1.3


def test_the_few_who_can_remit_are_all_sampled(monkeypatch):
    events, people = small_tables(6000)
    rare = events.query("code == 'asthma' and resolved > age").head(25).assign(code="rare")
    problem = problem_of(
        cohort_of(pd.concat([events.query("code == 'colitis'"), rare]), people), covariates="sex + bmi"
    )
    at, lane = problem.crude(problem.edgeless), problem.edgeless.transitions.tolist().index(3)
    exact = information_of(problem, problem.edgeless, at)[lane]
    for name, value in {"_EXACT_POINTS": 0, "_FEWEST_POINTS": 20, "_MOST_POINTS": 20}.items():
        monkeypatch.setattr(curvature, name, value)
    assert information_of(problem, problem.edgeless, at)[lane].diagonal() == pytest.approx(exact.diagonal(), rel=0.02)


def test_transitions_with_the_same_parents_share_a_block_of_lanes():
    kind = np.random.default_rng(0).permutation(np.arange(3 * LANES) % 3)
    structure = Structure(np.arange(len(kind)), [np.arange(4) + 3 * each for each in kind], 1, 1)
    order = lanes.lane_order(structure, len(kind))
    assert sorted(order) == list(range(len(kind)))
    assert not np.ptp(kind[order].reshape(3, LANES), axis=1).any()


def test_the_vector_exponential():
    values = np.linspace(-40, 20, 601, dtype=np.float32)
    found, in_place = (
        np.repeat(values, LANES).reshape(-1, LANES),
        numba.njit(lambda row: store(row, 0, exp(load(row, 0)))),
    )
    for row in found:
        in_place(row)
    assert found[:, -1] == pytest.approx(np.exp(values.astype(float)), rel=5e-7, abs=0)
