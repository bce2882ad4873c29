"""From a file of measurements, or covariates that change, to the cohort's shards."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.errors import InputError
from tests.measurements.cohorts import cohort_of, driven, series

PEOPLE = pd.DataFrame({"person": ["a", "b"], "birth": "1950-01-01", "start": "2000-01-01", "end": "2015-01-01"})
EVENTS = pd.DataFrame({"person": ["a", "b"], "code": "I10", "date": "2005-01-01"})
COLUMNS = ["person", "age", "name", "value", "unit"]


def made(rows, **chosen):
    table = pd.DataFrame(rows, columns=COLUMNS[: len(rows[0])], dtype=object).astype({"age": float})
    return cohort_of(EVENTS, PEOPLE, table, **{"small_count": 0} | chosen)


def outcomes(cohort):
    return cohort.measurement_flow.groupby("outcome")["rows"].sum().to_dict()


def many(name, low, unit=None, count=20):
    return [("b", 40 + step, name, str(low * (1 + step / 100)), unit) for step in range(count)]


@pytest.mark.parametrize(
    "text",
    [
        "person,date,name,value\na,2002-01-01,hdl,1.25\na,2003-01-01,smoking,Never\nb,2004-01-01,smoking,Ex\n",
        "ID;Age;Test;Result\na;52;hdl;1,25\na;53;smoking;Never\n;;;\nb;54,0; smoking ;Ex\n",
        "person\tdays\tname\tvalue\nb\t1,461\tsmoking\tEx\na\t1096\tsmoking\tNever\na\t731\thdl\t1.25\n",
        "person,date,hdl,smoking\na,01jan2002,1.25,\na,01jan2003,,Never\nb,01jan2004,,Ex\n",
    ],
)
def test_every_layout_gives_the_same_readings(text, tmp_path):
    EVENTS.to_csv(tmp_path / "events.csv", index=False)
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "labs.csv").write_text(text)
    cohort = mm.Cohort.from_records(mm.read(tmp_path, measurements=tmp_path / "labs.csv"), folder=tmp_path / "made")
    for each in (cohort, mm.Cohort.open(tmp_path / "made")):
        assert each.measurements == {"hdl": None, "smoking": ["Ex", "Never"]}
        assert series(each, "hdl") == {"a": [(52, 1.25)]}
        assert series(each, "smoking") == {"a": [(53, "Never")], "b": [(54, "Ex")]}
    assert not any("labs.csv" in note for note in cohort.notes)


def test_dates_meet_a_source_in_ages():
    events = pd.DataFrame({"person": ["a"], "code": "I10", "age": 55})
    table = pd.DataFrame({"person": ["a"], "date": "2002-01-01", "name": "sbp", "value": 120})
    assert series(cohort_of(events, PEOPLE, table), "sbp") == {"a": [(52, 120)]}


def test_every_row_is_counted_and_no_fault_is_averaged_in():
    faults = [
        ("a", 52, "SBP", "120", "mm[Hg]"),
        ("a", 52, "sbp", "120", "mm Hg"),
        ("a", 52, "sbp", "130", None),
        ("a", 52, "sbp", "16", "kPa"),
        ("a", 52, "sbp", "0", "mmHg"),
        ("a", 52, "sbp", "13682", "mmHg"),
        ("a", 53, "sbp", ">200", "mmHg"),
        ("a", 54, "sbp", "NA", "mmHg"),
        ("a", None, "sbp", "140", "mmHg"),
        ("a", -2, "sbp", "140", "mmHg"),
        ("z", 55, "sbp", "140", "mmHg"),
        (None, 55, "sbp", "140", "mmHg"),
        ("a", 55, None, "140", "mmHg"),
    ]
    cohort = made(faults + many("sbp", 120, "mmHg"))
    assert series(cohort, "sbp")["a"] == [(52, 125)]
    assert outcomes(cohort) == {
        "Kept": 23,
        "In another unit": 1,
        "Impossible value": 2,
        "Not a number": 1,
        "No value": 1,
        "No readable date or age": 1,
        "Before birth, or at an impossible age": 1,
        "Person missing from the people table": 2,
        "No name": 1,
    }
    warnings = cohort.warnings.set_index("warning")["count"]
    assert warnings["Values of sbp left out because they are in another unit (kPa)"] == 1
    assert warnings["Values of sbp left out as impossible"] == 2


def test_values_with_no_unit_are_kept_only_if_they_are_of_the_same_size():
    rows = [*many("cholesterol", 5, "mmol/L"), ("a", 52, "cholesterol", "190", None)]
    assert list(series(made(rows), "cholesterol")) == ["b"]
    assert series(made(rows, units="cholesterol=none"), "cholesterol") == {"a": [(52, 190)]}


@pytest.mark.parametrize(
    ("name", "usual", "value", "chosen", "is_kept"),
    [
        ("egfr", 80, "999", {}, False),
        ("egfr", 80, "-9", {}, False),
        ("ferritin", 600, "999", {}, True),
        ("hdl", 1.2, "0", {}, False),
        ("sbp", 0.5, "-1.5", {}, True),
        ("sbp", 120, "400", {"valid_range": "SBP=50:"}, True),
        ("egfr", 80, "150", {"valid_range": "egfr=:140"}, False),
    ],
)
def test_what_is_impossible(name, usual, value, chosen, is_kept):
    assert ("a" in series(made([*many(name, usual), ("a", 52, name, value, None)], **chosen), name)) == is_kept


def test_levels_and_codes_are_never_averaged():
    rows = [("a", 51, "smoke", "1"), ("a", 52, "smoke", "0"), ("a", 52, "smoke", "1"), ("a", 53, "smoke", "0")]
    rows += [
        ("a", 51, "units", "0"),
        ("a", 52, "units", "1 to 9"),
        ("a", 53, "units", "1 TO 9"),
        ("b", 52, "units", "1 to 9"),
    ]
    cohort = made(rows)
    assert series(cohort, "smoke") == {"a": [(51, 1), (53, 0)]}
    assert series(cohort, "units")["a"] == [(51, "0"), (52, "1 to 9")]
    assert outcomes(cohort) == {"Kept": 6, "Contradicted on the same day": 2}


@settings(max_examples=10)
@given(
    st.dictionaries(st.tuples(st.sampled_from("ab"), st.integers(48, 60)), st.integers(1, 3), min_size=1),
    st.sampled_from([None, 2]),
)
def test_a_value_holds_until_the_next_or_until_it_expires(values, years):
    people = pd.DataFrame({"person": ["a", "b"], "start_age": 50, "end_age": 65})
    table = pd.DataFrame([(*key, "x", value) for key, value in values.items()], columns=COLUMNS[:4])
    events = pd.DataFrame({"person": ["a"], "code": "I10", "age": 55})
    shard = cohort_of(events, people, table, valid_for=[str(years)] if years else []).shards[0].load()
    ages = np.arange(47, 64, 0.5)
    for row, person in enumerate(shard.person.to_pylist()):
        own = sorted((taken, value) for (who, taken), value in values.items() if who == person)
        literal = [[np.nan, *(value for taken, value in own if 0 <= age - taken < (years or 99))][-1] for age in ages]
        assert shard.values_at(np.full(len(ages), row), ages)["x"].tolist() == pytest.approx(literal, nan_ok=True)


def test_row_order_changes_nothing():
    events, people, measured = driven(300)
    measured = pd.concat([measured, measured.query("name == 'sbp'").assign(value=lambda rows: rows["value"] + "1")])
    one, other = (cohort_of(events, people, measured.sample(frac=1, random_state=seed)) for seed in (0, 1))
    assert [series(one, name) for name in one.measurements] == [series(other, name) for name in one.measurements]
    assert one.measurement_flow.equals(other.measurement_flow)


def test_a_covariate_changes_from_the_start_of_its_period():
    people = pd.DataFrame(
        [("a", 50, 55, None, 30), ("a", 55, 60, "yes", 30), ("a", 60, 65, None, 30), ("b", 50, 52, "no", 25)],
        columns=["person", "start_age", "end_age", "smoker", "bmi"],
    )
    cohort = cohort_of(pd.DataFrame({"person": ["a"], "code": "I10", "age": 55}), people, None)
    assert cohort.measurements == {"smoker": ["no", "yes"]}
    assert series(cohort, "smoker") == {"a": [(-np.inf, None), (55, "yes")], "b": [(-np.inf, "no")]}
    assert any("as they change" in note and "smoker" in note for note in cohort.notes)


def test_a_panel_s_covariate_changes_at_a_visit():
    visits = pd.DataFrame({"person": "a", "age": [50, 51, 52], "asthma": [0, 1, 1], "bmi": [30, None, 28.5]})
    cohort = mm.Cohort.from_records(mm.read(visits, format="panel"))
    assert series(cohort, "bmi") == {"a": [(-np.inf, 30), (52, 28.5)]}


@pytest.mark.parametrize(
    ("columns", "chosen", "message"),
    [
        ({"age": None}, {}, "has no date or age or days column"),
        ({"name": None}, {}, "--column name=NAME"),
        ({"person": "0a"}, {}, "No measurement can be used.*person missing"),
        ({"name": "Sex"}, {"valid_for": "sbp=2"}, "names 'sbp', which is no measurement. There are: Sex_given"),
        ({"value": "1,200"}, {}, "decimals or thousands"),
        ({"name": "BMI"}, {}, "BMI is both a measurement and a column"),
        ({}, {"units": "sbp=kPa"}, "its units are: none"),
        ({}, {"valid_range": "sbp=60-260"}, "NAME=LOW:HIGH"),
        ({}, {"valid_for": "0"}, "years above 0"),
        ({"value": "high"}, {"valid_range": "sbp=1:2"}, "holds words"),
        (None, {"valid_for": "2"}, "no effect without measurements"),
    ],
)
def test_a_mistake_gets_one_plain_message(columns, chosen, message):
    row = {"person": "a", "age": 52, "name": "sbp", "value": "120"} | (columns or {})
    table = None if columns is None else pd.DataFrame([row]).dropna(axis=1)
    with pytest.raises(InputError, match=message):
        cohort_of(EVENTS, PEOPLE.assign(bmi=25), table, **chosen)


def test_too_many_names_are_refused():
    with pytest.raises(InputError, match="the limit is 200"):
        made([("a", 52, f"test {number}", "1") for number in range(201)])


def test_results_name_nothing_that_few_people_have(tmp_path):
    events, people, measured = driven(300)
    rare = pd.DataFrame({"person": 1, "age": 50 + np.arange(30) / 10, "name": "viral load", "value": "5", "unit": None})
    odd = rare.assign(name="sbp", unit="cubits")
    tables = {"events": events, "people": people, "labs": pd.concat([measured, rare, rare.assign(value="?!"), odd])}
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    study = tmp_path / "study"
    main(["cohort", str(tmp_path), "--measurements", str(tmp_path / "labs.csv"), "--out", str(study)])
    exported = "".join(path.read_text() for path in [study / "study.toml", *(study / "results").glob("*.csv")])
    assert "viral" not in exported
    assert "cubits" not in exported
    shown = pd.read_csv(study / "results" / "measurements.csv").set_index("measurement")
    assert shown[["rows", "people"]].T.to_dict("list") == {"sbp": [1800, 300], "smoking": [1800, 300]}
