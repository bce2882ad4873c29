"""Plays the output checker, who tries to work out the counts that `twins.py` hides from what a study exports.

Two checks cover a table. Every number in it must be the same in all the twins, which needs no work from its author. If
some rightly differ, name those columns in `MAY_DIFFER` with the reason, and add to `ATTACKS` what a checker would try.
"""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from tests.release.twins import END, PEOPLE, START, twin

HIDDEN = (1, 4, 7, 10)
YEARS = END - START
EVERY_COLUMN = object()
MAY_DIFFER = {
    # The evidence for whole edges: to one digit, or for those that are selected on no hidden count.
    "cross_validation.csv": EVERY_COLUMN,
    "path.csv": EVERY_COLUMN,
    # In steps as large as the hidden range. progression.json repeats them.
    "edges.csv": ["specific_ratio", "specific_low", "specific_high"],
    # They hold the people with both bleeding and an ulcer, who are many and are rounded.
    "condition_pairs.csv": EVERY_COLUMN,
    "combinations.csv": EVERY_COLUMN,
    # They count people with any conditions, of whom the twins' differ by sex and on entry.
    "baseline.csv": ["people", "share"],
    "multimorbidity.csv": EVERY_COLUMN,
    "multimorbidity_gaps.csv": EVERY_COLUMN,
    # A sex may have no onsets of palsy in one twin, and a few in another. Zero is shown as zero.
    "incidence.csv": EVERY_COLUMN,
    "incidence_groups.csv": EVERY_COLUMN,
    # Their own counts, of the first year and of the years after it, are not hidden.
    "follow.csv": ["risk", "low", "high", "events", "at_risk", "comparison_risk"],
    "follow_curves.csv": EVERY_COLUMN,
    "follow_ratios.csv": EVERY_COLUMN,
    # Simulated. A row whose simulated people are few has no other count either.
    "projection.csv": ["people", "people_now", "low", "high"],
    "projection_groups.csv": EVERY_COLUMN,
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def study(hidden, small_count=10):
        events, people = twin(hidden)
        settings = {"covariates": "sex + site", "modifiers": "sex", "stability_draws": 0, "conditions": "as-is"}
        settings |= {
            "skip": "evaluate,report",
            "rank": 1,
            "cluster_resamples": 0,
            "washout": 0,
            "small_count": small_count,
        }
        settings["follow"] = {"after": "angina", "years": (0.25, 1, 5)}
        settings["project"] = {"years": (0.01, 5), "draws": 0, "trajectories": 2 * PEOPLE}
        return mm.Study.create(events, tmp_path_factory.mktemp("twin"), people=people, **settings)

    return study


def cell(study, table, column, query):
    """The sum of the cells that are shown, or NaN."""
    rows = study.table(f"{table}.csv")
    return np.nan if rows is None else rows.query(query)[column].sum(min_count=1)


def share_of(total, odds):
    return total * odds / (1 + odds)


def total(study, condition, column="onsets"):
    return cell(study, "conditions", column, f"condition == '{condition}'")


def men_from_a_coefficient(study):
    estimate = cell(study, "coefficients", "estimate", "child == 'lupus' and parent == '' and term == 'sex[M]'")
    return share_of(total(study, "lupus"), np.exp(2 * estimate))


def men_from_its_error(study):
    error = cell(study, "coefficients", "standard_error", "child == 'lupus' and parent == '' and term == 'sex[M]'")
    return 1 / ((2 * error) ** 2 - 1 / total(study, "lupus"))


def men_from_predictions(study):
    def risk(sex):
        risks = study.predict(profile=[f"sex={sex}", "site=town"], years=[1], draws=0)
        return risks.query("condition == 'lupus'")["ever"].item()

    return share_of(total(study, "lupus"), risk("M") / risk("F"))


def men_from_the_initial_state(study):
    network = study.progression.network_
    columns = network.design.columns(pd.DataFrame({"sex": ["M", "F"], "site": "town"}))[0]
    chances = network.initial.probability(network.conditions.index("migraine"), columns, np.zeros((2, 99), bool))
    return share_of(total(study, "migraine", "people"), chances[0] / chances[1])


def unexposed_from_an_interval(study):
    low, high = (cell(study, "edges", end, "parent == 'ulcer' and child == 'bleed'") for end in ("low", "high"))
    return 1 / ((np.log(high / low) / 3.92) ** 2 - 1 / total(study, "bleed"))


def exposed_men_from_a_modifier(study):
    query = "parent == 'asthma' and child == 'polyp' and value == '{}'"
    men, women = (cell(study, "edge_modifiers", "hazard_ratio", query.format(sex)) for sex in "MF")
    return share_of(60, men / women)


def window_from_its_ratio(study):
    query = "parent == 'angina' and child == 'failure' and since == {}"
    first, second = (cell(study, "edge_timing", "hazard_ratio", query.format(since)) for since in (0, 0.25))
    return 50 * first / second / 3


def window_by_subtraction(study):
    edge = "parent == 'angina' and child == 'failure'"
    return cell(study, "edges", "events", edge) - cell(study, "edge_timing", "events", f"{edge} and since > 0")


def rare_records_by_subtraction(study):
    return cell(study, "flow", "events", "step == 'In the cohort'") - cell(
        study, "conditions", "people", "condition != 'kuru'"
    )


def rare_level_by_subtraction(study):
    return PEOPLE - cell(study, "characteristics", "people", "level in ('town', 'city')")


def men_from_a_rate_times_its_years(study):
    query = "condition == 'lupus' and level == 'M'"
    return cell(study, "incidence_groups", "rate", query) * YEARS * PEOPLE / 2 / 1_000


def men_from_the_total_less_the_women(study):
    by_age = cell(study, "incidence", "onsets", "condition == 'lupus' and sex == 'F'")
    in_all = cell(study, "incidence_groups", "onsets", "condition == 'lupus' and level == 'F'")
    return total(study, "lupus") - np.fmax(by_age, in_all)


def men_from_the_rarity_in_women(study):
    women = study.saved("clusters.json")["strata"][0]
    return total(study, "lupus") - PEOPLE / 2 / np.exp(women["rarity"][women["conditions"].index("lupus")])


def men_from_their_years_at_risk(study):
    by_age = cell(study, "incidence", "person_years", "condition == 'migraine' and sex == 'M'")
    in_all = cell(study, "incidence_groups", "person_years", "condition == 'migraine' and level == 'M'")
    return PEOPLE / 2 - np.fmax(by_age, in_all) / YEARS


def men_from_the_years_of_the_women(study):
    query = "condition == 'migraine' and level == '{}'"
    everyone, women = (cell(study, "incidence_groups", "person_years", query.format(level)) for level in ("all", "F"))
    return PEOPLE / 2 - (everyone - women) / YEARS


def onsets_from_those_who_start_with_it(study):
    return total(study, "palsy", "people") - cell(study, "baseline", "people", "group == 'all' and level == 'palsy'")


def rare_level_from_two_tables(study):
    return PEOPLE - cell(study, "baseline", "people", "group == 'all' and level in ('town', 'city')")


def window_from_a_risk(study):
    query = "outcome == 'failure' and years == 0.25"
    return 400 * np.fmax(*(cell(study, table, "risk", query) for table in ("follow", "follow_curves")))


def window_from_the_others_after_a_diagnosis(study):
    rows = "outcome == 'failure' and adjustment == 'age and sex'"
    whole = cell(study, "follow_ratios", "events", f"{rows} and since != since")
    return whole - cell(study, "follow_ratios", "events", f"{rows} and since >= 0 and until != 0.25")


def window_from_two_tables(study):
    first_year = cell(study, "follow", "events", "outcome == 'failure' and years == 1")
    return first_year - cell(study, "edge_timing", "events", "parent == 'angina' and child == 'failure' and until == 1")


def men_from_a_projection(study):
    """Those expected in five years, less the onsets that the model gives."""
    risks = study.predict(profile=["sex=M", "site=town"], years=[5], draws=0).query("condition == 'lupus'")
    people = cell(study, "projection_groups", "people", "measure == 'lupus' and level == 'M' and years == 5")
    return people - risks["ever"].item() * PEOPLE / 2


def men_from_the_women_projected(study):
    women = cell(study, "projection_groups", "people", "measure == 'lupus' and level == 'F' and years == 0.01")
    return total(study, "lupus") - women


ATTACKS = [
    window_from_a_risk,
    window_from_the_others_after_a_diagnosis,
    window_from_two_tables,
    men_from_a_projection,
    men_from_the_women_projected,
    men_from_a_coefficient,
    men_from_its_error,
    men_from_predictions,
    men_from_the_initial_state,
    unexposed_from_an_interval,
    exposed_men_from_a_modifier,
    window_from_its_ratio,
    window_by_subtraction,
    rare_records_by_subtraction,
    rare_level_by_subtraction,
    men_from_a_rate_times_its_years,
    men_from_the_total_less_the_women,
    men_from_the_rarity_in_women,
    men_from_their_years_at_risk,
    men_from_the_years_of_the_women,
    onsets_from_those_who_start_with_it,
    rare_level_from_two_tables,
]


@pytest.mark.parametrize("attack", ATTACKS, ids=lambda attack: attack.__name__)
def test_a_guess_does_not_follow_the_hidden_count(exported, attack):
    guesses = np.nan_to_num([attack(exported(hidden)) for hidden in HIDDEN], nan=5.5)
    assert np.ptp(guesses) < 0.5, guesses


@pytest.mark.parametrize("attack", ATTACKS, ids=lambda attack: attack.__name__)
def test_the_same_guess_does_follow_it_without_control(exported, attack):
    low, high = (attack(exported(hidden, small_count=0)) for hidden in (1, 10))
    assert low < 5, low
    assert high - low > 4, (low, high)


def numbers_in(content, path=""):
    if isinstance(content, dict) and "thousandths" in content:  # The root of a covariance.
        scale = np.array(content["scale"])[np.tril_indices(len(content["scale"]))[0]]
        return numbers_in(list(scale * content["thousandths"] / 5_000), path)  # Its scales have one digit.
    if isinstance(content, dict):
        return {
            key: value for name, item in content.items() for key, value in numbers_in(item, f"{path}/{name}").items()
        }
    if isinstance(content, list):
        return numbers_in(dict(enumerate(content)), path)
    return {path: content}


def is_near(one, another):
    return one == another or (isinstance(one, float) and np.isclose(one, another, rtol=0.03, atol=0.03))


def test_the_twins_export_the_same(exported):
    first, *others = (exported(hidden) for hidden in HIDDEN)
    for other in others:
        assert [other.notes(stage) for stage in other.records] == [first.notes(stage) for stage in first.records]
        for name in (listed["file"] for listed in first.listing()):
            if MAY_DIFFER.get(name) is EVERY_COLUMN:
                continue
            if name.endswith(".csv"):
                one, another = (study.table(name).drop(columns=MAY_DIFFER.get(name, [])) for study in (first, other))
                pd.testing.assert_frame_equal(one, another, rtol=0.03, atol=0.03, obj=name)
            else:
                one, another = (numbers_in(study.saved(name)) for study in (first, other))
                for column in MAY_DIFFER["edges.csv"]:  # The saved model holds a copy of that table.
                    one = {key: another.get(key) if f"/edges/columns/{column}/" in key else one[key] for key in one}
                assert one.keys() == another.keys()
                assert {key: (one[key], another[key]) for key in one if not is_near(one[key], another[key])} == {}


def test_the_path_gives_no_evidence_that_rests_on_a_hidden_count(exported):
    assert {"ulcer", "asthma", "angina"} <= set(exported(1, small_count=0).table("path.csv")["parent"])
    for hidden in HIDDEN:
        path, curve = (exported(hidden).table(name) for name in ("path.csv", "cross_validation.csv"))
        assert set(path["parent"] + path["child"]) & {"ulcerbleed", "asthmapolyp", "anginafailure"} == {"anginafailure"}
        assert curve["edges"].isna().all()
        assert curve["error"].tolist() == [float(f"{error:.1g}") for error in curve["error"]]


def test_no_table_has_an_exact_count_or_a_rate_that_multiplies_back_to_one(exported):
    study = exported(7)
    for listed in study.listing():
        table = study.table(listed["file"]) if listed["counts"] else pd.DataFrame()
        counts = table.filter(listed["counts"]).astype(float)
        assert ((counts % 5 == 0) & ~counts.isin([5, 10]) | counts.isna()).all(axis=None), listed["file"]
        for rate, per in {"rate": 1_000, "prevalence": 1}.items():
            if rate in table:
                events = (table[rate] * table["person_years"] / per).dropna()
                assert len(events)
                np.testing.assert_allclose(events, (events / 5).round() * 5, atol=1e-6, err_msg=listed["file"])


def test_no_rare_name_is_exported(exported):
    study = exported(10)
    files = [study.path / "study.toml", *(study.path / "results").iterdir()]
    assert not [file.name for file in files for name in ("kuru", "islet") if name in file.read_text("utf-8")]
    assert "islet" in json.dumps(exported(10, small_count=0).saved("progression.json"))
