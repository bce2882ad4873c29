import tarfile

import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.settings.cohort import CohortSettings
from multimorbid.settings.source import SourceSettings
from multimorbid.stages.check import check
from multimorbid.stages.cohort_tables import cohort_tables
from tests.sources.helpers import cohort, flow, pairs, write

SETS = {
    "nafld": ("table", 17_549, 34_327),
    "delphi_synthetic": ("table", 7_142, 172_239),
    "mimic_iv_demo": ("mimic", 100, 4_506),
    "mimic_iv_demo_meds": ("meds", 100, 916_166),
    "mimic_iv_demo_fhir": ("fhir", 100, 4_506 + 545),
    "mimic_iv_demo_omop": ("omop", 100, 16_441),
    "omop_synthea27nj": ("omop", 28, 470),
    "synthea_csv": ("synthea", 1_171, 8_376),
    "synthea_fhir_bulk": ("fhir", 13, 555),
    "synpuf_claims_500": ("claims", 500, 56_333 + 40),  # 40 claims have no diagnosis.
    "synpuf_chronic_panel": ("flags", 10_000, 11 * (10_000 + 9_856 + 9_710)),
    "msm_panels/cav.csv.gz": ("panel", 622, 3 * 2_846),
    "msm_panels/psor.csv.gz": ("panel", 305, 3 * 806),
}


@pytest.mark.parametrize("name", SETS)
def test_each_set_loads_from_its_path_alone(data, name):
    records = mm.read(data / name)
    made = mm.Cohort.from_records(records)
    assert (records.format, *flow(made)["Read"]) == SETS[name]
    assert len(made) == SETS[name][1]
    assert made.onsets_of.sum() > 0


def test_table_1_has_every_death_of_nafld(data):
    made = cohort(data / "nafld")
    died = cohort_tables(made)["characteristics.csv"].rows.query("characteristic == 'Died under observation'")
    expected = pd.read_csv(data / "nafld" / "nafld1.csv.gz")["status"].sum()
    assert died.set_index("level")["people"]["Yes"] == made.flow["deaths"].iloc[-1] == expected


def test_medicares_research_files_load_as_published(data):
    made = cohort(data / "cms_rif_sample")
    with tarfile.open(data / "cms_rif_sample" / "sample.tar.gz") as tar:
        tables = [pd.read_csv(tar.extractfile(file), sep="|", dtype=str) for file in tar if file.isfile()]
    codes = pd.concat(table.filter(regex=r"^(PRNCPAL|ICD)_DGNS_CD").stack().dropna() for table in tables)
    assert flow(made)["Read"] == (3, (codes.str.strip() != "").sum())
    assert made.covariates == {"sex": ["F", "M"], "race": ["White"]}
    assert 0 < made.onsets_of.sum() < made.people_with.sum()
    assert any("pde.csv" in note and "beneficiary_history.csv" in note for note in made.notes)


@pytest.fixture(scope="module")
def mimic(data):
    return cohort(data / "mimic_iv_demo")


def test_meds_gives_the_conditions_and_ages_of_mimics_own_tables(data, mimic):
    ours, theirs = (
        made.onsets().set_index(["person", "condition"])["age"].sort_index()
        for made in (mimic, cohort(data / "mimic_iv_demo_meds"))
    )
    pd.testing.assert_series_equal(ours, theirs)


def test_fhir_differs_only_by_its_emergency_diagnoses(data, mimic):
    folder = data / "mimic_iv_demo_fhir" / "fhir"
    patients = pd.read_json(folder / "MimicPatient.ndjson.gz", lines=True)
    subject = dict(zip(patients["id"], patients["identifier"].str[0].str["value"], strict=True))
    inpatient = [path for path in folder.iterdir() if "ConditionED" not in path.name]
    assert {(subject[person], block) for person, block in pairs(cohort(inpatient))} == pairs(mimic)


def test_omop_gives_the_conditions_of_mimics_own_tables(data, mimic):
    folder = data / "mimic_iv_demo_omop"
    subject = pd.read_csv(folder / "person.csv.gz", dtype=str).set_index("person_id")["person_source_value"]
    ours = {(subject[person], block) for person, block in pairs(cohort(folder))}
    assert ours == pairs(mimic)


@pytest.mark.parametrize("name", ["mimic_iv_demo", "mimic_iv_demo_meds", "mimic_iv_demo_omop", "synpuf_claims_500"])
def test_medicines_on_request(data, name):
    systems = mm.read(data / name, medicines=True).events.select("system").distinct().fetchall()
    assert ("medicine",) in systems
    assert len(systems) > 1


def test_snomed_codes_are_named(data):
    for name in ("omop_synthea27nj", "synthea_csv", "synthea_fhir_bulk"):
        assert "Acute bronchitis" in cohort(data / name).conditions.set_index("condition").loc["10509002", "label"]


def test_check_reports_what_would_be_left_out(tmp_path):
    rows = "person,code,date\n1,I10,2010-01-01\n1,I10,1940-01-01\n1,E47,2010-01-01\n2,I10,2010-01-01\n1,,2010-02-30"
    write(tmp_path, events_csv=rows, people_csv="person,birth\n1,1950-01-01")
    tables = {
        title: table.to_numpy().tolist() for title, table in check(tmp_path, SourceSettings(), CohortSettings()).items()
    }
    assert dict(tables["Recognised"])["rows with a mapped code"] == "60.0%"
    assert tables["Commonest unmapped codes"] == [["icd10", "E47", 1, "Unknown code"]]
    assert tables["From the source to the cohort"] == [
        ["Read", 2, 5, 0],
        ["Person missing from the people table", 1, 1, 0],
        ["Event before birth", 0, 1, 0],
        ["No code", 0, 1, 0],
        ["Unknown code", 0, 1, 0],
        ["In the cohort", 1, 1, 0],
    ]
    assert "until January 2010, when the source's records stop" in tables["Observation"][0][0]
    assert ["Events left out because their person is not in the table of people", 1] in [
        row[:2] for row in tables["Warnings"]
    ]
    assert not tables["What would stop the study"]
    assert {"format": "table", "washout": "1.0"}.items() <= dict(tables["Settings"]).items()
