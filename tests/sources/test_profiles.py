"""A file for `predict` takes the spellings of a cohort's table of people."""

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.errors import InputError
from multimorbid.sources import read_profiles

VARIABLES = {"age": None, "sex": ("F", "M"), "income": None, "ward": ("01", "02", "none")}
CLEAN = "person,age,sex,income,ward,have\n007,61.5,M,21500,01,gout\n8,48,F,,none,\n"


def profiles(tmp_path, text, **options):
    (tmp_path / "people.csv").write_text(text)
    return pd.concat(read_profiles(tmp_path / "people.csv", VARIABLES, ["have", "gout"], **options))


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (CLEAN, ()),
        ("Our list\n\nPatID;Age;Gender;Income;Ward;have\n007;61,5;1;21\xa0500;01;gout\n;;;;;\n8;48;2;n/a;none;-\n", ()),
        ("id,start_age,male,income,ward,have\n007,61.5,1,21'500,01,gout\n8,48,0,.,none,none\n", ()),
        ("nr,age,sex,income,ward,have\n007,61.5,0,21500,01,gout\n8,48,1,NA,none,\n", ("person=nr", "female=sex")),
    ],
)
def test_spellings_give_the_same_people(tmp_path, text, column):
    expected = {"person": ["007", "8"], "age": [61.5, 48], "sex": ["M", "F"], "income": [21500, np.nan]}
    expected |= {"ward": ["01", "none"], "have": ["gout", None]}
    pd.testing.assert_frame_equal(profiles(tmp_path, text, column=column, rows=1), pd.DataFrame(expected))


def test_levels_take_the_models_spelling_and_a_row_of_blanks_is_nobody():
    table = pd.DataFrame({"person": ["", "1", "2"], "ward": ["-", "NORD-OE\u0301ST", "other"], "have": ["n/a", "", ""]})
    (people,) = read_profiles(table, {"ward": ("Nord-oést", "South")}, ["have"])
    assert list(people["ward"]) == ["Nord-oést", "other"]


def test_a_long_list_of_conditions_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "people.csv").write_text("person,age,have\n1,50,a\n2,60,a;b;c;d;e;f\n")
    assert list(pd.concat(read_profiles(tmp_path / "people.csv", VARIABLES, ["have", *"abcdef"]))["age"]) == [50, 60]


def test_a_file_of_men_alone_is_read_as_men(tmp_path):
    assert list(profiles(tmp_path, "person,sex,gout\n1,1,0\n2,1,1\n")["sex"]) == ["M", "M"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("person,code,age\n1,gout,50\n", "file of events.*'code'"),
        ("person,kod,age\n1,gout,50\n1,asthma,52\n", "file of events.*several rows"),
        ("person,sex,gout\n1,0,0\n2,1,1\n", "`male` or `female`"),
        ("person,income,gout\n1,12,0\n2,high,1\n", "'income', holds \"high\""),
        ("age,sex\n50,F\n", "no column of identifiers"),
        ("person,age,gout\n", "no rows"),
    ],
)
def test_what_would_give_wrong_risks_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        profiles(tmp_path, text)


def test_a_study_predicts_alike_from_a_typed_profile_and_a_file(tmp_path):
    rng, label = np.random.default_rng(0), "Asthma, severe"
    people = pd.DataFrame({"person": range(900), "start_age": rng.uniform(40, 70, 900), "male": [0, 1] * 450})
    people["end_age"] = people["start_age"] + 10
    events = people.sample(900, replace=True, random_state=0).assign(code=rng.choice([label, "Gout", "Acne"], 900))
    events = events.assign(age=events["start_age"] + rng.uniform(0, 10, 900))[["person", "code", "age"]]
    skip, forbid = ["clusters", "evaluate", "report"], f"{label}->Gout,Gout->{label}"
    study = mm.Study.create(events, tmp_path / "study", people=people, skip=skip, penalty=0, forbid=forbid)
    edges = study.table("edges.csv")
    assert {frozenset(pair) for pair in zip(edges["parent"], edges["child"], strict=True)} == {
        frozenset({"Acne", other}) for other in (label, "Gout")
    }
    (tmp_path / "people.csv").write_text(f"person;age;male;have\n1;61,5;1;{label},Acne\n")
    asked = {"only": f"{label},Gout", "years": 2, "draws": 0}
    typed = study.predict(have=f"{label},Acne", profile="age=61.5,sex=M", **asked)
    filed = study.predict(people=tmp_path / "people.csv", **asked)
    assert list(typed["condition"]) == list(filed["condition"]) == [label, "Gout"]
    np.testing.assert_allclose(filed["ever"], typed["ever"], rtol=1e-4)
