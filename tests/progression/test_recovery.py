"""Planted networks are found, and noise is not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.network import Interactions, written_network
from multimorbid.progression.fit import fit_rates
from multimorbid.progression.likelihood.exact import sample
from multimorbid.progression.selection.full_fit import full_fit
from multimorbid.simulation import planted_network, simulate_events, simulate_realistic
from tests.progression.cohorts import (
    KEYS,
    against_truth,
    cohort_of,
    problem_of,
    recovery,
    small_network,
    small_tables,
)
from tests.progression.literal import intervals_of

QUICK = {"stability_draws": 0, "predict_with": "refit"}


def test_thirty_conditions_with_two_parents_each():
    network = planted_network(30, 2)
    model = mm.FunctionalCTBN().fit(cohort_of(*simulate_events(network, 40_000), washout=1))
    edges = against_truth(model, network)
    found = recovery(edges)
    assert found["recall"] >= 0.95
    assert found["precision"] >= 0.9
    assert found["error"] <= 0.08
    assert edges.dropna(subset="truth")["stability"].mean() > 0.95


@pytest.mark.parametrize("given", [{}, {"penalty": "bic"}, {"max_parents": 10}])
def test_age_alone_makes_no_edges(given):
    cohort = cohort_of(*simulate_events(planted_network(30, 0), 10_000))
    assert len(mm.FunctionalCTBN(**QUICK | given).fit(cohort).edges_) < 0.01 * 30 * 29


def test_intervals_cover_after_selection():
    edges = []
    for seed in range(12):
        network = planted_network(12, 2, seed=seed, rates=(0.015, 0.03))
        model = mm.FunctionalCTBN(**QUICK).fit(cohort_of(*simulate_events(network, 6000, seed=seed)))
        edges.append(against_truth(model, network))
    assert 0.92 <= recovery(pd.concat(edges, ignore_index=True))["coverage_of_selected"] <= 0.98


def test_screening_and_a_rough_start_keep_the_true_parents(monkeypatch):
    network = planted_network(16, 2, rates=(0.01, 0.03))
    cohort = cohort_of(*simulate_events(network, 10_000))
    for name, value in {"_HOLDERS": 300, "_PEOPLE": 1500, "_LARGEST_SHARE": 1}.items():
        monkeypatch.setattr(sample, name, value)
    model = mm.FunctionalCTBN(**QUICK, max_parents=6).fit(cohort)
    found = recovery(against_truth(model, network))
    assert found["recall"] >= 0.95
    assert found["precision"] >= 0.9
    assert any("screened" in note for note in model.notes_)


@pytest.mark.parametrize("seed", [0, 2])
def test_a_fit_on_a_sample_agrees_with_everybody_where_a_few_people_are_very_ill(monkeypatch, seed):
    made = simulate_realistic(12_000, 40, frailty=1.0, visit_rows=False, seed=seed)
    cohort = cohort_of(made.events, made.people)
    exact = full_fit(problem_of(cohort, max_parents=40))[1].estimate
    for name, value in {"_HOLDERS": 40, "_PEOPLE": 2000, "_LARGEST_SHARE": 1}.items():
        monkeypatch.setattr(sample, name, value)
    problem = problem_of(cohort, max_parents=40)
    gaps = (full_fit(problem)[1].estimate.coefficients - exact.coefficients) / exact.errors
    assert not problem.exact.sample.is_everybody
    assert not any("converge" in note for note in problem.notes)
    # The sample is a tenth of a real one, and there are ten thousand coefficients.
    assert gaps.std() < 0.4
    assert np.abs(gaps).max() < 4


def test_a_pilot_sample_changes_only_the_start(monkeypatch):
    made = simulate_realistic(12_000, 20, frailty=1.0, visit_rows=False)
    cohort = cohort_of(made.events, made.people)
    plain = fit_rates(problem_of(cohort, stability_draws=0))
    monkeypatch.setattr(sample, "_SMALLEST_PILOT", 1)
    piloted = fit_rates(problem := problem_of(cohort, stability_draws=0))
    assert 0.1 < sum(len(part.load().sex) for part in problem.exact.sample.pilot) / len(cohort) < 0.25
    one, other = plain.learnt.full.estimate, piloted.learnt.full.estimate
    assert ((other.coefficients - one.coefficients) / one.errors).std() < 0.1
    assert other.errors == pytest.approx(one.errors, rel=0.15)
    healthy = pd.DataFrame({"age": [50.0, 70.0], "sex": ["F", "M"]}), np.zeros((2, 20))
    assert piloted.network().rates(*healthy) == pytest.approx(plain.network().rates(*healthy), rel=0.05)


def test_remission_death_and_modifiers():
    model = mm.FunctionalCTBN(**QUICK).fit(cohort_of(*small_tables(12_000)))
    assert recovery(against_truth(model, small_network()))["recall"] == 1
    by_sex = model.edge_modifiers_.query("parent == 'asthma' and child == 'back' and modifier == 'sex'")
    assert by_sex["hazard_ratio"].tolist() == pytest.approx([2.5, 2.5 * np.exp(-0.5)], rel=0.1)


def test_the_classic_model_finds_an_interaction_and_its_rates_are_counts_over_years():
    network = written_network({"aa": 0.1, "bb": 0.1, "cc": 0.02}, hazard_ratios={("aa", "cc"): 2, ("bb", "cc"): 2})
    network = replace(network, interactions=Interactions.of([(2, (0, 1), np.log(2.5))], 3))
    cohort = cohort_of(*simulate_events(network, 8000, history=2))
    model = mm.ClassicCTBN().fit(cohort)
    rates = model.rates_.query("child == 'cc'")["rate"].to_numpy()
    assert rates == pytest.approx([0.02, 0.04, 0.04, 0.2], rel=0.2)
    states = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]
    assert model.network_.rates(pd.DataFrame(index=range(4)), states)[:, 2] == pytest.approx(rates)
    rows = intervals_of(problem_of(cohort, covariates="1", windows="none"))
    for state, rate in zip(states, rates, strict=True):
        within = rows[(np.stack(rows["has"]) == state).all(axis=1)]
        assert rate == pytest.approx(np.stack(within["changes"])[:, 2].sum() / within["years"].sum(), rel=1e-5)


def test_the_initial_state_keeps_prevalences_and_associations():
    network = written_network({"aa": 0.04, "bb": 0.02, "cc": 0.03}, hazard_ratios={("aa", "bb"): 6})
    events, people = simulate_events(network, 8000, years=2)
    fitted = mm.FunctionalCTBN(**QUICK).fit(cohort_of(events, people)).network_
    first = events[events["age"] == people["start_age"].to_numpy()[events["person"]]]
    seen = pd.crosstab(first["person"], first["code"]).reindex(people.index, fill_value=0).to_numpy()
    columns = fitted.design.columns(people.assign(age=people["start_age"]))[0]
    drawn = fitted.initial.sample(columns, fitted.allowed(people), np.random.default_rng(0))
    assert drawn.mean(axis=0) == pytest.approx(seen.mean(axis=0), abs=0.02)
    assert np.corrcoef(drawn.T) == pytest.approx(np.corrcoef(seen.T), abs=0.05)
    assert len(fitted.initial.parent) == 1


def test_nafld_makes_clinical_sense(data):
    people = pd.read_csv(data / "nafld" / "nafld1.csv.gz")
    events = pd.read_csv(data / "nafld" / "nafld3.csv.gz").merge(people[["id", "age"]])
    events = pd.DataFrame(
        {"person": events["id"], "code": events["event"], "age": events["age"] + events["days"] / 365.25}
    )
    end, sex = people["age"] + people["futime"] / 365.25, people["male"].map({0: "F", 1: "M"})
    ages = {"start_age": people["age"], "end_age": end, "death_age": end.where(people["status"] == 1)}
    cohort = cohort_of(events, pd.DataFrame({"person": people["id"], "sex": sex, "bmi": people["bmi"]} | ages))
    edges = mm.FunctionalCTBN(**QUICK, covariates="age + sex + bmi").fit(cohort).edges_.set_index(KEYS[:2])
    for edge in [("nafld", "diabetes"), ("diabetes", "htn"), ("afib", "heart failure"), ("heart failure", "death")]:
        assert edges.loc[edge, "low"] > 1.3


def test_delphi_makes_clinical_sense(data):
    folder = data / "delphi_synthetic"
    cohort = mm.Cohort.from_records(mm.read(folder / "events.csv.gz", people=folder / "people.csv.gz"))
    model = mm.FunctionalCTBN(**QUICK).fit(cohort)
    edges = model.edges_.set_index(KEYS[:2])
    for edge in [("C00-C97", "death"), ("G30-G32", "F00-F09"), ("F30-F39", "F40-F48"), ("I20-I25", "I30-I52")]:
        assert edges.loc[edge, "low"] > 1.5
    assert not any("converge" in note for note in model.notes_)
    assert np.isfinite(model.coefficients_[["estimate", "standard_error"]]).all(axis=None)
