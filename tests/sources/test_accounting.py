"""Every file, column, code and person that is given is read, or named as unread."""

import contextlib
import shutil
import tarfile

import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cohort.cells import codes_in
from multimorbid.errors import InputError
from multimorbid.settings.cohort import CohortSettings
from multimorbid.settings.source import SourceSettings
from multimorbid.stages.check import check
from tests.sources.helpers import cohort, events, flow, pairs, warned, write

PEOPLE = "person,birth,start,end,sex\na,1950-01-01,2000-01-01,2020-01-01,F\nb,1950-01-01,2000-01-01,2020-01-01,M"
ALL_FOUR = {("a", "I20-I25"), ("a", "J40-J47"), ("a", "K70-K77"), ("b", "J40-J47")}


@pytest.mark.parametrize(
    "names",
    [
        "diagnosis,diagnosis2,diagnosis3",
        "code,code_2,code_3",
        "icd10,icd10_1,icd10_2",
        "ICD1,ICD2,ICD3",
        "Main diagnosis,Secondary diagnosis 1,Secondary diagnosis 2",
        "pdx,dx1,dx2",
    ],
)
def test_numbered_columns_are_all_read(tmp_path, names):
    rows = f"person,date,{names}\na,2010-01-01,I21,J44,K70\nb,2011-01-01,J45,,"
    made = cohort(write(tmp_path, events_csv=rows, people_csv=PEOPLE))
    assert pairs(made) == ALL_FOUR
    assert not any("not read" in note for note in made.notes)


def test_a_numbered_column_keeps_its_own_date(tmp_path):
    write(tmp_path, a_csv="person,diag1,date1,diag2,date2\na,I21,2010-01-01,J44,2012-01-01", people_csv=PEOPLE)
    assert events(mm.read(tmp_path)) == [("a", "I21", "2010-01-01"), ("a", "J44", "2012-01-01")]


@pytest.mark.parametrize(
    "cell", ["I21X ,J449,K70", "I21 J44 K70", "I21; J44.9;K70;", "['I21', 'J44', 'K70']", "I21/J44|K70"]
)
def test_each_code_in_a_cell_counts(tmp_path, cell):
    made = cohort(write(tmp_path, events_csv=f'person,code,age\na,"{cell}",60\nb,J45,60', people_csv=PEOPLE))
    assert pairs(made) == ALL_FOUR
    assert flow(made)["Read"] == (2, 4)


@pytest.mark.parametrize(
    "cell", ["F32.1 A", "250,00", "ang/isc", "type 2 diabetes", "CKD3 stage4", "I10-I15", "M8140/3"]
)
def test_a_name_or_a_single_code_is_not_cut_up(cell):
    assert codes_in(cell) == [cell]


def test_unread_files_and_columns_are_named(tmp_path):
    write(
        tmp_path,
        events_csv="person,code,date,cause,ward,icd_version\na,I21,2010-01-01,C50.9,W01,10\nb,I21,2010-01-01,J44,W02,10",
        people_csv="person,birth,start,end,left_on\na,1950,2000,2020,2015-01-01\nb,1950,2000,2020,",
        labs_csv="person,test,value\na,hdl,1",
        more_rds="x",
        README_txt="Notes on the extract",
    )
    notes = " ".join(cohort(tmp_path).notes)
    assert "2 files were not read: labs.csv, more.rds." in notes
    assert "1 column was not read as diagnoses, though looking like codes: cause." in notes
    assert "though holding dates: left_on." in notes
    assert "Sex is known for nobody" in notes
    assert "No death was found" in notes


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_archives_are_read_once(tmp_path, packing):
    write(tmp_path / "packed", diag_2_csv="person,code,age\nb,J45,60")
    folder = write(tmp_path / "in", diag_1_csv="person,code,age\na,I21,60", people_csv=PEOPLE)
    archive = shutil.make_archive(folder / "diag_2", packing, tmp_path / "packed")
    whole = shutil.make_archive(tmp_path / "all", packing, folder)
    shutil.copy(tmp_path / "packed" / "diag_2.csv", folder)
    for source in (whole, folder, [folder / "diag_1.csv", archive, folder / "people.csv"]):
        assert events(mm.read(source)) == [("a", "I21", 60), ("b", "J45", 60)]
    packed = shutil.make_archive(tmp_path / "who", packing, write(tmp_path / "who", people_csv=PEOPLE))
    assert len(mm.read(folder / "diag_1.csv", packed).people) == 2
    with open(archive, "r+b") as file:  # noqa: PTH123
        file.truncate(30)
    with pytest.raises(InputError, match=r"diag_2.*damaged"):
        mm.read(folder)


@pytest.mark.parametrize(
    ("part", "message"), [({"diag_2_7z": "x"}, "Unpack it"), ({"diag_2_csv": "b,J45,60\nb,I10,61\nb,K70,62"}, "header")]
)
def test_a_lost_part_of_a_table_stops_the_study(tmp_path, part, message):
    write(tmp_path, diag_1_csv="person,code,age\na,I21,60", people_csv=PEOPLE, **part)
    with pytest.raises(InputError, match=f"another part of diag_1.csv.*{message}"):
        mm.read(tmp_path)


def population(spell, size=400):
    people = pd.DataFrame({"person": [f"{n:04}" for n in range(1_000 - size, 1_000)], "start_age": 50, "end_age": 70})
    return pd.DataFrame({"person": people["person"].map(spell), "code": "I10", "age": 60}), people


def test_identifiers_that_lost_their_zeros_are_named_as_the_cause(tmp_path):
    made = cohort(*population(lambda name: name.lstrip("0") if name < "0603" else name))
    assert warned(made, "leading zeros") == 3
    rows, people = population(lambda name: name.lstrip("0") if name < "0620" else name)
    with pytest.raises(InputError, match=r"leading zeros.*: 20\. .*as text"):
        cohort(rows, people)
    write(tmp_path, events_csv=rows.to_csv(), people_csv=people.to_csv())
    (stop,) = check(tmp_path, SourceSettings(), CohortSettings())["What would stop the study"].iloc[:, 0]
    assert "leading zeros" in stop


def test_lost_zeros_between_two_sources(tmp_path):
    rows, people = population(str)
    write(tmp_path / "one", events_csv=rows.to_csv(), people_csv=people.to_csv())
    people.loc[:19, "person"] = people["person"].str.lstrip("0")
    write(tmp_path / "other", events_csv=rows[20:].to_csv(), people_csv=people.to_csv())
    with pytest.raises(InputError, match=r"People left out whose .*leading zeros.*: 20\."):
        cohort([tmp_path / "one", tmp_path / "other"])


def test_many_events_without_a_person_stop_the_study_unless_that_is_meant():
    rows, people = population(str)
    assert warned(cohort(rows, people[60:]), "not in the table of people") == 60
    with pytest.raises(InputError, match=r"not in the table of people: 100\..*--max-loss 1"):
        cohort(rows, people[100:])
    assert len(cohort(rows, people[100:], rules={"max_loss": 1})) == 300


def test_a_warning_reaches_the_run_and_the_report_with_its_count_made_safe(tmp_path, caplog):
    rows, people = population(str)
    people = people[62:].assign(sex=["F"] * 335 + [None] * 3)
    mm.Study.create(rows, tmp_path / "study", people=people, skip=["clusters", "progression", "evaluate"])
    assert "not in the table of people: 62." in caplog.text
    page = (tmp_path / "study" / "report.html").read_text(encoding="utf-8")
    assert "not in the table of people: 60." in page
    assert "People of unknown sex: a few." in page
    assert "until the end that the source gives them" in page


def test_the_notes_say_by_when_observation_ends(tmp_path):
    made = cohort(write(tmp_path, events_csv="person,code,date\na,I21,2010-01-01", people_csv=PEOPLE))
    assert made.notes[0].endswith("Nearly all such ends are by January 2020.")


def test_an_archive_writes_nothing_outside_its_own_folder(tmp_path):
    write(tmp_path, a_csv="person,code,age\na,I21,60")
    with tarfile.open(tmp_path / "in.tar", "w") as tar:
        tar.add(tmp_path / "a.csv", "../" * 20 + str(tmp_path / "outside.csv"))
    with contextlib.suppress(InputError):
        mm.read(tmp_path / "in.tar")
    assert not (tmp_path / "outside.csv").exists()
