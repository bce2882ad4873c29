"""Liabilities and specific edges, from cohorts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import multimorbid as mm
from multimorbid.compute import one_blas_thread
from multimorbid.progression.liabilities.counting import associations_of
from multimorbid.progression.liabilities.record_days import _one_year_each, record_day_ratios
from multimorbid.progression.liabilities.resemblance import with_clusters
from multimorbid.progression.likelihood.exact import sample
from multimorbid.progression.selection.full_fit import full_fit
from multimorbid.simulation import planted_network, simulate_events, simulate_panel, simulate_realistic
from tests.progression.cohorts import cohort_of, panel_of, problem_of
from tests.progression.specific import against_world, scores

QUICK = {"stability_draws": 0, "predict_with": "refit", "modifiers": "1"}


def realistic(people, conditions, **features):
    made = simulate_realistic(people, conditions, **features)
    return made, cohort_of(made.events, made.people)


@pytest.fixture(scope="module")
def frail():
    return realistic(12_000, 12, habits=0, incidence=2, fading=0)


def test_true_edges_are_specific_among_many_that_are_shared():
    made, cohort = realistic(40_000, 24, incidence=2, visit_rows=False)
    model = mm.FunctionalCTBN(**QUICK).fit(cohort)
    found = scores(against_world(made.world, model.edges_))
    assert found["recall"] >= 0.9
    assert found["precision"] >= 0.9
    assert found["error"] <= 0.08
    assert model.edges_["specific"].mean() < 0.3
    assert (model.edges_.query("specific and specific_ratio > 1")["specific_low"] > 1.1).all()
    loadings = model.liabilities_.pivot(index="condition", columns="liability", values="loading")
    assert loadings.shape[1] == 4
    for habit in ("habit 1", "habit 2", "habit 3"):
        truth = made.world.loadings.loc[habit, loadings.index]
        assert sm.OLS(truth, sm.add_constant(loadings)).fit().rsquared > 0.85


def test_without_liabilities_none_is_found_and_every_edge_is_specific():
    made, cohort = realistic(15_000, 15, frailty=0, habits=0, calendar=0, fading=0, hub=6, incidence=2)
    model = mm.FunctionalCTBN(**QUICK).fit(cohort)
    assert model.liabilities_.empty
    assert model.edges_["specific"].all()
    assert min(scores(against_world(made.world, model.edges_))[name] for name in ("recall", "precision")) >= 0.9
    assert any("No shared liability was found" in note for note in model.notes_)


def test_negligible_edges_are_left_out_unless_required(frail):
    def edges(**settings):
        return mm.FunctionalCTBN(**QUICK | settings).fit(frail[1]).edges_.set_index(["parent", "child"])

    every, large = edges(negligible=1, liabilities=0), edges(negligible=1.6)
    assert every["specific"].isna().all()
    assert set(every.query("low > 2").index) <= set(large.index)
    parent, child = every.query("high < 1.5").index.difference(large.index)[0]
    assert len(large) < len(every) / 3
    assert not edges(negligible=1.6, require=[f"{parent}->{child}"]).loc[(parent, child), "specific"]


def test_the_model_that_predicts_scores_the_liabilities(frail):
    model = mm.FunctionalCTBN(stability_draws=0, modifiers="1").fit(frail[1])
    general = model.liabilities_.query("liability == 1").set_index("condition")
    network = model.network_
    assert network.scores.weights[0, :, 1] == pytest.approx(general.loc[list(network.conditions), "loading"])
    # The score stands in for the shared edges, and a frailty's posterior mean grows as 1 + the weighted count.
    assert network.scores.coefficients[network.possible, 0].mean() == pytest.approx(1, abs=0.2)
    assert model.edges_["specific"].sum() <= len(network.parents) < len(model.edges_) / 2
    assert general["record_days_loading"].iloc[0] == pytest.approx(general["loading"].mean() / 2, abs=0.1)


def test_days_with_a_record_agree_with_statsmodels(frail):
    cohort, frame = frail[1], problem_of(frail[1]).frame
    years = [_one_year_each(part.load(), frame, 0) for part in cohort.shards]
    days, age, sex = (np.concatenate([year[column] for year in years]) for column in range(3))
    had = np.vstack([year[3].toarray() for year in years])
    assert days.mean() == pytest.approx(1.65, abs=0.2)
    design = np.column_stack([had, np.ones(len(age)), age, age**2, sex])
    fit = sm.GLM(days, design, sm.families.Poisson()).fit(scale="X2")
    log_ratios, errors = record_day_ratios(cohort, frame, 0)
    np.testing.assert_allclose(log_ratios, fit.params[: frame.nodes], atol=0.002)
    np.testing.assert_allclose(errors, fit.bse[: frame.nodes], rtol=0.01)


def log_ratios(cohort, **settings):
    with one_blas_thread():
        problem = problem_of(cohort, modifiers="1", **settings)
        full = full_fit(problem)[1]
        return associations_of(problem, full), full.estimate


def test_counts_give_the_fit_and_nearly_what_it_would_give_the_pairs_left_out():
    cohort = cohort_of(*simulate_events(planted_network(10, 2, rates=(0.01, 0.03)), 8000))
    every, fit = log_ratios(cohort, windows="none", penalty=0)
    cells = fit.structure.edge_transition, fit.structure.edge_parent
    np.testing.assert_allclose(every.log_ratios[0][cells], fit.groups[:, 0], atol=1e-3)
    np.testing.assert_allclose(every.errors[0][cells], fit.errors[fit.structure.edge_indices[:, 0]], rtol=0.02)
    screened, fit = log_ratios(cohort, windows="none", max_parents=4)
    assert fit.structure.edges < 45
    assert np.isfinite(screened.log_ratios).sum() == 100
    assert np.nanmax(np.abs(screened.log_ratios - every.log_ratios) / every.errors) < 1.5


def test_counts_from_a_sample_are_near_those_from_everybody(frail, monkeypatch):
    exact = log_ratios(frail[1], max_parents=6)[0]
    for name, value in {"_HOLDERS": 600, "_PEOPLE": 3000, "_LARGEST_SHARE": 1}.items():
        monkeypatch.setattr(sample, name, value)
    rough = log_ratios(frail[1], max_parents=6)[0]
    gaps = (rough.log_ratios - exact.log_ratios) / rough.errors
    assert 0.01 < np.nanstd(gaps) < 0.8
    assert np.nanmean(gaps) == pytest.approx(0, abs=0.2)


def test_a_panel_has_net_ratios_from_its_own_likelihood():
    network = planted_network(5, 1, rates=(0.03, 0.06))
    edges = mm.FunctionalCTBN(**QUICK).fit(panel_of(*simulate_panel(network, 4000))).edges_
    assert edges["specific"].all()
    assert len(edges) >= 4
    assert edges["specific_ratio"].tolist() == pytest.approx(edges["hazard_ratio"].tolist(), rel=0.1)


def test_a_liability_is_named_after_the_cluster_that_it_is_like():
    conditions = list("abcdef")
    loadings = [0.4, 0.41, 0.4, 0.41, 0.4, 0.41, 0, 0, 0, 0.1, 0.6, 0.5]
    liabilities = pd.DataFrame({"liability": np.repeat([1, 2], 6), "condition": conditions * 2, "loading": loadings})
    clusters = pd.DataFrame({"stratum": "F", "cluster": [1, 1, 2, 2], "condition": list("abef"), "weight": 0.5})
    summary = pd.DataFrame({"stratum": "F", "cluster": [1, 2], "name": ["A · B", "E · F"]})
    named = with_clusters(liabilities, clusters, summary).groupby("liability")["cluster"].first()
    assert named.fillna("").tolist() == ["", "E · F"]
    assert with_clusters(liabilities, None, None)["cluster"].isna().all()


def test_a_study_lists_its_liabilities_beside_its_clusters(tmp_path):
    made = mm.simulation.simulate_clusters(6000, conditions=24, rank=3, links=0, onsets=3)
    settings = {"by": None, "rank": 3, "cluster_resamples": 0, "stability_draws": 0, "skip": "describe,evaluate"}
    study = mm.Study.create(made.events, tmp_path / "study", people=made.people, **settings)
    assert len(set(study.table("liabilities.csv")["cluster"]) & set(study.table("cluster_summary.csv")["name"])) >= 2
    assert "specific_events" not in study.table("edges.csv")
    page = (tmp_path / "study" / "report.html").read_text(encoding="utf-8")
    assert "Like cluster" in page
    assert "unseen liabilities, chosen by marginal likelihood" in page
