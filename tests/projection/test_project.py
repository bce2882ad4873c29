from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

import multimorbid as mm
from benchmarks.projection_accuracy import compared
from multimorbid.cli import main
from multimorbid.network import written_network
from tests.description.cohorts import cohort_of, gompertz, lives, recorded
from tests.description.test_stage import study_of


def network_with(a=0.05):
    ratios = {("a", "b"): 4, ("b", "death"): 3}
    return written_network({"a": a, "b": 0.02, "c": 0.1}, death=0.02, hazard_ratios=ratios)


@cache
def tables(people=3_000):
    rng = np.random.default_rng(0)
    frame = lives(people, rng).assign(site=lambda frame: np.where(frame["person"] % 3, "east", "west"))
    since = frame["start_age"].to_numpy()
    return recorded(frame, {name: gompertz(rng, since, 0.03) for name in "abc"}, gompertz(rng, since, 0.02))


def chances(years, a=0.05):
    """Each living person's chance of each measure, from the matrix of rates among the eight states."""
    events, people = tables()
    rates, has = np.zeros((8, 8)), (np.arange(8)[:, None] >> np.arange(3) & 1).astype(bool)
    for state in range(8):
        for place, rate in enumerate([a, 0.02 * 4 ** has[state, 0], 0.1]):
            if not has[state, place]:
                rates[state, state + 2**place] = rate
        rates[state, state] = -rates[state].sum() - 0.02 * 3 ** has[state, 1]
    measures = pd.DataFrame(has, columns=list("abc")).assign(alive=True)
    measures = measures.assign(**{"2+": has.sum(axis=1) >= 2, "3+": has.all(axis=1), "a+b": has[:, :2].all(axis=1)})
    living = people[people["death_age"].isna()]
    state = (
        events["code"]
        .map({"a": 1, "b": 2, "c": 4})
        .groupby(events["person"])
        .sum()
        .reindex(living["person"], fill_value=0)
    )
    return living, pd.DataFrame((expm(years * rates) @ measures.to_numpy(float))[state], living.index, measures.columns)


@pytest.fixture(scope="module")
def cohort():
    return cohort_of(*tables())


@pytest.fixture(scope="module")
def projected(cohort):
    return mm.project(cohort, network_with(), years=[2, 10], scale={"a": 0.5}, together="b+a", by="site")


def rows_of(table, **wanted):
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)].set_index("measure")


@pytest.mark.parametrize("years", [2, 10])
def test_totals_and_their_chance_variation_are_the_markov_chain_s(projected, years):
    for scenario, rate in {"baseline": 0.05, "scaled": 0.025}.items():
        wanted = chances(years, rate)[1]
        rows = rows_of(projected.totals, scenario=scenario, years=years).loc[wanted.columns]
        spread = np.sqrt((wanted * (1 - wanted)).sum())
        assert ((rows["people"] - wanted.sum()).abs() < 0.8 * spread).all()
        assert ((rows["high"] - rows["low"]) / 3.92).to_numpy() == pytest.approx(spread, rel=0.07)
        assert rows["people_now"].tolist() == chances(0)[1].sum().round().tolist()
    difference = (chances(years, 0.025)[1] - chances(years)[1]).sum()
    assert ((rows["difference"] - difference).abs() < 0.9 * (rows["difference_high"] - rows["difference_low"])).all()
    assert rows.loc["b", "difference_high"] < 0 < rows.loc["alive", "difference_low"]
    assert any("causal" in note for note in projected.notes)


def test_groups_are_those_of_the_year_projected_and_add_up(projected):
    living, wanted = chances(10)
    for (by, level), chosen in {
        ("site", "west"): living["site"] == "west",
        ("sex", "F"): living["sex"] == "F",
        ("age", "70 to under 80"): living["end_age"].between(60, 70),
    }.items():
        rows = rows_of(projected.groups, scenario="baseline", years=10, by=by, level=level).loc[wanted.columns]
        assert ((rows["people"] - wanted[chosen].sum()).abs() < 0.25 * (rows["high"] - rows["low"])).all()
    assert rows.loc["alive", "people_now"] == living["end_age"].between(70, 80).sum()
    sums = projected.groups.groupby(["scenario", "years", "measure", "by"])["people"].sum().unstack()
    totals = projected.totals.set_index(["scenario", "years", "measure"])["people"]
    assert sums.sub(totals, axis=0).abs().max(axis=None) < 0.05


def test_a_sampled_cohort_s_intervals_cover_what_happens(cohort):
    wanted, rng, covered = chances(5)[1], np.random.default_rng(0), []
    for seed in range(25):
        rows = mm.project(cohort, network_with(), years=5, trajectories=1_000, seed=seed, together="a+b").totals
        rows, happened = rows.set_index("measure").loc[wanted.columns], (rng.random(wanted.shape) < wanted).sum()
        covered += list(happened.between(rows["low"], rows["high"]))
    assert 0.9 <= np.mean(covered) <= 0.99


def test_the_uncertainty_of_the_fit_is_the_delta_method_s(cohort):
    error = 0.15  # Of the log rate of onset of `a`.
    network = replace(network_with(), uncertainty={0: np.array([[error]])})
    known, rows = (mm.project(cohort, network, years=10, draws=draws, scale="a=0.5").totals for draws in (0, 100))
    slope = {rate: (chances(10, rate * 1.01)[1] - chances(10, rate)[1]).sum() / np.log(1.01) for rate in (0.05, 0.025)}
    for scenario, prefix, wanted in [
        ("baseline", "", slope[0.05]),
        ("scaled", "difference_", slope[0.025] - slope[0.05]),
    ]:
        wide, narrow = (
            (rows_of(each, scenario=scenario)[[f"{prefix}low", f"{prefix}high"]] @ [-1, 1]) / 3.92
            for each in (rows, known)
        )
        added = np.sqrt((wide**2 - narrow**2).clip(0))
        assert added[["a", "b"]].to_numpy() == pytest.approx(error * wanted[["a", "b"]].abs(), rel=0.3, abs=1.5)


def test_time_since_a_diagnosis_is_carried_forward():
    network = written_network(
        {"a": 1e-9}, death=0.01, hazard_ratios={("a", "death"): 1}, windows=(1,), early_ratios={("a", "death"): [50]}
    )
    people = pd.DataFrame({"person": range(200), "start_age": 50, "end_age": 60})
    for age, hazard in {59.75: 0.75 * 0.5 + 1.25 * 0.01, 55: 0.02}.items():
        cohort = cohort_of(people[["person"]].assign(code="a", age=age), people)
        alive = rows_of(mm.project(cohort, network, years=2).totals, years=2).loc["alive", "people"]
        assert alive == pytest.approx(200 * np.exp(-hazard), rel=0.002)


def test_who_starts_and_who_joins():
    """A third left years ago, and a third joined lately, all of them with `a`."""
    kind = np.arange(900) % 3
    start, end = (
        pd.to_datetime(days)[kind]
        for days in (["2000-01-01", "2000-01-01", "2018-01-01"], ["2010-01-01", "2020-01-01", "2020-01-01"])
    )
    people = pd.DataFrame({"person": range(900), "birth": pd.Timestamp("1950-01-01"), "start": start, "end": end})
    cohort = cohort_of(people[kind == 2][["person"]].assign(code="a", date=pd.Timestamp("2017-01-01")), people)
    network = written_network({"a": 1e-9}, death=0.1)
    surviving, joined = np.exp(-0.1 * 3), 100 * np.exp(-0.1 * np.array([2.5, 1.5, 0.5])).sum()
    for settings, alive, having in [
        ({}, 600 * surviving, 300 * surviving),
        ({"leavers": True}, 900 * surviving, 300 * surviving),
        ({"entrants": 100}, 600 * surviving + joined, 300 * surviving + joined),
    ]:
        rows = rows_of(mm.project(cohort, network, years=[0.25, 3], **settings).totals, years=3)
        assert rows.loc[["alive", "a"], "people"].tolist() == pytest.approx([alive, having], rel=0.002)


def test_nafld_s_second_five_years_are_covered_or_missed_because_rates_fell(data):
    rows = compared(data / "nafld")
    assert rows.loc[["alive", "MI", "afib", "heart failure", "stroke"], "covered"].all()
    assert rows["people"].drop("cardiac arrest").to_numpy() == pytest.approx(
        rows["observed"].drop("cardiac arrest"), rel=0.08
    )
    missed = rows[~rows["covered"]]
    assert (missed["people"] > missed["observed"]).all()
    assert missed["scaled_covers"].drop("cardiac arrest", errors="ignore").all()


def test_threads_change_nothing(cohort):
    network, found = replace(network_with(), uncertainty={0: np.array([[0.1]])}), []
    for threads in (1, 2):
        with mm.using(threads=threads):
            found.append(mm.project(cohort, network, trajectories=5_000, draws=4, entrants=10, years=2).groups)
    pd.testing.assert_frame_equal(*found, check_exact=True)


def test_the_command_writes_tables_and_a_report(tmp_path):
    study = study_of(*tables(), tmp_path)
    with pytest.raises(mm.InputError, match="multimorbid progression"):
        study.run("project")
    study.run("progression", stability_draws=0)
    main(["project", str(study.path), "--years", "5,10", "--scale", "a=0.8", "--scale", "B=0", "--draws", "5"])
    study = mm.Study(study.path)
    table = study.table("projection.csv")
    assert list(table)[:6] == ["scenario", "years", "measure", "people", "low", "high"]
    exact = mm.project(study.cohort, study.progression, scale="a=0.8,b=0", draws=5).totals
    assert len(table) == len(exact)
    assert table["people"].to_numpy() == pytest.approx(exact["people"], abs=2.5)
    assert table["people"].between(table["low"], table["high"]).all()
    assert any("causal" in note for note in study.notes("project"))
    assert {"projection", "projection_conditions", "projection_ages", "projection_scaled"} <= set(
        mm.report.figures(study)
    )
    assert "progression" in study.records["project"].follows
    assert not study.run("progression", stability_draws=0, max_parents=0).has("project")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scale": "a"}, "CONDITION=FACTOR"),
        ({"scale": "a=-1"}, "CONDITION=FACTOR"),
        ({"scale": "z=0.5"}, "no condition 'z'"),
        ({"scale": "a=0.5,a=0.6"}, "two factors"),
        ({"together": "a"}, "two or more"),
        ({"years": 80}, "at most 50"),
    ],
)
def test_mistakes_get_a_plain_message(cohort, settings, message):
    with pytest.raises(mm.InputError, match=message):
        mm.project(cohort, network_with(), **settings)
