"""The release of a fitted network: what it counts, what it fixes, and what it leaves as it was."""

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.network import profiles_of, written_network
from multimorbid.progression.design.fitting import fit_design
from multimorbid.progression.fit import fit_rates
from multimorbid.release.progression import released
from multimorbid.release.progression.cells import Cells
from multimorbid.release.progression.few import Few
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.simulation.network import simulate_events
from tests.progression.cohorts import KEYS, cohort_of, panel_of, problem_of, small_panel, small_tables
from tests.release.twins import END, START, twin


def release(cohort, largest=10, **settings):
    return released(cohort, ProgressionSettings.from_preset(None, stability_draws=0, **settings), largest)


def blank_terms(tables, child):
    rows = tables["coefficients.csv"].rows
    return rows["term"][(rows["child"] == child) & (rows["parent"] == "") & rows["estimate"].isna()].tolist()


def test_the_counts_are_those_of_a_join():
    network = written_network({"aa": 0.08, "bb": 0.05, "cc": 0.04}, hazard_ratios={("aa", "bb"): 3, ("cc", "bb"): 3})
    events, people = simulate_events(network, 3_000, years=8)
    cohort = cohort_of(events, people)
    problem = problem_of(cohort, covariates="sex", stability_draws=0)
    few = Few.of(problem, fit_rates(problem), 10)

    onsets = cohort.onsets()
    onsets["sex"] = onsets["person"].map(people.set_index(people["person"].astype(str))["sex"])
    pairs = onsets.query("not prevalent").merge(onsets, on=["person", "sex"], suffixes=("", "_parent"))
    pairs = pairs.query("age > age_parent")
    gap = (pairs["age"] - pairs["age_parent"]).mask(pairs["prevalent_parent"], np.inf)
    pairs = pairs.assign(window=np.searchsorted([0.25, 1, 3], gap))
    names, structure = problem.names, few.candidates
    assert structure.edges >= 2
    for edge, (parent, child) in enumerate(zip(structure.edge_parent, structure.edge_transition, strict=True)):
        own = pairs[(pairs["condition_parent"] == names[parent]) & (pairs["condition"] == names[child])]
        expected = [[((own["window"] == window) & (own["sex"] == sex)).sum() for sex in "FM"] for window in range(4)]
        assert few.support.edges[edge][structure.timing.in_order, 1:].tolist() == expected
    earlier = pairs.query("condition == 'bb'").groupby("person").size()
    assert few.support.totals[names.index("bb")] == len(onsets.query("condition == 'bb' and not prevalent"))
    assert few.support.by_parent[names.index("bb"), :, :-1].sum() == earlier.sum()
    both = pairs.query("condition == 'bb'")["person"].duplicated().sum()
    to_bb = np.flatnonzero(structure.edge_transition == names.index("bb"))
    assert few.support.together[to_bb[0], 1] == few.support.together[to_bb[1], 0] == both > 0


@pytest.fixture(scope="module")
def varied():
    """Everybody may have `gout`. A test says who does."""
    rng, size = np.random.default_rng(0), 1_500
    start = rng.uniform(40, 70, size)
    return pd.DataFrame(
        {
            "person": range(size),
            "start_age": start,
            "end_age": start + 5,
            "sex": rng.choice(["F", "M"], size),
            "site": rng.choice(list("abcd"), size),
            "smoker": rng.integers(0, 2, size),
            "bmi": np.where(rng.random(size) < 0.2, np.nan, rng.normal(27, 4, size)),
        }
    )


def with_gout(people, groups):
    ill = pd.concat([people.query(who).head(count) for who, count in groups.items()])
    return cohort_of(pd.DataFrame({"person": ill["person"], "code": "gout", "age": ill["start_age"] + 2}), people)


@pytest.mark.parametrize(
    ("formula", "groups", "fixed"),
    [
        ("sex", {"sex == 'F'": 60, "sex == 'M'": 11}, []),
        ("sex", {"sex == 'F'": 60}, []),
        ("sex", {"sex == 'F'": 10, "sex == 'M'": 60}, ["sex[M]"]),
        ("site", {"site == 'a'": 50, "site == 'b'": 3, "site == 'c'": 20, "site == 'd'": 40}, ["site[b]", "site[c]"]),
        ("site", {"site == 'a'": 3, "site == 'b'": 50, "site == 'c'": 40, "site == 'd'": 20}, ["site[d]"]),
        ("1", {"sex == 'F'": 10, "sex == 'M'": 60}, []),
        ("smoker", {"smoker == 1": 60, "smoker == 0": 4}, ["smoker"]),
        ("bmi", {"bmi > 0": 60, "bmi != bmi": 4}, ["bmi[missing]"]),
        ("bmi", {"bmi > 0": 4, "bmi != bmi": 60}, ["bmi", "bmi[missing]"]),
        ("bands(age, 50, 60)", {"start_age < 47": 30, "49 < start_age < 57": 30, "start_age > 60": 5}, ["age>=60"]),
        (
            "sex * smoker",
            {
                f"sex == '{sex}' and smoker == {smokes}": 4 if smokes and sex == "M" else 30
                for sex in "FM"
                for smokes in (0, 1)
            },
            ["sex[M]:smoker"],
        ),
    ],
)
def test_only_the_terms_that_would_give_a_small_count_are_fixed(varied, formula, groups, fixed):
    assert blank_terms(release(with_gout(varied, groups), covariates=formula, modifiers="1").tables, "gout") == fixed


def test_components_are_fixed_where_what_they_are_made_of_rests_on_few(varied):
    cohort = with_gout(varied, {"sex == 'F'": 60, "sex == 'M'": 3})
    assert len(blank_terms(release(cohort, covariates="sex + smoker", components=2).tables, "gout")) == 2


@pytest.mark.parametrize(("column", "common", "rare"), [("sex", "F", "M"), ("sex", "M", "F"), ("smoker", 1, 0)])
def test_a_rare_group_keeps_a_low_risk_and_the_total_is_kept(varied, column, common, rare):
    cohort = with_gout(varied, {f"{column} == {common!r}": 300, f"{column} == {rare!r}": 2})
    network = release(cohort, covariates=column).network
    years = 5 - 3 * varied["person"].astype(str).isin(cohort.onsets()["person"])
    expected = (network.rates(varied, np.zeros((len(varied), 1)))[:, 0] * years).groupby(varied[column]).sum()
    assert expected.sum() == pytest.approx(300, abs=2)
    assert 4 < expected[rare] < 9


def test_nothing_changes_where_nothing_rests_on_few():
    network = written_network({"aa": 0.1, "bb": 0.1}, hazard_ratios={("aa", "bb"): 3})
    cohort = cohort_of(*simulate_events(network, 8_000, years=8))
    exact, safe = mm.FunctionalCTBN(stability_draws=0).fit(cohort), release(cohort)
    for name in ("edges", "edge_timing", "edge_modifiers", "coefficients", "path", "cross_validation"):
        pd.testing.assert_frame_equal(safe.tables[f"{name}.csv"].rows, getattr(exact, f"{name}_"))
    np.testing.assert_array_equal(safe.network.parents.coefficients, exact.network_.parents.coefficients)


def test_python_returns_the_exact_fit_whatever_the_rule():
    fits = [mm.FunctionalCTBN(covariates="sex + site", stability_draws=0) for _ in range(2)]
    events, people = twin(3)
    for model, small_count in zip(fits, (0, 20), strict=True):
        model.fit(cohort_of(events[~events["code"].isin(["kuru", "palsy"])], people, small_count=small_count))
    assert fits[0].to_dict() == fits[1].to_dict()
    assert "site[islet]" in fits[1].coefficients_["term"].tolist()
    lupus = fits[1].coefficients_.query("child == 'lupus' and parent == '' and term == 'sex[M]'")
    assert np.exp(2 * lupus["estimate"].item()) == pytest.approx(3 / 67, rel=0.5)


def test_a_loading_rests_on_the_onsets_that_its_condition_shares_with_others():
    people = pd.DataFrame({"person": range(600), "start_age": START, "end_age": END})
    groups = {"first": range(100), "second": range(60, 160), "apart": range(157, 260)}
    events = pd.concat(
        pd.DataFrame({"person": who, "code": code, "age": START + 1 + later})
        for later, (code, who) in enumerate(groups.items())
    )
    problem = problem_of(cohort_of(events, people), stability_draws=0)
    assert problem.nodes["condition"][Few.of(problem, fit_rates(problem), 10).loadings].tolist() == ["apart"]


def test_of_two_parents_that_differ_by_a_few_events_one_is_left_out():
    people = pd.DataFrame({"person": range(2_000), "start_age": START, "end_age": END})
    groups = {"wide": range(400), "narrow": range(200), "child": [*range(60), *range(200, 204), *range(400, 430)]}
    events = pd.concat(pd.DataFrame({"person": who, "code": code}) for code, who in groups.items())
    events["age"] = np.where(events["code"] == "child", START + 4, START - 5)
    edges = release(cohort_of(events, people), require=["wide->child", "narrow->child"]).tables["edges.csv"]
    assert set(edges.exact["parent"]) == {"wide", "narrow"}
    assert edges.rows["parent"].tolist() == ["wide"]


@pytest.mark.parametrize(
    "settings", [{}, {"lag": 0.5}, {"windows": "none"}, {"predict_with": "penalised"}, {"penalty": 0}, "panel"], ids=str
)
def test_a_strict_rule_moves_no_ratio_far_under_any_setting(settings):
    is_panel = settings == "panel"
    cohort = panel_of(*small_panel(1_000)) if is_panel else cohort_of(*small_tables(1_500))
    safe = release(cohort, largest=40, **({} if is_panel else settings))
    assert "pooled" in " ".join(safe.notes)
    both = safe.tables["edges.csv"].rows.merge(safe.tables["edges.csv"].exact, on=KEYS, suffixes=("", "_exact"))
    assert len(both)
    assert both["hazard_ratio"].between(both["low_exact"], both["high_exact"]).all()
    assert (safe.tables["edge_timing.csv"].rows.query("events > 0")["events"] > 40).all()
    assert all(np.isfinite(root).all() for root in safe.network.uncertainty.values())


def test_the_design_holds_no_extreme_value_and_its_cells_hold_everybody(varied):
    people = varied.assign(bmi=np.where(varied["person"] < 15, 90.0, varied["bmi"]))
    cohort, settings = with_gout(people, {"sex == 'F'": 60}), ProgressionSettings(covariates="bmi + site")
    assert fit_design(cohort, settings, []).ranges["bmi"][1] == 90
    design = fit_design(cohort, settings, [], fewest=21)
    assert 33 < design.ranges["bmi"][1] < 45
    assert Cells.of(design, profiles_of(cohort.shards[0].load())).shares.sum() == pytest.approx(2)
