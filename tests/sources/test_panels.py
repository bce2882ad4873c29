import pytest

import multimorbid as mm
from multimorbid.errors import InputError
from tests.sources.helpers import cohort, people, write


def flags(records):
    rows = records.events.fetchall()
    return sorted((person, code.lower(), round(time, 2), present) for person, code, _, time, present in rows)


@pytest.mark.parametrize(
    "text",
    [
        "person,age,gout,pain\n1,50,0,1\n1,51,1,",
        "Wave 2\nID;Age;Gout;Pain\n1;51,0;yes;NA\n\n1;50,0;No;TRUE",
        "person,year,age,gout,pain\n1,2010,50,0.0,1.0\n1,2011,50,1.0,",
    ],
)
def test_ordinary_variations_of_a_panel(tmp_path, text):
    records = mm.read(write(tmp_path, a_csv=text), format="panel")
    assert flags(records) == [("1", "gout", 50, 0), ("1", "gout", 51, 1), ("1", "pain", 50, 1), ("1", "pain", 51, None)]


def test_without_ages_time_runs_from_the_first_visit(tmp_path):
    records = mm.read(write(tmp_path, panel_csv="person,year,gout,bmi,sex\n1,2012,1,25,F\n1,2010,0,30,F"))
    assert (records.clock, flags(records)) == ("elapsed", [("1", "gout", 0, 0), ("1", "gout", 2, 1)])
    assert records.people.select("sex, bmi").fetchall() == [("F", 30)]


def test_a_stray_value_among_flags_is_refused(tmp_path):
    write(tmp_path, panel_csv="person,year,gout\n" + "".join(f"{n},2010,0\n" for n in range(30)) + "30,2010,9")
    with pytest.raises(InputError, match="column 'gout', holds \"9\""):
        cohort(tmp_path)


def test_yearly_files_with_2_for_no_keep_the_year_of_death(tmp_path):
    write(
        tmp_path,
        f2010_csv="id,gout\n1,2",
        f2011_csv="id,gout\n1.0,1\n,",
        people_csv="id,birth,death\n1,1950-01-01,2011-02-01",
    )
    records = mm.read(tmp_path)
    assert records.format == "flags"
    assert flags(records) == [("1", "gout", 14792.62, 0), ("1", "gout", 15006, 1)]


def test_a_graded_state_with_death(tmp_path):
    write(tmp_path, a_csv="id,age,state,sex\n1,50,1,F\n1,51,3,F\n1,53,4,F\n2,40,2,M")
    records = mm.read(tmp_path, death_state=4)
    assert [flag for *_, flag in flags(records)] == [0, 1, 0, 1, 1, 0]
    assert people(records, "death") == [("1", "F", 53), ("2", "M", None)]


@pytest.mark.parametrize("unknown", ["99", "9", "-1"])
@pytest.mark.parametrize("settings", [{}, {"format": "panel", "death_state": 3}])
def test_a_code_for_an_unknown_state_is_named(tmp_path, unknown, settings):
    write(tmp_path, a_csv=f"id,age,state\n1,50,1\n1,51,{unknown}\n1,53,2\n2,40,2\n2,41,3")
    with pytest.raises(InputError, match=f"column 'state', holds {unknown},"):
        mm.read(tmp_path, **settings)


def test_a_blank_at_the_first_visit_is_not_filled_from_a_later_one(tmp_path):
    records = mm.read(write(tmp_path, panel_csv="person,age,gout,bmi\n1,50,0,\n1,52,1,30"))
    assert records.people.select("bmi").fetchall() == [(None,)]
