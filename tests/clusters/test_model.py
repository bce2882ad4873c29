"""The estimator's conventions, and the faults that users of neighbouring tools have met."""

import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import multimorbid as mm
from multimorbid.clusters import condition_pairs
from multimorbid.simulation import simulate_clusters
from tests.clusters.cohorts import awkward, cohort_of, fitted, small


@pytest.mark.parametrize("objective", ["pairs", "matrix"])
def test_row_order_duplicates_and_threads_change_nothing(objective):
    cohort, truth = small()
    model = fitted(objective)
    with mm.using(threads=3):
        mixed = cohort_of(pd.concat([truth.events] * 2).sample(frac=1, random_state=0), truth.people[::-1])
        again = clone(model).fit(mixed)
    with mm.using(threads=1):
        assert clone(model).fit(cohort).to_dict() == again.to_dict() == model.to_dict()
        assert_frame_equal(again.links(mixed), model.links(cohort), check_exact=True)
    assert np.allclose(model.weights_.sum(axis=1), 1)


def test_a_persons_scores_depend_on_nobody_else_and_refit_nothing():
    cohort, truth = small()
    model = fitted()
    saved, everyone = model.to_dict(), model.transform(cohort)
    few = truth.people.query("sex == 'F'").head(7)
    found = model.transform(cohort_of(truth.events[truth.events["person"].isin(few["person"])], few))
    assert set(found.index) == set(few["person"].astype(str))
    assert_frame_equal(found, everyone.loc[found.index], check_exact=True)
    assert model.to_dict() == saved
    assert_frame_equal(clone(model).fit_transform(cohort), everyone)


def test_people_without_onsets_score_zero():
    cohort, _ = small()
    scores = fitted().transform(cohort)
    assert len(scores) == len(cohort)
    assert np.isfinite(scores).all(axis=None)
    healthy = scores.drop(cohort.onsets().query("not prevalent")["person"].unique())
    assert len(healthy)
    assert not healthy.any(axis=None)


def test_time_courses_add_up_to_the_scores():
    cohort, _ = small()
    courses = fitted().time_courses(cohort, people=[5, 17, 300, 301])
    totals = courses.groupby(["person", "stratum", "cluster"])["value"].sum()
    assert set(courses["person"]) <= {"5", "17", "300", "301"}
    assert np.allclose(totals, fitted().transform(cohort).stack([0, 1])[totals.index], atol=1e-5)
    with pytest.raises(mm.InputError, match="no person 'nobody'"):
        fitted().time_courses(cohort, people=["nobody"])


def test_a_saved_model_gives_the_same_answers():
    cohort, _ = small()
    saved = json.loads(json.dumps(fitted().to_dict(), allow_nan=False))
    assert_frame_equal(mm.TemporalNMF.from_dict(saved).links(cohort), fitted().links(cohort), check_exact=True)
    with pytest.raises(mm.InputError, match="newer"):
        mm.TemporalNMF.from_dict(saved | {"format": 3})
    with pytest.raises(mm.InputError, match="not a saved model"):
        mm.TemporalNMF.from_dict({"format": 1})


@pytest.mark.parametrize("objective", ["pairs", "matrix"])
@pytest.mark.parametrize("rank", [1, 7, 8])
def test_extreme_ranks_give_no_nan(objective, rank):
    cohort = awkward(0)
    model = mm.TemporalNMF(rank=rank, objective=objective, cluster_resamples=1).fit(cohort)
    assert model.weights_.shape == (2 * rank, 8)
    assert np.allclose(model.weights_.sum(axis=1), 1)
    assert np.isfinite(model.transform(cohort)).all(axis=None)
    assert model.links(cohort)[["kappa", "tau"]].notna().all(axis=None)


@pytest.mark.parametrize("objective", ["pairs", "matrix"])
@pytest.mark.parametrize("rank", ["auto", 2])
@pytest.mark.parametrize("shared", [False, True])
def test_conditions_that_never_meet_or_that_everyone_has(objective, rank, shared):
    rows = [(n, code, 40 + n % 9) for n in range(60) for code in ("abc" if shared else "abc"[n % 3])]
    people = pd.DataFrame({"person": range(60), "start_age": 20, "end_age": 70})
    cohort = cohort_of(pd.DataFrame(rows, columns=["person", "code", "age"]), people)
    model = mm.TemporalNMF(rank=rank, objective=objective).fit(cohort)
    assert len(model.weights_) == (0 if rank == "auto" else 2)
    assert np.isfinite(model.weights_.to_numpy(float)).all()
    assert not model.links(cohort)["in_network"].any()
    assert len(model.transform(cohort)) == 60
    assert not (condition_pairs(cohort)["relative_risk"] > 1).any()


def test_one_resample_is_not_perfectly_stable():
    model = mm.TemporalNMF(rank=4, cluster_resamples=1).fit(small(rank=0)[0])
    assert model.summary_["stability"].max() < 0.95
    assert mm.TemporalNMF(rank=4, cluster_resamples=0).fit(small()[0]).summary_["stability"].isna().all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rank": 31}, "above the number of conditions, 30"),
        ({"rank": 0}, "at least 1"),
        ({"by": "region"}, "Choose from: sex, none"),
        ({"objective": "tensor"}, "--objective"),
        ({"search_ranks": (2, 3), "cluster_resamples": 1}, "at least 2"),
        ({"search_sigmas": (2, 3)}, "needs --pairs"),
        ({"search_cuts": (0.5,)}, "needs --directed-pairs"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(mm.InputError, match=message):
        mm.TemporalNMF(**settings).fit(small()[0])


def test_an_unsuitable_cohort_is_refused():
    cohort, truth = small()
    with pytest.raises(NotFittedError):
        mm.TemporalNMF().transform(cohort)
    with pytest.raises(mm.InputError, match="none of the conditions"):
        fitted().transform(awkward(0))
    with pytest.raises(mm.InputError, match="fitted by sex"):
        fitted().links(cohort_of(truth.events, truth.people.drop(columns="sex")))
    with pytest.raises(mm.InputError, match="a few groups"):
        mm.TemporalNMF(by="bmi").fit(cohort_of(truth.events, truth.people.assign(bmi=truth.people.index / 7)))


def test_results_are_exact_and_carry_their_counts():
    cohort, truth = small()
    women = cohort.where("sex", "F")
    onsets = pd.Series(women.onsets_of, women.conditions["condition"])
    weights, (stratum, _) = fitted().intervals_.query("stratum == 'F'"), fitted().strata_
    assert weights["onsets"].tolist() == onsets[weights["condition"]].tolist()
    assert np.allclose(stratum.rarity, np.log(len(women) / onsets[stratum.conditions]))
    exact = cohort_of(truth.events, truth.people, small_count=0)
    assert_frame_equal(fitted().links(exact), fitted().links(cohort), check_exact=True)
    assert_frame_equal(condition_pairs(exact), condition_pairs(cohort), check_exact=True)
    assert condition_pairs(cohort)["people"].between(1, 10).any()


def test_medicines_join_their_cluster_and_keep_their_kind():
    _, truth = small()
    treated = truth.weights.loc[1].idxmax()
    given = truth.events.query("code == @treated[:3]").assign(code="metformin", system="medicine")
    cohort = cohort_of(pd.concat([truth.events.assign(system="icd10"), given]), truth.people)
    weights = mm.TemporalNMF(rank=5, by=None, cluster_resamples=0).fit(cohort).intervals_
    best = weights.sort_values("weight").drop_duplicates("condition", keep="last").set_index("kind")
    assert best.loc["medicine", "cluster"] == best["cluster"][best["condition"] == treated].item()


def test_it_shows_itself_in_a_notebook():
    assert fitted().summary_["name"][0] in fitted()._repr_mimebundle_()["text/html"]
    assert repr(mm.TemporalNMF(rank=3)) == "TemporalNMF(rank=3)"


def test_the_simulator_makes_parts_of_one_cohort():
    first, second = (simulate_clusters(2_000, first_person=at, onsets=8) for at in (0, 2_000))
    assert not set(first.people["person"]) & set(second.people["person"])
    assert_frame_equal(first.weights > 0, second.weights > 0)
    assert_frame_equal(first.events, simulate_clusters(2_000, onsets=8).events)
    cohort = cohort_of(first.events, first.people)
    assert cohort.onsets_of.sum() / len(cohort) == pytest.approx(8, rel=0.07)
    assert first.people["death"].notna().any()
    assert cohort.onsets()["prevalent"].any()


@pytest.mark.parametrize(("options", "conditions"), [({"demo": True}, "blocks"), ({"conditions": 1_200}, "categories")])
def test_simulated_codes_are_known_and_respect_sex(options, conditions):
    truth = simulate_clusters(3_000, **options)
    cohort = cohort_of(truth.events, truth.people, conditions=conditions)
    assert set(cohort.conditions["condition"]) <= set(truth.weights.columns)
    assert len(cohort.onsets()) >= 0.999 * len(truth.events.drop_duplicates(["person", "code"]))
    for sex, other in ("FM", "MF"):
        assert not cohort.where("sex", sex).people_with[cohort.conditions["sex"] == other].any()
