"""Planted truth is recovered, noise gives nothing, and intervals cover."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

import multimorbid as mm
from multimorbid.description import order
from multimorbid.description.combinations import MEMBERS
from multimorbid.description.groups import groupings_of
from multimorbid.description.membership import membership_table
from multimorbid.description.mortality import death_rates
from multimorbid.description.sequences import IN_ORDER
from tests.description.cohorts import cohort_of, gompertz, lives, recorded

RATES = {"a": 0.03, "b": 0.02, "c": 0.01}
SITES = 50


def surviving(age):
    return np.exp(-0.01 / 0.09 * (np.exp(0.09 * (age - 60)) - np.exp(0.09 * (40 - 60))))


def with_count(age):
    """The chances of no, one and several conditions."""
    has = 1 - np.exp(-np.array(list(RATES.values())) * (age - 40))
    none = np.prod(1 - has)
    one = none * (has / (1 - has)).sum()
    return none, one, 1 - none - one


def integral(function, low=40, high=130):
    return quad(function, low, high)[0]


@cache
def lifelong():
    """Independent conditions from 40 until death. Each site in each of six cohorts is a study of its own."""
    described = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        people = lives(20_000, rng, start=(40, 40), years=(85, 85)).drop(columns="sex")
        people["site"] = [f"s{person % SITES}" for person in people["person"]]
        since = people["start_age"].to_numpy()
        onsets = {name: gompertz(rng, since, rate) for name, rate in RATES.items()}
        cohort = cohort_of(*recorded(people, onsets, gompertz(rng, since, 0.01, 0.09)))
        described.append(mm.describe(cohort, by="site", reference="site=s0", life_from=40, standard="who"))
    return described


def stacked(table, query):
    return pd.concat(getattr(each, table).query(query).assign(study=study) for study, each in enumerate(lifelong()))


def coverage(rows, truth, prefix=""):
    """Of 300 right intervals, 91% to 99% cover: that is three standard errors each way."""
    assert len(rows) >= 280
    return ((rows[f"{prefix}low"] <= truth) & (truth <= rows[f"{prefix}high"])).mean()


def test_life_expectancy_has_its_closed_form():
    overall, sites = stacked("life_years", "by == 'everyone'"), stacked("life_years", "by == 'site'")
    assert overall["age_to"].isna().all()
    assert overall["life_expectancy"].mean() == pytest.approx(integral(surviving), abs=0.15)
    assert 0.91 <= coverage(sites, integral(surviving)) <= 0.99
    for place, kind in enumerate(["none", "one", "several"]):
        truth = integral(lambda age, place=place: surviving(age) * with_count(age)[place])
        assert overall[f"years_{kind}"].mean() == pytest.approx(truth, abs=0.15)
        assert 0.91 <= coverage(sites, truth, f"{kind}_") <= 0.99


def test_prevalence_intervals_cover():
    for query, ages in {"age_from == 60": (60, 65), "age_from != age_from": (40, 130)}.items():
        truth = integral(lambda age: surviving(age) * with_count(age)[2], *ages) / integral(surviving, *ages)
        rows = stacked("multimorbidity", f"by == 'site' and conditions == '2+' and {query}")
        assert 0.91 <= coverage(rows, truth) <= 0.99
    rows = stacked("multimorbidity_gaps", "by == 'site' and conditions == '2+'")
    assert 0.91 <= coverage(rows, rows["standardised"].mean()) <= 0.99


def test_gap_intervals_are_as_wide_as_gaps_vary():
    """Every gap shares its reference, so sites are compared in pairs, with the mean width."""
    for table, query, value, gap, scale in [
        ("multimorbidity_gaps", "and conditions == '2+'", "standardised", "difference", lambda x: x),
        ("multimorbidity_gaps", "and conditions == '2+'", "standardised", "ratio", np.log),
        ("life_years", "", "life_expectancy", "difference", lambda x: x),
    ]:
        rows = stacked(table, f"by == 'site' {query}")
        reach = (scale(rows[f"{gap}_high"]) - scale(rows[f"{gap}_low"])).mean() / 2
        values = scale(rows[value].to_numpy())
        assert 0.91 <= (np.abs(values[:, None] - values) <= reach).mean() <= 0.99


def test_incidence_intervals_cover():
    rows = stacked("incidence_groups", "by == 'site'")
    truth = 1000 * rows["condition"].map(RATES)
    assert 0.92 <= coverage(rows, truth) <= 0.99
    assert 0.92 <= coverage(rows, truth, "standardised_") <= 0.99


def test_life_expectancy_stops_where_follow_up_does():
    rng = np.random.default_rng(0)
    people = lives(5_000, rng, start=(40, 60), years=(20, 20))
    since = people["start_age"].to_numpy()
    cohort = cohort_of(*recorded(people, {"a": gompertz(rng, since, 0.02)}, gompertz(rng, since, 0.01, 0.09)))
    described = mm.describe(cohort)
    row = next(described.life_years.query("by == 'everyone'").itertuples())
    assert (row.age_from, row.age_to) == (40, 80)
    assert row.low < integral(surviving, 40, 80) < row.high
    assert any("up to a fixed age" in note for note in described.notes)


def ageing(seed, people=12_000, conditions=14):
    """Conditions that begin at very different ages, so that most orders are far from equally likely."""
    rng = np.random.default_rng(seed)
    frame = lives(people, rng, start=(30, 65), years=(8, 25))
    since = frame["start_age"].to_numpy()
    slopes = np.linspace(-0.06, 0.12, conditions)
    return rng, frame, {f"n{place}": gompertz(rng, since, 0.02, slope) for place, slope in enumerate(slopes)}


def listed(table):
    return {tuple(row[MEMBERS].dropna()): row for _, row in table.iterrows()}


@cache
def planted():
    rng, people, onsets = ageing(0)
    since, takes_part = people["start_age"].to_numpy(), rng.random(len(people)) < 0.03
    age = since + rng.uniform(0, 3, len(people))
    for name, gap in zip("wxyz", (0, 1, 2, 0.5), strict=True):
        age = age + gap * rng.uniform(0.5, 1.5, len(people))
        onsets[name] = np.where(takes_part, age, gompertz(rng, since, 0.01))
    death = gompertz(rng, since, 0.005, 0.09)
    death = np.where(takes_part, np.minimum(death, gompertz(rng, age, 0.015, 0.09)), death)
    return recorded(people, onsets, death)


def test_planted_sequences_are_found_with_their_gaps_and_deaths():
    found = listed(mm.describe(cohort_of(*planted())).sequences)
    assert {tuple("wxy"), tuple("xyz"), tuple("wxyz")} <= set(found)
    whole = found[tuple("wxyz")]
    assert whole[["gap_1", "gap_2", "gap_3"]].tolist() == pytest.approx([1, 2, 0.5], abs=0.13)
    assert 3 < whole["mortality_ratio"] < 4.5
    assert whole["ratio"] == pytest.approx(24, rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_is_found_once_codes_are_shuffled_within_age_and_sex(seed):
    events, people = planted()
    rng = np.random.default_rng(seed)
    cells = [events["age"].astype(int), events["person"].map(people["sex"])]
    shuffled = events.assign(code=events.groupby(cells)["code"].transform(rng.permutation))
    assert mm.describe(cohort_of(shuffled, people)).sequences.empty


def test_an_order_that_age_explains_is_no_sequence_and_no_combination():
    _, people, onsets = ageing(1, people=30_000)
    described = mm.describe(cohort_of(*recorded(people, onsets)))
    assert described.sequences.empty
    assert described.combinations.groupby("size")["ratio"].mean().tolist() == pytest.approx([1, 1, 1], abs=0.05)
    # The margins are fitted, so a Poisson interval errs on the wide side.
    assert ((described.combinations["low"] < 1) & (described.combinations["high"] > 1)).mean() > 0.95


def test_no_sequence_comes_of_frailty_visits_or_calendar():
    made = mm.simulation.simulate_realistic(20_000, parents=0, visit_rows=False, calendar=0.2)
    described = mm.describe(mm.Cohort.from_records(mm.read(made.events, people=made.people)))
    assert described.sequences.empty
    assert described.combinations["ratio"].median() > 1.2


def test_intervals_of_orders_and_mortality_cover():
    rng, people, onsets = ageing(2)
    onsets |= {f"r{place}": gompertz(rng, people["start_age"].to_numpy(), 0.002) for place in range(200)}
    cohort = cohort_of(*recorded(people, onsets, gompertz(rng, people["start_age"].to_numpy(), 0.01, 0.09)))
    rates, common = death_rates(cohort), np.flatnonzero(cohort.conditions["condition"].str.startswith("n"))
    chance = order.chance_of(cohort, np.arange(len(cohort.conditions)), np.zeros(0))
    found = order.sequence_orders(cohort, chance, np.array([rng.choice(common, 3, False) for _ in range(500)]), rates)
    rows = pd.DataFrame({name: getattr(found, name) for name in ("people", "with_all", "expected")}).assign(**IN_ORDER)
    assert 0.92 <= coverage(rows, 1) <= 0.99
    assert 0.92 <= coverage(membership_table(cohort, groupings_of(cohort, ()), rates), 1, "mortality_") <= 0.99
