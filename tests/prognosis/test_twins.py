"""Matching, risks and ratios against literal loops, lifelines and statsmodels."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import AalenJohansenFitter, CoxPHFitter
from scipy.stats import chi2

import multimorbid as mm
from multimorbid.prognosis import balance
from multimorbid.prognosis.matching import matched
from multimorbid.prognosis.poisson import rate_ratios
from tests.description.cohorts import awkward, cohort_of, nafld
from tests.description.literal import people_of

AFTER = "E11"
WINDOWS = [(0, 0.25), (0.25, 1), (1, 3), (3, np.inf)]


@pytest.fixture(scope="module")
def cohort():
    events, people = awkward(0, 900)
    deathbed = people.dropna(subset="death_date").head(15)
    last = pd.DataFrame({"person": deathbed["person"], "date": deathbed["death_date"], "code": AFTER})
    return cohort_of(pd.concat([events, last]), people, washout=0.5)


@pytest.fixture(scope="module")
def followed(cohort):
    return mm.follow(cohort, AFTER, years=[0.5, 2, 4], adjust_for="bmi,region")


def rows_of(cohort, after):
    """Each matched row, with its person."""
    condition = cohort.conditions["condition"].tolist().index(after)
    people = people_of(cohort)
    for part in cohort.shards:
        shard = part.load()
        own = [next(people) for _ in range(len(shard))]
        for who, *rest in zip(*matched(shard, condition, cohort.has_calendar), strict=True):
            yield own[who], *rest


def waits(cohort, outcome, side):
    """How long each row of a side is at risk, how that ends (1 the outcome, 2 death), its weight and its half."""
    rows = []
    for person, age, until, is_diagnosed, weight in rows_of(cohort, AFTER):
        onset = person.death if outcome == "death" else person.firsts.get(outcome, [np.inf])[0]
        if is_diagnosed == side and onset >= age:
            ending = 1 if onset <= until else 2 * (person.death == until)
            rows.append((min(onset, until) - age, ending, weight, 0.5 if onset == age and outcome != "death" else 1))
    return pd.DataFrame(rows, columns=["wait", "ending", "weight", "half"])


def aalen_johansen(rows, years):
    weight, surviving, risk = rows["weight"] * rows["half"], 1.0, 0.0
    for time in np.unique(rows["wait"][(rows["wait"] <= years) & (rows["ending"] > 0)].round(7)):
        now, at_risk = rows["wait"].round(7) == time, weight[rows["wait"].round(7) >= time].sum()
        risk += surviving * weight[now & (rows["ending"] == 1)].sum() / at_risk
        surviving *= 1 - weight[now & (rows["ending"] > 0)].sum() / at_risk
    return risk


def test_comparators_are_alike_observed_and_free_of_it_then(cohort):
    cases, weights = 0, 0.0
    for person, age, until, is_diagnosed, weight in rows_of(cohort, AFTER):
        assert any(start < age <= end == until for start, end in person.periods)
        if is_diagnosed:
            case, cases = person, cases + 1
            assert person.onsets[AFTER] == age
        else:
            weights += weight
            assert age == case.onsets[AFTER] < person.firsts.get(AFTER, [np.inf])[0]
            assert person.level("sex", age) == case.level("sex", age)
            assert abs(person.birth - case.birth) <= 2.5
    assert cases == sum(AFTER in person.onsets for person in people_of(cohort))
    assert 0.8 * cases < weights <= cases + 1e-9


@pytest.mark.parametrize("outcome", ["I10", "F32", "death"])
def test_risks_and_matched_counts(cohort, followed, outcome):
    diagnosed, comparators = waits(cohort, outcome, True), waits(cohort, outcome, False)
    assert ((diagnosed["wait"] == 0) & (diagnosed["ending"] == 1)).any()
    for row in followed.risks[followed.risks["outcome"] == outcome].itertuples():
        assert row.risk == pytest.approx(aalen_johansen(diagnosed, row.years), rel=0.005)
        assert row.comparison_risk == pytest.approx(aalen_johansen(comparators, row.years), rel=0.005)
        assert (row.people, row.at_risk) == (diagnosed["half"].sum(), (diagnosed["wait"] >= row.years).sum())
    ratios = followed.ratios.query("outcome == @outcome and adjustment == 'adjusted'")
    for row, (since, until) in zip(ratios.itertuples(), [(0, np.inf), *WINDOWS], strict=True):
        wanted = []
        for rows in (diagnosed, comparators):
            is_inside = rows["wait"].between(since, until, "both" if row.since == 0 else "right")
            wanted += [
                rows["half"][is_inside & (rows["ending"] == 1)].sum(),
                (rows["wait"].clip(since, until) - since).sum(),
            ]
        assert [row.events, row.person_years, row.comparison_events, row.comparison_person_years] == pytest.approx(
            wanted, abs=1e-3
        )


@pytest.mark.parametrize("outcome", ["I10", "death"])
def test_the_whole_cohort_s_counts(cohort, followed, outcome):
    events, years, tied = np.zeros(5), np.zeros(5), 0
    for person in people_of(cohort):
        diagnosed, is_prevalent = person.firsts.get(AFTER, (np.inf, False))
        onset = person.death if outcome == "death" else person.firsts.get(outcome, [np.inf])[0]
        since = [diagnosed + (0 if is_prevalent else start) for start, _ in WINDOWS]
        for start, end in person.periods:
            tied += start < onset == diagnosed <= end
            for stage, (low, high) in enumerate(zip([0, *since], [*since, np.inf], strict=True)):
                years[stage] += max(min(end, high, onset) - max(start, low), 0)
                events[stage] += max(start, low) < onset <= min(end, high)
    moved = tied if outcome == "death" else tied / 2
    rows = followed.ratios.query("outcome == @outcome and adjustment != 'adjusted'")
    assert rows["events"].tolist() == [events[1:].sum()] * 2 + [events[1] + moved, *events[2:]]
    assert rows["comparison_events"].tolist() == [events[0]] * 2 + [events[0] - moved] * 4
    assert rows["person_years"].tolist() == pytest.approx([years[1:].sum()] * 2 + [*years[1:]], abs=1e-3)
    assert rows["comparison_person_years"].tolist() == pytest.approx([years[0]] * 6)
    assert rows["hazard_ratio"].iloc[0] == pytest.approx(events[1:].sum() / years[1:].sum() / (events[0] / years[0]))


def test_the_poisson_fit_is_a_glm_s():
    rng = np.random.default_rng(0)
    years = rng.uniform(10, 200, (1, 2, 6, 1))
    events = rng.poisson(years * rng.uniform(0.05, 0.3, (6, 1)) * np.array([1, 1.3])[:, None, None])
    design = np.column_stack([np.repeat([0, 1], 6), np.tile(np.eye(6), (2, 1))])
    full, null = (
        sm.GLM(events.ravel(), each, sm.families.Poisson(), exposure=years.ravel()).fit()
        for each in (design, design[:, 1:])
    )

    wanted = [*np.exp([full.params[0], *full.conf_int()[0]]), chi2.sf(null.deviance - full.deviance, 1)]
    assert rate_ratios(events, years).ravel() == pytest.approx(wanted, rel=1e-5)


@pytest.fixture(scope="module")
def real(data):
    events, people, cohort = nafld(data)
    people = people.set_index("id")
    first = events.groupby(["id", "event"])["days"].min().unstack().reindex(people.index).fillna(np.inf)
    first["death"] = people["futime"].where(people["status"] == 1, np.inf)
    return people, first, cohort, mm.follow(cohort, "diabetes", adjust_for="bmi")


@pytest.mark.parametrize("outcome", ["heart failure", "dyslipidemia", "death"])
def test_cumulative_incidence_is_lifelines_on_nafld(real, outcome):
    people, first, _, followed = real
    start = first["diabetes"]
    kept = (start > 0) & (start <= people["futime"]) & (first[outcome] >= start)
    ending = np.where(first[outcome] <= people["futime"], 1, 2 * people["status"])
    rows = pd.DataFrame({"wait": np.minimum(first[outcome], people["futime"]) - start, "ending": ending})[kept]
    # Two copies of everyone, and one of each tie, halve the ties. lifelines wants no two times alike.
    rows = pd.concat([rows, rows[(rows["wait"] > 0) | (rows["ending"] != 1) | (outcome == "death")]])
    wait = rows["wait"] + 0.1 * (rows["ending"] != 1) + np.linspace(0.001, 0.01, len(rows))
    with warnings.catch_warnings(action="ignore"):
        fitted = AalenJohansenFitter(calculate_variance=False).fit(wait, rows["ending"], 1)
    for row in followed.risks[followed.risks["outcome"] == outcome].itertuples():
        assert row.risk == pytest.approx(fitted.cumulative_density_.loc[: row.years * 365.25].iloc[-1, 0], rel=0.003)


@pytest.mark.parametrize("outcome", ["heart failure", "death"])
def test_ratios_are_cox_s_on_nafld(real, outcome):
    people, first, _, followed = real
    leaves = np.minimum(first[outcome], people["futime"])
    switch = first["diabetes"].clip(0, leaves)
    sides = [people.assign(start=0, stop=switch, diabetes=0), people.assign(start=switch, stop=leaves, diabetes=1)]
    rows = pd.concat(side.assign(event=side["stop"] == first[outcome]) for side in sides).query("start < stop")
    rows = rows.assign(**{name: rows["age"] + rows[name] / 365.25 for name in ("start", "stop")}).reset_index()
    cox = CoxPHFitter().fit(
        rows[["start", "stop", "event", "diabetes", "male"]], "stop", "event", entry_col="start", strata="male"
    )
    wanted = cox.summary.loc["diabetes", ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]].tolist()
    found = followed.ratios.query("outcome == @outcome and adjustment == 'age and sex'").iloc[0]
    assert found[["hazard_ratio", "low", "high"]].tolist() == pytest.approx(wanted, rel=0.01)


@pytest.mark.parametrize(("sample", "tolerance"), [(100_000, 0.005), (2_500, 0.03)])
def test_overlap_weights_balance_what_was_known(real, monkeypatch, sample, tolerance):
    cohort = real[2]
    monkeypatch.setattr(balance, "_SAMPLE_ROWS", sample)
    model = balance.fit_propensity(cohort, cohort.conditions["condition"].tolist().index("diabetes"), ["bmi"])
    shards = [part.load() for part in cohort.shards]
    weights = np.concatenate([model.overlap_weights(shard, matched(shard, model.condition, False)) for shard in shards])
    rows = pd.DataFrame(
        {"side": side, "matched": weight, "obese": person.columns["bmi"] >= 30}
        | {name: person.firsts.get(name, [np.inf])[0] < age for name in ("htn", "nafld")}
        for person, age, _, side, weight in rows_of(cohort, "diabetes")
    )
    for name, limit in {"htn": tolerance, "nafld": tolerance, "obese": 0.03}.items():
        before, after = (
            np.diff(
                [np.average(rows[name][rows["side"] == side], weights=each[rows["side"] == side]) for side in (0, 1)]
            ).item()
            for each in (rows["matched"], weights)
        )
        assert before > 0.15
        assert abs(after) < limit


def test_row_order_and_threads_change_nothing():
    events, people = awkward(1)
    with mm.using(threads=1):
        first = mm.follow(cohort_of(events, people), AFTER)
    with mm.using(threads=2):
        second = mm.follow(cohort_of(events[::-1], people[::-1]), AFTER.lower())
    pd.testing.assert_frame_equal(first.curves, second.curves, check_exact=True)
    pd.testing.assert_frame_equal(first.all_ratios, second.all_ratios, check_exact=True)
