import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.release.counts import rounded
from multimorbid.settings.disclosure import DisclosureSettings
from multimorbid.stages.cohort_tables import _leaving_room, cohort_tables
from multimorbid.study.disclosure import disclose

SIZE = 400


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    start = rng.uniform(30, 70, SIZE)
    return pd.DataFrame(
        {
            "person": range(SIZE),
            "start_age": start,
            "end_age": start + rng.uniform(2, 12, SIZE),
            "sex": rng.choice(["F", "M"], SIZE),
            "bmi": np.where(np.arange(SIZE) < 30, np.nan, np.append(rng.normal(27, 4, SIZE - 1), 93.7)),
            "quintile": rng.integers(1, 6, SIZE),
            "flag": np.arange(SIZE) < 3,
            "card": 7_000_000 + np.arange(SIZE),
        }
    )


def published(people, small_count):
    events = pd.DataFrame({"person": range(203), "code": ["common"] * 200 + ["rare"] * 3})
    events["age"] = people["start_age"][:203] + 1
    cohort = mm.Cohort.from_records(mm.read(events, people=people), washout=0, small_count=small_count)
    rule = DisclosureSettings(small_count=small_count)
    return {name: disclose(table, rule) for name, table in cohort_tables(cohort).items()}


def test_uncontrolled_tables_count_everyone_as_pandas_does(people):
    tables = published(people, 0)
    assert dict(tables["conditions.csv"][["condition", "people"]].to_numpy()) == {"common": 200, "rare": 3}
    counted = tables["characteristics.csv"].set_index(["characteristic", "level"])["people"]
    assert (counted.groupby("characteristic").sum() == SIZE).all()
    assert counted["sex"].to_dict() == people["sex"].value_counts().to_dict()
    assert counted["quintile"].to_dict() == people["quintile"].astype(str).value_counts().to_dict()
    assert counted["bmi", "Not recorded"] == 30
    assert counted["bmi", "25 to under 30"] == people["bmi"].between(25, 30).sum()
    assert counted["Age when first at risk", "40 to under 50"] == people["start_age"].between(40, 50).sum()
    assert counted["Conditions per person"].to_dict() == {"0": 197, "1": 203}


def test_controlled_tables_show_no_rare_name_extreme_value_or_identifier(people):
    tables = published(people, 10)
    assert tables["conditions.csv"]["condition"].tolist() == ["common"]
    characteristics = tables["characteristics.csv"]
    assert {"flag", "card"}.isdisjoint(characteristics["characteristic"])
    assert characteristics["people"].notna().all()
    assert not characteristics.query("characteristic == 'bmi'")["level"].str.contains("[4-9]\\d").any()


def test_no_total_holds_the_few_records_of_a_rare_condition(people):
    tables = published(people, 10)
    flow = tables["flow.csv"].set_index("step")["events"]
    assert (flow["Read"], flow["In the cohort"]) == (200, 200)
    assert pd.isna(flow["Condition too rare to name"])
    counted = tables["characteristics.csv"].set_index(["characteristic", "level"])["people"]
    assert counted["Conditions per person"].to_dict() == {"0": 200, "1": 200}


def test_people_less_onsets_never_leaves_just_one_or_two_values():
    onsets, prevalent = (each.ravel() for each in np.meshgrid(np.arange(8, 40), np.arange(1, 8)))
    shown = rounded(_leaving_room(onsets + prevalent, onsets, 7), 7), rounded(onsets, 7)
    assert pd.Series(prevalent).groupby(list(shown)).nunique().min() >= 3
    assert (shown[0] >= shown[1]).all()
