"""Awkward covariates, conditions and settings give a sound fit or a message that names the cause."""

import json

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.compute import checkpoints, checkpoints_in
from multimorbid.progression.likelihood.exact import poisson
from multimorbid.progression.problem import TooLittleData
from tests.progression.cohorts import KEYS, cohort_of, small_tables

STATES = [[0, 0, 0], [1, 0, 1]]


def fitted(events=None, people=None, **settings):
    tables = small_tables(1500)
    cohort = cohort_of(tables[0] if events is None else events, tables[1] if people is None else people)
    model = mm.FunctionalCTBN(**{"stability_draws": 0} | settings).fit(cohort)
    assert np.isfinite(model.coefficients_[["penalised", "estimate", "standard_error"]]).all(axis=None)
    assert np.isfinite(model.edges_[["hazard_ratio", "low", "high"]].astype(float)).all(axis=None)
    assert not any("converge" in note for note in model.notes_)
    json.dumps(model.to_dict(), allow_nan=False)
    return model


def rates(model, **profile):
    return model.network_.rates(pd.DataFrame([{"age": 60, "sex": "F"} | profile] * 2), STATES)


def notes(model):
    return " ".join(model.notes_)


@pytest.mark.parametrize(("scale", "origin"), [(365.25, 0), (1e-9, 0), (1, 2000), (1e12, 0)])
def test_units_and_origin_change_nothing(scale, origin):
    people = small_tables(1500)[1]
    moved = fitted(people=people.assign(bmi=people["bmi"] * scale + origin), covariates="age + bmi")
    assert rates(moved, bmi=30 * scale + origin) == pytest.approx(
        rates(fitted(covariates="age + bmi"), bmi=30), rel=0.01
    )


def test_people_with_missing_covariates_are_kept():
    people = small_tables(1500)[1]
    people = people.assign(bmi=people["bmi"].mask(people.index % 3 == 0), sex=people["sex"].mask(people.index < 5))
    model = fitted(people=people, covariates="age + sex + bmi")
    assert "no value for bmi are kept, and have a term" in notes(model)
    assert "no value for sex are kept, and count as average" in notes(model)
    assert model.edges_.merge(fitted().edges_, on=KEYS).eval("events_x == events_y").all()
    assert np.isfinite(rates(model, bmi=np.nan, sex=None)).all()


def test_a_level_with_no_events_and_a_rare_one():
    events, people = small_tables(1500)
    quiet = people.index[~people.index.isin(events["person"]) & people["death_age"].isna()][:60]
    site = np.where(people.index.isin(quiet), "quiet", np.where(people.index < 4, "rare", "usual"))
    model = fitted(people=people.assign(site=site), covariates="age + site")
    assert rates(model, site="quiet")[0, 0] < 0.3 * rates(model, site="usual")[0, 0]
    assert "site[rare]" in model.network_.design.baseline_names
    with pytest.raises(mm.InputError, match="usual"):
        model.risk(profile={"age": 60, "site": "usaul"})


def test_identical_and_constant_columns_are_named():
    people = small_tables(1500)[1]
    model = fitted(people=people.assign(twin=2 * people["bmi"], flat=1.0), covariates="bmi + twin + flat")
    assert "twin is left out" in notes(model)
    assert "flat is left out" in notes(model)
    assert model.network_.design.baseline_names == ["intercept", "bmi"]


def test_three_people_give_a_finite_model_and_one_is_too_few():
    events = pd.DataFrame({"person": 0, "code": ["aa", "bb", "cc"], "age": [50, 55, 57]})
    rules = {"small_count": 0, "until_last_record": True}
    three = cohort_of(pd.concat([events.assign(person=person) for person in range(3)]), None, **rules)
    assert "NaN" not in json.dumps(mm.FunctionalCTBN().fit(three).to_dict())
    with pytest.raises(TooLittleData, match="Too few people"):
        mm.FunctionalCTBN().fit(cohort_of(events, None, **rules))


def test_conditions_that_everybody_nearly_nobody_or_the_same_people_have():
    events, people = small_tables(1500)
    everybody = pd.DataFrame({"person": people["person"], "code": "always", "age": people["start_age"]})
    twin = events.query("code == 'asthma'").assign(code="wheeze")
    model = fitted(pd.concat([events, everybody, twin, everybody.head(3).assign(code="rarity")]))
    assert "rarity" not in model.network_.conditions
    assert "covariate: always, asthma, wheeze" in notes(model)  # Nobody can lose wheeze without having asthma.
    assert not {"always", "wheeze"} & set(model.edges_["parent"])
    assert ("asthma", "back", "onset") in model.edges_.set_index(KEYS).index


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ({"covariates": "I(age) * SEX"}, ["I(age)", "sex[M]", "I(age):sex[M]"]),
        ({"covariates": "np.log(bmi) + I(bmi > 30)"}, ["np.log(bmi)", "I(bmi > 30)"]),
        (
            {"covariates": "bands(age, 50, 65) + poly(bmi, 2)"},
            ["age>=50", "age>=65", "poly(bmi, 2)", "poly(bmi, 2)[curve 1]"],
        ),
        ({"covariates": "1", "modifiers": "sex"}, ["sex[M]"]),
        ({"covariates": ".", "components": 1}, ["component"]),
        ({"covariates": "bmi + sex", "components": 2, "kernel_pca": True}, ["component[1]", "component[2]"]),
    ],
)
def test_formulas_and_their_saved_form(given, names):
    model = fitted(**given)
    assert model.network_.design.baseline_names == ["intercept", *names]
    opened = mm.FunctionalCTBN.from_dict(json.loads(json.dumps(model.to_dict())))
    assert (rates(opened, bmi=31) == rates(model, bmi=31)).all()
    assert opened.to_dict() == model.to_dict()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"covariates": "age + bim"}, "'bim'.*bmi"),
        ({"covariates": "year"}, "no dates of birth"),
        ({"covariates": "log(sex)"}, "sex holds text"),
        ({"covariates": "I(bmi * age)"}, "one variable"),
        ({"covariates": "age + (sex"}, "Cannot read"),
        ({"covariates": "y ~ age"}, "right-hand side"),
        ({"covariates": "print(bmi)"}, "calls print"),
        ({"covariates": "spline(bmi, 99)"}, "from 1 to 12"),
        ({"require": "asthma"}, "takes edges"),
        ({"forbid": "astma->back"}, "nearest: asthma"),
        ({"require": "asthma->back", "forbid": "asthma->back"}, "both"),
        ({"penalty": -1}, "--penalty"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(mm.InputError, match=message):
        fitted(**given)


@pytest.mark.parametrize("years", [0.0, 5.0])
def test_no_time_at_risk_or_no_onsets_is_too_little(years):
    people = pd.DataFrame({"person": range(50), "start_age": 50.0, "end_age": 50.0 + years, "sex": "F"})
    with pytest.raises(mm.InputError, match="Too few people"):
        fitted(people[["person"]].assign(code="asthma", age=50.0), people)


def test_edges_may_be_required_or_forbidden():
    edges = fitted(require="Back->colitis", forbid="asthma->*").edges_
    assert "asthma" not in set(edges["parent"])
    assert ("back", "colitis", "onset") in edges.set_index(KEYS).index
    assert fitted(max_parents=0).edges_.empty
    assert fitted(penalty=1e6).edges_.empty


def test_row_order_and_threads_change_nothing():
    events, people = small_tables()
    with mm.using(threads=1):
        first = fitted(events, people, stability_draws=20)
    with mm.using(threads=3):
        second = fitted(events.sample(frac=1, random_state=0), people[::-1], stability_draws=20)
    assert first.to_dict() == second.to_dict()
    pd.testing.assert_frame_equal(first.edges_, second.edges_, check_exact=True)


def test_a_resumed_fit_repeats_no_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_WORTH_KEEPING_SECONDS", 0)
    with checkpoints_in(tmp_path):
        first = fitted()
    for name in ("score", "information", "group_scores"):
        monkeypatch.delattr(poisson.PoissonRates, name)
    with checkpoints_in(tmp_path):
        assert fitted().to_dict() == first.to_dict()
