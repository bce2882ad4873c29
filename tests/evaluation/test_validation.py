"""Subgroups, other sites and years, decision curves, recalibration, and what is judged at all."""

import json
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.evaluation.holding_out import split
from multimorbid.evaluation.landmarks import find_landmarks
from multimorbid.inference import Predictor
from multimorbid.network import written_network
from multimorbid.settings.evaluation import EvaluationSettings
from multimorbid.settings.study import read_settings_file
from tests.evaluation.cohorts import TRUTH, cohort_of, tables
from tests.evaluation.test_evaluate import study_of

DOUBLED = TRUTH.with_onset_scaled("a", 2)


@cache
def two_sites():
    """In the south, `a` begins twice as fast."""
    (events, people), (more, others) = tables(6000), tables(6000, seed=1, network=DOUBLED)
    more, others = (rows.assign(person=rows["person"] + 6000) for rows in (more, others))
    return pd.concat([events, more]), pd.concat([people.assign(site="North"), others.assign(site="South")])


def dated(events, people):
    birth = pd.Series(
        pd.Timestamp("1945-01-01") + pd.to_timedelta(people["person"].to_numpy() % 3000, "D"), people["person"]
    )

    def on(rows, column):
        return birth[rows["person"]].to_numpy() + pd.to_timedelta((rows[column] * 365.25).round(), "D")

    ends = {name: on(people, f"{name}_age") for name in ("start", "end", "death")}
    return events[["person", "code"]].assign(date=on(events, "age")), people[["person", "sex"]].assign(
        birth=birth.array, **ends
    )


def of_a(rows, years=2):
    return rows.query("condition == 'a' and scope == 'new' and years == @years")


def test_diagnoses_are_reported_beside_fixed_ages_by_default():
    cohort, true = cohort_of(*tables(3000)), Predictor(TRUTH)
    both, alone = (mm.evaluate(cohort, saved_model=true, years=2, at=at) for at in ((), "onset"))
    assert (both.at, alone.at) == ("ages", "onset")
    assert both.summary["scope"].tolist() == ["new", "onset", "all"]
    beside, new = (
        each.scores.query("scope == @scope").drop(columns="scope") for each, scope in ((both, "onset"), (alone, "new"))
    )
    pd.testing.assert_frame_equal(beside.reset_index(drop=True), new.reset_index(drop=True))
    pd.testing.assert_frame_equal(both.calibration_onset, alone.calibration)


def test_a_subgroup_is_judged_as_a_cohort_of_its_own_would_be():
    cohort, options = cohort_of(*two_sites()), {"saved_model": Predictor(TRUTH), "years": 2, "at": [55, 60, 65, 70]}
    found = mm.evaluate(cohort, by="Site,age", **options)
    south = mm.evaluate(cohort.where("site", "South"), **options).scores.query("scope == 'new'")
    part = found.subgroups.query("level == 'South'").drop(columns=["by", "level"])
    pd.testing.assert_frame_equal(part.reset_index(drop=True), south.reset_index(drop=True))
    np.testing.assert_allclose(of_a(found.subgroups).query("by == 'site'")["observed_to_expected"], [1, 1.9], rtol=0.1)
    assert found.subgroup_summary["level"].tolist() == ["North", "South", "50 to 59", "60 to 69", "70 to 79"]


def test_a_site_that_is_held_out_is_not_fitted_to_and_its_level_is_named():
    events, people = two_sites()
    people = people.assign(site=people["site"].mask((people["site"] == "North") & (people["person"] % 2 == 0), "East"))
    model = mm.FunctionalCTBN(covariates="age + site", modifiers="1")
    found = mm.evaluate(cohort_of(events, people), model, hold_out="site=south", at="entry", years=2)
    np.testing.assert_allclose(of_a(found.scores)["observed_to_expected"], 1.9, rtol=0.12)
    assert any(note.endswith("as the average: South.") for note in found.notes)
    # The baseline has no edges and no site, so within a band of age and sex only the year of age is left to it.
    plain = mm.evaluate(cohort_of(events, people), model, at=[55, 60, 65], years=2).scores
    within = of_a(plain).set_index("model")["auc_within"]
    assert within["demographics"] == pytest.approx(0.5)
    assert 0.54 < within["fctbn"] < 0.65


def test_holding_out_a_date_fits_to_the_records_as_they_then_stood():
    events, people = dated(*tables(3000))
    cohort = cohort_of(events, people)
    train, test = split(cohort, EvaluationSettings(hold_out="2012-01-01"))
    eve = pd.Timestamp("2011-12-31")
    earlier = people[people["start"] < eve].assign(
        end=people["end"].clip(upper=eve), death=people["death"].where(people["death"] <= eve)
    )
    then = cohort_of(events[(events["date"] <= eve) & events["person"].isin(earlier["person"])], earlier)
    pd.testing.assert_frame_equal(train.onsets(), then.onsets())
    fits = [mm.FunctionalCTBN(max_parents=0).fit_rates(each).baseline.coefficients for each in (train, then)]
    np.testing.assert_allclose(*fits, atol=1e-3)
    for at in ("entry", "onset", (55.0, 60.0, 65.0)):
        years = find_landmarks(test, at, "abc", np.ones(1)).profiles["year"]
        assert 2011.99 < years.min() < 2012.05
    assert len(mm.evaluate(cohort, hold_out="2012-01-01", at="entry", years=2).scores) == 16
    with pytest.raises(mm.InputError, match="leaves nobody to fit to"):
        mm.evaluate(cohort, hold_out="1980-01-01")


def test_net_benefit_is_that_of_counting():
    events, people = tables(4000, censored=False)
    found = mm.evaluate(cohort_of(events, people), saved_model=Predictor(TRUTH), at="entry", years=5)
    onsets = events.pivot_table("age", "person", "code").reindex(people["person"]).to_numpy()
    had, got = (onsets <= people["start_age"].to_numpy()[:, None] + years for years in (0, 5))
    asked = people.assign(age=people["start_age"], **dict(zip("abc", had.T, strict=True)))[
        ["person", "age", "sex", *"abc"]
    ]
    risk = Predictor(TRUTH).predict(asked, [5], only=["b"], draws=0)["ever"].to_numpy()[~had[:, 1]]
    case, curve = got[~had[:, 1], 1], found.decision_curves.query("condition == 'b'")
    assert len(curve) > 8
    for row in curve.itertuples():
        gain = np.where(case, 1, -row.threshold / (1 - row.threshold))
        assert (row.net_benefit, row.treat_all) == pytest.approx(
            ((gain * (risk >= row.threshold)).mean(), gain.mean()), abs=1e-3
        )


def test_recalibration_undoes_a_wrong_level_and_slope_and_leaves_the_rest(tmp_path):
    stretched = TRUTH.parents.coefficients * np.where(TRUTH.parents.transition == 1, 2, 1)[:, None]
    baseline = TRUTH.baseline.coefficients * np.where(TRUTH.baseline.transition == 1, 2, 1)[:, None]
    wrong = replace(
        TRUTH,
        parents=replace(TRUTH.parents, coefficients=stretched),
        baseline=replace(TRUTH.baseline, coefficients=baseline),
    )
    wrong = wrong.with_onset_scaled("b", 10).with_onset_scaled("a", 0.5)
    (tmp_path / "other.json").write_text(json.dumps(mm.FunctionalCTBN.holding(wrong).to_dict()))
    study = study_of(tmp_path / "study", *tables(12_000))
    study.run("evaluate", saved_model=str(tmp_path / "other.json"), recalibrate=True, years=5)
    changes = study.table("recalibration.csv").set_index("condition")
    np.testing.assert_allclose(changes["slope"], [1, 0.5, 1, 1], rtol=0.15)
    np.testing.assert_allclose(changes["rate_ratio"].drop("b"), [2, 1, 1], rtol=0.08)
    scores = study.table("evaluation.csv").query("scope == 'new'").set_index(["model", "condition"])
    assert scores.loc[("fctbn", "a"), "observed_to_expected"] > 1.6
    np.testing.assert_allclose(scores.loc["recalibrated", "observed_to_expected"], 1, atol=0.1)
    person = {"have": ["a"], "profile": ["age=60", "sex=F"], "years": [5], "draws": 0}
    risks = study.predict(saved_model=str(study.path / "results" / "recalibrated.json"), **person)
    np.testing.assert_allclose(
        risks["ever"], Predictor(TRUTH).risk(["a"], {"age": 60, "sex": "F"}, [5])["ever"], rtol=0.1
    )


@pytest.mark.parametrize(("followed", "years"), [(1.5, [1]), (0.6, [0.5]), (5, [1, 2, 5])])
def test_landmarks_and_horizons_suit_a_short_study(followed, years):
    events, people = tables(6000, censored=False)
    end = np.minimum(people["end_age"], people["start_age"] + followed)
    people = people.assign(end_age=end, death_age=people["death_age"].where(people["death_age"] <= end))
    events = events[events["age"] <= end.set_axis(people["person"])[events["person"]].to_numpy()]
    found = mm.evaluate(cohort_of(events, people), saved_model=Predictor(TRUTH))
    new = found.summary.query("scope == 'new'")
    assert (found.at, new["years"].tolist(), set(new["conditions"])) == ("entry", years, {4})
    assert any("followed far enough" in note for note in found.notes) == (followed < 5)


def test_meps_is_judged_by_default(data):
    events, people = (pd.read_csv(data / "meps" / f"{name}.csv.gz", dtype=str) for name in ("events", "people"))
    common = events[events["code"].isin(events["code"].value_counts().index[:8])]
    cohort = mm.Cohort.from_records(mm.read(common, people=people), washout=0.5, conditions="as-is")
    summary = mm.evaluate(cohort).summary.query("model == 'fctbn' and scope != 'all'")
    assert summary[["years", "scope"]].to_numpy().tolist() == [[1, "new"], [1, "onset"]]
    assert summary["auc"].between(0.6, 0.9).all()


def test_an_outcome_without_a_rate_is_named_and_not_judged():
    partial = written_network({"a": 0.05, "b": 0.05, "c": 0.02}, death=0.02).with_onset_scaled("c", 0)
    found = mm.evaluate(cohort_of(*tables(3000)), saved_model=Predictor(partial), years=2)
    assert set(found.scores["condition"]) == {"a", "b", "death"}
    assert "no rate for these, so they are not judged: c." in " ".join(found.notes)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return study_of(tmp_path_factory.mktemp("sites"), *two_sites()).run("progression", covariates="age + site")


def test_a_loaded_model_is_the_fitted_one(study):
    fitted = mm.FunctionalCTBN(covariates="age + site", folds=4).fit(study.cohort)
    loaded = mm.FunctionalCTBN.from_dict(json.loads(json.dumps(fitted.to_dict(), allow_nan=False)))
    assert loaded.get_params() == fitted.checked()
    assert vars(loaded).keys() == vars(fitted).keys() - {"cohort_digest_"}
    for name, value in vars(loaded).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(value, getattr(fitted, name).reset_index(drop=True), check_index_type=False)
        elif name.endswith("_") and name != "network_":
            assert value == getattr(fitted, name)


def test_a_studys_model_keeps_its_formula_and_released_edges(study):
    alone = mm.FunctionalCTBN.from_dict(study.saved("progression.json"))
    for model in (study.progression, alone):
        assert model.covariates == "age + site"
        pd.testing.assert_frame_equal(model.edges_, study.table("edges.csv"), check_dtype=False, rtol=1e-4)
    assert len(study.progression.coefficients_) > len(alone.edges_) > 0
    assert of_a(mm.evaluate(study.cohort, study.progression, at=60, years=2).scores)["auc_within"].iloc[0] > 0.54
    forgetful = mm.FunctionalCTBN.from_dict(
        {name: part for name, part in alone.to_dict().items() if name != "settings"}
    )
    with pytest.raises(mm.InputError, match="saved without its formula"):
        mm.evaluate(study.cohort, forgetful)


def test_a_model_is_not_judged_on_the_people_it_was_fitted_to(study, tmp_path):
    file = study.path / "results" / "progression.json"
    for saved in (study.path, file, study.progression, mm.FunctionalCTBN(max_parents=0).fit(study.cohort)):
        with pytest.raises(mm.InputError, match="fitted on this cohort"):
            mm.evaluate(study.cohort, saved_model=saved)
    for saved in (study.path, shutil.copy(file, tmp_path / "copy.json")):
        with pytest.raises(mm.InputError, match="fitted on this cohort"):
            study.run("evaluate", saved_model=str(saved))


def test_a_network_among_clusters_stands_beside_the_other_and_is_judged_on_new_people(tmp_path, monkeypatch):
    made = mm.simulation.simulate_clusters(4000, conditions=20, rank=4)
    options = {
        "rank": 4,
        "by": "none",
        "cluster_resamples": 0,
        "stability_draws": 0,
        "skip": "describe,evaluate,report",
    }
    study = mm.Study.create(made.events, tmp_path, people=made.people, **options)
    before = study.saved("progression.json")
    study.run("progression", nodes="clusters", stability_draws=0)
    assert study.saved("progression.json") == before
    nodes = set(study.saved("cluster_progression.json")["conditions"])
    assert nodes == {"C1", "C2", "C3", "C4"}
    assert nodes <= set(study.predict(nodes="clusters", profile=["age=60"], draws=0)["condition"])
    seen, fit = [], mm.TemporalNMF.fit
    monkeypatch.setattr(mm.TemporalNMF, "fit", lambda self, cohort: seen.append(cohort.digest) or fit(self, cohort))
    study.run("evaluate", nodes="clusters", years=5, at="entry")
    assert seen == [study.cohort.split(0.25)[0].digest]
    assert nodes & set(study.table("evaluation.csv")["condition"])
    assert "cluster_progression" not in read_settings_file(tmp_path / "study.toml")
