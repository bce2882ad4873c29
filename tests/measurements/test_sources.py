"""Measurements named by their codes, in each source that holds any."""

import json

import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.errors import InputError
from tests.measurements.cohorts import series

OMOP = {
    "person.csv": "person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth\n1,8532,1950,7,1",
    "observation_period.csv": "person_id,observation_period_start_date,observation_period_end_date\n"
    "1,2000-01-01,2015-01-01",
    "condition_occurrence.csv": "person_id,condition_start_date,condition_concept_id,condition_source_value\n"
    "1,2005-01-01,0,I10",
    "concept.csv": "concept_id,concept_name,vocabulary_id,concept_code\n3004249,Systolic,LOINC,8480-6\n"
    "8876,mmHg,UCUM,mm[Hg]\n7,Never,LOINC,LA1",
    "measurement.csv": "person_id,measurement_concept_id,measurement_date,operator_concept_id,value_as_number,"
    "unit_concept_id,unit_source_value,measurement_source_value\n"
    "1,3004249,2002-07-01,,120,8876,,\n1,0,2003-07-01,,130,0,mmHg,SYS\n1,3004249,2004-07-01,,16,0,kPa,\n"
    "1,3004249,2005-07-01,4172704,200,8876,,\n1,5,2002-07-01,,80,8876,,",
    "observation.csv": "person_id,observation_concept_id,observation_date,value_as_concept_id\n1,43054909,2002-07-01,7",
}
PRACTICE = "pracid\tlcd\tuts\n1\t01/01/2015\t01/01/1990"
AURUM = {
    "Patient.txt": "patid\tpracid\tgender\tyob\tregstartdate\tacceptable\n1\t1\t2\t1950\t01/01/2000\t1",
    "Practice.txt": PRACTICE,
    "Observation.txt": "patid\tobsid\tobsdate\tmedcodeid\tvalue\tnumunitid\n"
    "1\t1\t01/07/2002\t11431101700000001\t120\t210\n"
    "1\t2\t01/07/2003\t11431101700000001\t130\t210\n1\t3\t01/07/2004\t11431101700000001\t16\t9\n"
    "1\t4\t01/07/2004\t11431101700000002\t80\t210",
}
GOLD = {
    "Patient.txt": "patid\tgender\tyob\tcrd\taccept\n1001\t2\t150\t01/01/2000\t1",
    "Practice.txt": PRACTICE,
    "Clinical.txt": "patid\teventdate\tconsid\tmedcode\tenttype\tadid\n1001\t01/07/2002\t1\t1\t1\t5\n"
    "1001\t01/07/2005\t2\t799\t2\t0",
    "Additional.txt": "patid\tenttype\tadid\tdata1\tdata2\n1001\t1\t5\t80\t120",
    "Test.txt": "patid\teventdate\tconsid\tmedcode\tenttype\tdata1\tdata2\tdata3\n"
    "1001\t01/07/2003\t3\t2\t300\t3\t130\t0\n1001\t01/07/2004\t4\t2\t300\t4\t200\t0",
}


def coded(code):
    return {"coding": [{"system": "http://loinc.org", "code": code}]}


def observation(day, status="final", **content):
    about = {"resourceType": "Observation", "subject": {"reference": "Patient/1"}}
    return about | {"status": status, "effectiveDateTime": f"{day}T10:00:00Z"} | content


def pressure(value, code="8480-6", **more):
    return {"code": coded(code), "valueQuantity": {"value": value, "code": "mm[Hg]"} | more}


RESOURCES = {
    "Patient": [{"resourceType": "Patient", "id": "1", "birthDate": "1950-07-01", "gender": "female"}],
    "Condition": [
        {
            "resourceType": "Condition",
            "subject": {"reference": "Patient/1"},
            "code": {"text": "I10"},
            "recordedDate": "2005",
        }
    ],
    "Observation": [
        observation("2002-07-01", code=coded("85354-9"), component=[pressure(80, "8462-4"), pressure(120)]),
        observation("2003-07-01", **pressure(130)),
        observation("2004-07-01", **pressure(200, comparator=">")),
        observation("2004-08-01", "entered-in-error", **pressure(150)),
        observation("2002-07-01", code=coded("72166-2"), valueCodeableConcept={"text": "Never"}),
    ],
}
FHIR = {f"{kind}.ndjson": "\n".join(map(json.dumps, resources)) for kind, resources in RESOURCES.items()}


def cohort_in(folder, files, measure):
    for name, text in files.items():
        (folder / name).write_text(text + "\n")
    return mm.Cohort.from_records(mm.read(folder, measure=measure), conditions="as-is")


@pytest.mark.parametrize(
    ("files", "measure", "left_out"),
    [
        (OMOP, "sbp=8480-6,SYS,smoking=43054909", ["Not a number", "In another unit"]),
        (FHIR, "sbp=8480-6,smoking=72166-2", ["Not a number"]),
        (AURUM, "sbp=11431101700000001", ["In another unit"]),
        (GOLD, "sbp=1:data2|300:data2", ["Not a number"]),
    ],
    ids=["omop", "fhir", "aurum", "gold"],
)
def test_each_source_gives_the_same_readings(files, measure, left_out, tmp_path):
    cohort = cohort_in(tmp_path, files, measure)
    assert list(series(cohort, "sbp").values()) == [[(52, 120), (53, 130)]]
    assert set(cohort.measurement_flow["outcome"]) == {"Kept", *left_out}
    if "smoking" in measure:
        assert list(series(cohort, "smoking").values()) == [[(52, "Never")]]


def test_a_code_that_matches_nothing_is_refused(tmp_path):
    with pytest.raises(InputError, match="finds no row of hdl"):
        cohort_in(tmp_path, OMOP, "sbp=3004249,hdl=2085-8")


def test_mimic_s_creatinine_in_meds(data):
    folder = data / "mimic_iv_demo_meds"
    cohort = mm.Cohort.from_records(mm.read(folder, measure="creatinine=LAB//50912"))
    columns = {"columns": ["subject_id", "time", "numeric_value"], "filters": [("code", "==", "LAB//50912//mg/dL")]}
    rows = pd.concat(pd.read_parquet(path, **columns) for path in folder.glob("data/*/*.parquet")).dropna()
    daily = rows.assign(time=rows["time"].dt.date).drop_duplicates().groupby(["subject_id", "time"])["numeric_value"]
    last = daily.mean().groupby("subject_id").last()
    found = {int(person): values[-1][1] for person, values in series(cohort, "creatinine").items()}
    assert len(found) > 90
    assert found == pytest.approx(last.to_dict(), rel=1e-6)
