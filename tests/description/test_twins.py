"""Every table against a literal count, on records that are as awkward as the rules allow."""

from collections import Counter
from itertools import combinations, permutations
from math import prod

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import multimorbid as mm
from multimorbid.description import order
from multimorbid.description.combinations import MEMBERS
from multimorbid.description.groups import calendar_years
from multimorbid.description.mortality import death_rates
from tests.description.cohorts import awkward, cohort_of, nafld
from tests.description.literal import people_of

pytestmark = pytest.mark.kernels

GROUPINGS = ["everyone", "sex", "region", "calendar year"]
EUROPE = dict(
    zip(range(0, 95, 5), [10, 11, 11, 11, 12, 12, 13, 14, 14, 14, 14, 13, 12, 11, 10, 8, 5, 3, 2], strict=True)
)


@pytest.fixture(scope="module")
def cohort():
    events, people = awkward(0)
    cohort = cohort_of(events, people, washout=0.5, min_follow_up=1)
    cohort.conditions.loc[cohort.conditions["condition"] == "M16", "kind"] = "medicine"
    cohort.conditions.loc[cohort.conditions["condition"] == "C61", "sex"] = "M"
    return cohort.map(_without_women_with_prostate_cancer, cohort.conditions["condition"].tolist().index("C61"))


def _without_women_with_prostate_cancer(shard, condition):
    holders = np.repeat(np.arange(len(shard)), np.diff(shard.episodes.offsets))[shard.episodes.condition == condition]
    return shard.filter(~(np.isin(np.arange(len(shard)), holders) & (shard.covariates["sex"] == "F").to_numpy()))


@pytest.fixture(scope="module")
def people(cohort):
    return list(people_of(cohort))


@pytest.fixture(scope="module")
def described(cohort):
    return mm.describe(cohort, by="region", standard="europe", reference="region=west", life_from=65)


@pytest.fixture(scope="module")
def stretches(cohort, people):
    rows = []
    for place, person in enumerate(people):
        firsts = person.firsts
        for start, end in person.stretches():
            middle = (start + end) / 2
            row = {"person": place, "years": end - start, "age": int(middle), "age_from": min(middle // 5 * 5, 90)}
            row |= {by: person.level(by, middle) for by in GROUPINGS}
            row |= {"has": len(set(person.has(middle)) - {"M16"}), "died": end == person.death}
            for name in cohort.conditions["condition"]:
                onset, prevalent = firsts.get(name, (np.inf, False))
                is_free = onset > middle and not (name == "C61" and row["sex"] == "F")
                row |= {f"{name} years": (end - start) * is_free, f"{name} onsets": onset == end and not prevalent}
            rows.append(row)
    return pd.DataFrame(rows)


def test_the_records_are_awkward(cohort, people):
    assert sum(len(person.periods) > 1 for person in people) > 30
    assert sum(len(person.spells) > len(person.firsts) for person in people) > 20
    assert sum(len(set(person.onsets.values())) < len(person.onsets) for person in people) > 3
    assert sum(np.isfinite(person.death) for person in people) > 50


def test_incidence(cohort, described, stretches):
    for name, rows in described.incidence.groupby("condition"):
        wanted = stretches.groupby(["sex", "age_from"])[[f"{name} onsets", f"{name} years"]].sum()
        wanted = wanted[wanted[f"{name} years"] > 0]
        found = rows.set_index(["sex", "age_from"]).sort_index()
        assert found.index.tolist() == wanted.index.tolist()
        assert found[["onsets", "person_years"]].to_numpy() == pytest.approx(wanted.to_numpy(float))
        assert found["rate"].to_numpy() == pytest.approx(1000 * found["onsets"] / found["person_years"])
        upper = chi2.ppf(0.975, 2 * found["onsets"] + 2) / 2
        assert found["high"].to_numpy() == pytest.approx(1000 * upper / found["person_years"])
    assert set(described.incidence["condition"]) == set(cohort.conditions["condition"])


def test_standardised_incidence(described, stretches):
    standard, compared = pd.Series(EUROPE)[stretches["age_from"].unique()], 0
    for row in described.incidence_groups.itertuples():
        own = stretches[stretches[row.by] == row.level].groupby("age_from")
        onsets, years = (own[f"{row.condition} {what}"].sum() for what in ("onsets", "years"))
        assert (row.onsets, row.person_years) == pytest.approx((onsets.sum(), years.sum()))
        weights = standard[years.index[years > 0]]
        if weights.sum() < 0.95 * standard.sum():
            assert np.isnan(row.standardised)
        else:
            assert row.standardised == pytest.approx(1000 * (weights * onsets / years).sum() / weights.sum())
            compared += 1
    assert compared > 40


def test_prevalence(described, stretches):
    assert set(described.multimorbidity["by"]) == set(GROUPINGS)
    for (by, level), rows in described.multimorbidity.groupby(["by", "level"]):
        of_level = stretches[stretches[by] == level]
        for row in rows.itertuples():
            own = of_level if np.isnan(row.age_from) else of_level[of_level["age_from"] == row.age_from]
            is_case = own["has"] >= int(row.conditions[0])
            wanted = [each["person"].nunique() for each in (own, own[is_case], own[~is_case])]
            assert [row.people, row.cases, row.non_cases] == wanted
            assert row.prevalence == pytest.approx(own["years"][is_case].sum() / own["years"].sum())


def test_gaps(described, stretches):
    stretches = stretches.assign(with_two=stretches["years"] * (stretches["has"] >= 2))
    sums = stretches.groupby(["region", "age_from"])[["with_two", "years"]].sum()
    shares = (sums["with_two"] / sums["years"]).unstack()
    wanted = (shares * pd.Series(EUROPE)).sum(axis=1) / (shares.notna() * pd.Series(EUROPE)).sum(axis=1)
    found = described.multimorbidity_gaps.query("by == 'region' and conditions == '2+'").set_index("level")
    found = found.dropna(subset="difference")
    assert len(found) >= 2
    assert found["standardised"].to_numpy() == pytest.approx(wanted[found.index])
    assert found["difference"].to_numpy() == pytest.approx(wanted[found.index] - wanted["west"])
    assert found["ratio"].to_numpy() == pytest.approx(wanted[found.index] / wanted["west"])


def test_life_table(described, stretches):
    row = next(described.life_years.query("by == 'everyone'").itertuples())
    alive, lived = 1.0, Counter()
    for age, band in stretches[stretches["age_from"].between(65, np.nan_to_num(row.age_to, nan=99) - 1)].groupby(
        "age_from"
    ):
        rate = band["died"].sum() / band["years"].sum()
        surviving = alive * np.exp(-5 * rate) if age < 90 else 0
        for has, years in band.groupby(band["has"].clip(0, 2))["years"].sum().items():
            lived[has] += (alive - surviving) / rate * years / band["years"].sum()
        alive = surviving
    assert [row.years_none, row.years_one, row.years_several] == pytest.approx([lived[0], lived[1], lived[2]])
    assert row.life_expectancy == pytest.approx(lived.total())


def test_table_one(described, people):
    entering = [person for person in people if person.periods and person.level("region", 0) == "north"]
    table = described.baseline.query("group == 'north'").set_index(["characteristic", "level"])
    ages, had = zip(*((person.periods[0][0], person.has(person.periods[0][0])) for person in entering), strict=True)
    bmi = [person.columns["bmi"] for person in entering]
    assert table.loc[("People", ""), "people"] == len(entering)
    for name, values in {"Age at entry": ages, "bmi": bmi}.items():
        assert table.loc[(name, "Mean"), ["mean", "sd"]].tolist() == pytest.approx(
            [np.mean(values), np.std(values, ddof=1)]
        )
    assert table.loc[("sex", "F"), "people"] == sum(person.columns["sex"] == "F" for person in entering)
    assert table.loc[("Has at entry", "F32"), "people"] == sum("F32" in each for each in had) > 0
    assert table.loc[("Conditions at entry", "1"), "people"] == sum(len(set(each) - {"M16"}) == 1 for each in had)


def test_combinations(described, people):
    counts, strata = Counter(), {}
    for person in people:
        had = sorted(set(person.firsts) - {"M16"})
        counts.update(each for size in (2, 3, 4) for each in combinations(had, size))
        followed = sum(end - start for start, end in person.periods)
        band = sum(person.periods[-1][1] > edge for edge in range(5, 95, 5)) if person.periods else 0
        stratum = person.level("sex", 0), band, sum(followed > edge + 1e-6 for edge in (0, 1, 2, 5, 10, 20))
        strata.setdefault(stratum, []).append(had)
    found = {tuple(row[MEMBERS].dropna()): row for _, row in described.combinations.iterrows()}
    assert {members: row["people"] for members, row in found.items()} == counts
    for members, row in found.items():
        chances = [
            len(all_had) * prod(np.mean([name in had for had in all_had]) for name in members)
            for all_had in strata.values()
        ]
        assert row["expected"] == pytest.approx(sum(chances))


def test_only_the_commonest_combinations_are_listed(cohort, described):
    few = mm.describe(cohort, listed=2).combinations
    assert few["people"].tolist() == described.combinations.groupby("size").head(2)["people"].tolist()


@pytest.mark.parametrize("size", [2, 3, 4])
def test_orders(cohort, people, stretches, size):
    names, years = cohort.conditions["condition"].tolist(), calendar_years(cohort)
    chance = order.chance_of(cohort, np.arange(len(names)), years.edges)
    sequences = np.array(list(permutations(range(len(names)), size)))[:: 1 if size == 2 else 7]
    found = order.sequence_orders(cohort, chance, sequences, death_rates(cohort))
    sums = stretches.groupby(["sex", "age"])[["died", "years"]].transform("sum")
    stretches = stretches.assign(expected=stretches["years"] * sums["died"] / sums["years"])
    by_person = dict(list(stretches.groupby("person")))

    def weight(person, condition, age):
        cell = {"F": 1, "M": 2}.get(person.columns["sex"], 0) * 131 + int(age)
        year = np.searchsorted(years.edges, person.birth + age)
        return chance.by_age[cell, condition] * chance.by_year[year, condition]

    for row, sequence in enumerate(sequences.tolist()):
        with_all, expected, gaps, after = 0, 0.0, [], np.zeros(3)
        for place, person in enumerate(people):
            onsets = person.onsets
            ages = [onsets[names[member]] for member in sequence if names[member] in onsets]
            if len(set(ages)) < size:
                continue
            orders = [prod(map(weight, [person] * size, each, sorted(ages))) for each in permutations(sequence)]
            with_all, expected = with_all + 1, expected + orders[0] / sum(orders)
            if ages == sorted(ages):
                gaps.append(np.diff(ages))
                if person.periods:
                    is_later = [start >= ages[-1] for start, _ in person.stretches()]
                    after += [by_person[place]["died"].sum(), *by_person[place][is_later][["years", "expected"]].sum()]
        assert (found.with_all[row], found.people[row]) == (with_all, len(gaps))
        assert [found.expected[row], *found.aftermath[row]] == pytest.approx([expected, *after], abs=1e-7)
        months = np.floor(12 * np.reshape(gaps, (-1, size - 1)) + 0.5).sum(axis=0)
        assert found.gaps[row] @ np.arange(found.gaps.shape[-1]) == pytest.approx(months)
    assert found.people.sum() > 0
    if size == 2:
        seen, expected = order.pair_orders(cohort, chance)
        assert seen[tuple(sequences.T)].tolist() == found.people.tolist()
        assert expected[tuple(sequences.T)] == pytest.approx(found.expected)


def test_row_order_and_threads_change_nothing():
    events, people = awkward(1)
    with mm.using(threads=1):
        first = mm.describe(cohort_of(events, people), by="bmi")
    with mm.using(threads=2):
        second = mm.describe(cohort_of(events[::-1], people[::-1]), by="BMI")
    for name, table in vars(first).items():
        if isinstance(table, pd.DataFrame):
            pd.testing.assert_frame_equal(table, getattr(second, name), check_exact=True)


def test_nafld_against_its_own_files(data):
    events, people, cohort = nafld(data)
    described, people = mm.describe(cohort, life_from=50), people.set_index("id")
    first = events.groupby(["event", "id"])["days"].min()
    for name, rows in described.incidence.groupby("condition"):
        day = first[name].reindex(people.index).fillna(np.inf)
        assert rows["onsets"].sum() == ((day > 0) & (day <= people["futime"])).sum()
        assert rows["person_years"].sum() == pytest.approx(np.minimum(day, people["futime"]).clip(0).sum() / 365.25)

    # A complete life table, by single years of age, with deaths halfway through each year.
    left, alive, expectancy = people["age"] + people["futime"] / 365.25, 1.0, 0.0
    for age in range(50, 101):
        until = age + 1 if age < 100 else np.inf
        years = (left.clip(age, until) - people["age"].clip(age, until)).sum()
        rate = people["status"][(left > age) & (left <= until)].sum() / years
        dying = alive * rate / (1 + rate / 2) if age < 100 else alive
        alive, expectancy = alive - dying, expectancy + dying / rate
    assert described.life_years.query("by == 'everyone'")["life_expectancy"].item() == pytest.approx(
        expectancy, abs=0.3
    )
