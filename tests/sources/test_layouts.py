"""Small made-up files in the layouts that no open data covers, and the traps of the others."""

import json

import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.errors import InputError
from multimorbid.sources.ukb_fields import first_occurrence_in
from tests.sources.helpers import cohort, events, flow, pairs, people, periods, warned, write

UNKNOWN = -float("inf")
GOLD = {
    "x_Extract_Patient_001_txt": """patid,gender,yob,mob,crd,tod,deathdate,accept
        1001,2,150,0,01/02/2001,,,1
        2001,1,160,3,01/02/1990,01/06/2015,01/06/2015,1
        3001,1,170,0,01/02/2001,,,0
        4001,1,170,0,01/02/1980,01/02/1985,,1""",
    "x_Extract_Practice_001_txt": "pracid,region,lcd,uts\n1,3,01/12/2018,01/03/1995",
    "x_Extract_Clinical_001_txt": "patid,eventdate,consid,medcode\n1001,02/03/2010,1,11\n3001,02/03/2010,2,11",
    "x_Extract_Clinical_002_txt": "patid,eventdate,consid,medcode\n2001,01/01/1860,3,12",
    "x_Extract_Therapy_001_txt": "patid,eventdate,consid,prodcode\n1001,04/03/2010,1,11",
    "medical_txt": 'medcode,readcode,desc\n11,C10F.00,Sugar\n12,H33..00,"Wheezy" chest',
    "product_txt": "prodcode,drugsubstance\n11,Metformin",
}
HES = {
    "hes_diagnosis_epi_txt": "patid,spno,epikey,epistart,ICD\n1001,1,1,05/06/2012,I21.0\n2001,2,2,05/06/2012,I10X",
    "linkage_eligibility_txt": "patid,hes_e\n1001,1\n2001,0\n3001,1\n4001,1",
    "linkage_coverage_txt": "data_source,start,end\nhes,01/04/2003,31/12/2017",
    "death_patient_txt": "patid,dod\n1001,01/05/2016",
}


def test_cprd_gold(tmp_path):
    records = mm.read(write(tmp_path, **GOLD), medicines=True)
    assert people(records) == [("1001", "F", "1950-07-01", None), ("2001", "M", "1960-03-15", "2015-06-01")]
    assert periods(records) == [("1001", "2001-02-01", "2018-12-01"), ("2001", "1995-03-01", "2015-06-01")]
    expected = [("1001", "11", "2010-03-02"), ("1001", "Metformin", "2010-03-04"), ("2001", "12", UNKNOWN)]
    assert events(records) == expected
    made = mm.Cohort.from_records(records)
    assert flow(made)["Read"] == (4, 4)
    assert flow(made)["Record not of research quality"] == (1, 1)
    assert made.conditions["label"].tolist() == ["Sugar", '"Wheezy" chest', "Metformin"]


def test_cprd_with_hospital_records_in_another_folder(tmp_path):
    write(tmp_path, map_csv="read,icd10\nC10F.,E11")
    records = mm.read([write(tmp_path / "gold", **GOLD), write(tmp_path / "linked", **HES)])
    assert periods(records) == [("1001", "2003-04-01", "2017-12-31")]
    assert people(records, "death") == [("1001", "F", "2016-05-01")]
    made = mm.Cohort.from_records(records, code_map=tmp_path / "map.csv")
    assert pairs(made) == {("1001", "E10-E14"), ("1001", "I20-I25")}
    assert flow(made)["Not eligible for linkage"] == (1, 2)


def test_cprd_aurum_keeps_long_codes_exact(tmp_path):
    write(
        tmp_path,
        Patient_001_txt="patid,pracid,gender,yob,mob,regstartdate,regenddate,acceptable,cprd_ddate\n"
        "123456789012320001,20001,1,2005,,03/02/2005,,1,",
        Practice_001_txt="pracid,lcd,uts,region\n20001,01/12/2020,,1",
        Observation_001_txt="patid,obsid,obsdate,medcodeid\n123456789012320001,1,01/03/2010,12345678901234567891",
    )
    records = mm.read(tmp_path)
    assert events(records) == [("123456789012320001", "12345678901234567891", "2010-03-01")]
    assert people(records, "birth") == [("123456789012320001", "M", "2005-02-03")]
    write(tmp_path, dictionary_txt="MedCodeId,Term,SnomedCTConceptId\n12345678901234567891,Wheeze,195967001")
    assert pairs(cohort(tmp_path)) == {("123456789012320001", "195967001")}


TITLES = "Participant ID,Sex,Year of birth,Month of birth,Date of attending assessment centre | Instance 0,"
TITLES += "Date lost to follow-up,Date of death | Instance 0,Date G35 first reported (x),Date I10 first reported (y)"
FIELDS = (31, 34, 52, 53, 191, 40000, 131042, 131286)


@pytest.mark.parametrize(
    "header",
    [
        "eid," + ",".join(f"{field}-0.0" for field in FIELDS),
        "f.eid," + ",".join(f"f.{field}.0.0" for field in FIELDS),
        "eid," + ",".join(f"p{field}" + "_i0" * (field in (53, 40000)) for field in FIELDS),
        TITLES,
    ],
)
def test_uk_biobank_first_occurrences(tmp_path, header):
    rows = """1,0,1950,3,2008-05-01,,2019-01-02,1990-06-07,1902-02-02
        2,Male,1960,May,2009-05-01,2015-01-01,,,Code has event date matching participant's date of birth"""
    write(tmp_path, ukb_csv=f"{header}\n{rows}")
    with pytest.raises(InputError, match="--censor-date"):
        mm.read(tmp_path)
    records = mm.read(tmp_path, censor_date="2022-10-31")
    assert events(records) == [("1", "G35", "1990-06-07"), ("1", "I10", UNKNOWN), ("2", "I10", UNKNOWN)]
    assert people(records, "entry", "death") == [("1", "F", "2008-05-01", "2019-01-02"), ("2", "M", "2009-05-01", None)]
    assert periods(records) == [("1", "1950-03-15", "2022-10-31"), ("2", "1960-05-15", "2015-01-01")]
    onsets = mm.Cohort.from_records(records).onsets()
    assert (onsets["prevalent"] == (onsets["condition"] == "I10-I15")).all()


def test_uk_biobank_field_numbers():
    known = {130000: "A00", 130708: "E11", 130894: "F32", 131354: "I50", 131494: "J45", 132032: "N18", 132604: "Q99"}
    assert {field: first_occurrence_in(f"p{field}") for field in known} == known
    assert first_occurrence_in("p131043") is None


BASE = "eid,31-0.0,34-0.0,53-0.0"


@pytest.mark.parametrize(
    "files",
    [
        {"b_csv": "eid,41270-0.0,41270-0.1,41280-0.1,41280-0.0\n1,E119,I10,2011-04-03,2010-02-01"},
        {"b_csv": 'eid,p41270,p41280_a0,p41280_a1\n1,"[""E119"",""I10""]",2010-02-01,2011-04-03'},
        {
            "hesin_txt": "eid,ins_index,epistart,admidate\n1,0,01/02/2010,\n1,1,,03/04/2011",
            "hesin_diag_txt": "eid,ins_index,diag_icd9,diag_icd10\n1,0,,E119\n1,1,,I10",
        },
    ],
)
def test_uk_biobank_hospital_records(tmp_path, files):
    records = mm.read(write(tmp_path, a_csv=f"{BASE}\n1,1,1950,2008-05-01", **files), censor_date="2022-10-31")
    assert events(records) == [("1", "E119", "2010-02-01"), ("1", "I10", "2011-04-03")]
    assert periods(records) == [("1", "1997-04-01", "2022-10-31")]


def test_mimic_iii(tmp_path):
    write(
        tmp_path,
        PATIENTS_csv="SUBJECT_ID,GENDER,DOB,DOD\n1,F,1850-01-01 00:00:00,",
        ADMISSIONS_csv="SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME,ADMISSION_TYPE\n1,7,2150-01-01 09:00,2150-01-05 10:00,X",
        DIAGNOSES_ICD_csv="SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE\n1,7,1,0389",
        PROCEDURES_ICD_csv="SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE\n1,7,1,3893",
    )
    assert periods(mm.read(tmp_path)) == [("1", "2150-01-01", "2150-04-05")]
    onsets = cohort(tmp_path).onsets()
    assert (onsets["condition"].tolist(), onsets["age"].round().tolist()) == (["A30-A49"], [91])


def test_fhir_timings_and_codings(tmp_path):
    def condition(code, **more):
        codings = [
            {"system": "http://snomed.info/sct", "code": "1"},
            {"system": "http://hl7.org/fhir/sid/icd-10", "code": code},
        ]
        return {
            "resourceType": "Condition",
            "subject": {"reference": "urn:uuid:p"},
            "code": {"coding": codings},
            **more,
        }

    resources = [
        {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1950", "deceasedBoolean": True},
        {
            "resourceType": "Encounter",
            "id": "e",
            "subject": {"reference": "Patient/p"},
            "period": {"start": "2005-01-01"},
        },
        condition("A01", onsetDateTime="2010-02", abatementPeriod={"start": "2011-01-01"}),
        condition("A02", onsetAge={"value": 4, "code": "a"}, abatementRange={"low": {"value": 96, "code": "mo"}}),
        condition("A03", onsetString="as a child", recordedDate="2012-03-04T23:00:00-05:00"),
        condition("A04", encounter={"reference": "https://example.org/Encounter/e/_history/2"}),
        condition("A05", onsetDateTime="2010", verificationStatus={"coding": [{"code": "refuted"}]}),
        {"resourceType": "MedicationRequest", "subject": {"reference": "Patient/p"}, "authoredOn": "2011-01-01"}
        | {"medicationCodeableConcept": {"text": "Aspirin"}},
    ]
    records = mm.read(write(tmp_path, all_ndjson="\n".join(map(json.dumps, resources))), medicines=True)
    assert [row[1:] for row in events(records, "resolved")] == [
        ("A01", "2010-02-15", "2011-01-01"),
        ("A02", "1954-07-01", "1958-07-01"),
        ("A03", "2012-03-04", None),
        ("A04", "2005-01-01", None),
        ("Aspirin", "2011-01-01", None),
    ]
    assert periods(records) == [("p", "2005-01-01", "2012-03-04")]
    assert [step.events for step in records.left_out] == [1]
    write(tmp_path, cut_ndjson=json.dumps(resources[2])[:60])
    with pytest.raises(InputError, match=r"cut\.ndjson"):
        mm.read(tmp_path)


def test_meds_prefixes_and_the_end_of_follow_up(tmp_path):
    times = pd.to_datetime([None, "1950-01-01", "2000-01-01", "2010-01-01", "2011-01-01"])
    codes = ["GENDER//F", "MEDS_BIRTH//YEAR", "LAB//1", "ICD10CM/I50.9", "ICD10PCS/0016070"]
    pd.DataFrame({"subject_id": 1, "time": times, "code": codes, "numeric_value": 1.0}).to_parquet(
        tmp_path / "0.parquet"
    )
    records = mm.read(tmp_path, censor_date="2020-01-01")
    assert events(records) == [("1", "I50.9", "2010-01-01")]
    assert (people(records), periods(records)) == (
        [("1", "F", "1950-01-01", None)],
        [("1", "2000-01-01", "2020-01-01")],
    )


@pytest.mark.parametrize(("censor_date", "end"), [(None, 60), ("2020-01-01", 65)])
def test_a_meds_death_counts_only_with_an_end_of_follow_up(tmp_path, censor_date, end):
    times = pd.to_datetime(["1950-01-01", "2000-01-01", "2010-01-01", "2015-01-01"])
    codes = ["MEDS_BIRTH", "ICD10CM/I10", "LAB//1", "MEDS_DEATH"]
    rows = pd.DataFrame({"subject_id": 1, "time": times, "code": codes, "numeric_value": 1.0})
    rows.to_parquet(tmp_path / "0.parquet")
    shard = cohort(tmp_path, censor_date=censor_date).shards[0].load()
    assert shard.periods.end.round().tolist() == [end]
    assert (shard.death[0] == shard.periods.end[0]) == bool(censor_date)


def test_claims_versions_and_cover(tmp_path):
    header = (
        "BENE_ID,BENE_BIRTH_DT,BENE_DEATH_DT,BENE_HI_CVRAGE_TOT_MONS,BENE_SMI_CVRAGE_TOT_MONS,BENE_HMO_CVRAGE_TOT_MONS"
    )
    write(
        tmp_path,
        claims_csv="""BENE_ID,CLM_FROM_DT,ICD_DGNS_CD1,ICD_DGNS_VRSN_CD1,ICD_DGNS_CD2,ICD_DGNS_VRSN_CD2
            a,20150601,E8809,9,0389,9
            a,20161101,,,E8809,0
            a,20161102,,,,""",
        summary2015_csv=f"{header}\na,19400101,,12,12,0",
        summary2016_csv=f"{header}\na,19400101,,12,12,12",
    )
    assert periods(mm.read(tmp_path)) == [("a", "2015-01-01", "2015-12-31"), ("a", "2016-12-31", "2016-12-31")]
    made = cohort(tmp_path)
    assert pairs(made) == {("a", "A30-A49"), ("a", "E70-E90")}
    assert flow(made)["No code"] == (0, 1)


def test_the_date_can_tell_the_icd_version(tmp_path):
    rows = "id,dob,date,dx1,dx2\n1,1940-01-01,2014-01-01,E8809,4019\n1,1940-01-01,2016-01-01,E8809,J45"
    write(tmp_path, claims_csv=rows)
    with pytest.raises(InputError, match="--icd10-from"):
        cohort(tmp_path)
    onsets = cohort(tmp_path, icd10_from="2015-10-01").onsets().set_index("condition")["age"].round()
    assert onsets.to_dict() == {"I10-I15": 74, "E70-E90": 76, "J40-J47": 76}


def test_linked_sources_are_observed_only_where_all_cover(tmp_path):
    header = "person,birth,start,end,death,sex"
    practice = write(
        tmp_path / "practice",
        events_csv="person,code,date\n1,I10,2006-01-01\n2,I10,2006-01-01\n3,I10,2001-01-01",
        people_csv=f"""{header}\n1,1950-01-01,2000-01-01,2008-01-01,,F\n1,1950-01-01,2010-01-01,2020-01-01,,F
            2,1950-01-01,2000-01-01,2020-01-01,,M\n3,1950-01-01,2000-01-01,2002-01-01,,M""",
    )
    hospital = write(
        tmp_path / "hospital",
        events_csv="person,code,date\n1,I21,2012-01-01",
        people_csv=f"{header}\n1,1950-01-01,2004-01-01,2015-01-01,2015-01-01,\n3,1950-01-01,2004-01-01,,,",
    )
    register = pd.DataFrame({"person": ["1"], "code": ["C50"], "age": [63]})
    records = mm.read([practice, hospital, register], pd.DataFrame({"person": ["1"], "bmi": [25]}))
    assert periods(records) == [("1", "2004-01-01", "2008-01-01"), ("1", "2010-01-01", "2015-01-01")]
    assert people(records) == [("1", "F", "1950-01-01", "2015-01-01")]
    made = mm.Cohort.from_records(records)
    assert pairs(made) == {("1", "I10-I15"), ("1", "I20-I25"), ("1", "C00-C97")}
    assert flow(made)["Not in every source"] == flow(made)["Never covered by all sources at once"] == (1, 1)
    assert warned(made, "lacks them") == 1
    assert list(made.covariates) == ["sex", "bmi"]


def test_synthea_passes_over_empty_rows(tmp_path):
    write(
        tmp_path,
        conditions_csv="START,STOP,PATIENT,ENCOUNTER,CODE,DESCRIPTION\n2010-03-14,,a,e,44054006,Sugar\n,,,,,",
        patients_csv="Id,BIRTHDATE,DEATHDATE,GENDER\na,1950-04-21,,F\n,,,",
    )
    assert flow(cohort(tmp_path)) == {"Read": (1, 1), "In the cohort": (1, 1)}


def test_cprd_undated_records_are_prevalent_and_the_denominator_adds_nobody(tmp_path):
    files = GOLD | {
        "x_Extract_Clinical_003_txt": "patid,eventdate,consid,medcode\n1001,,4,11\n2001,02/03/2010,5,12",
        "acceptable_pats_txt": "patid,gender,yob,mob,crd,tod,deathdate,accept,pracid,lcd,uts\n"
        "5001,1,150,0,01/02/2001,,,1,1,01/12/2019,01/03/1995",
    }
    made = cohort(write(tmp_path, **files))
    assert made.onsets()["prevalent"].tolist() == [True, True]
    assert (flow(made)["Read"][0], len(made), warned(made, "unknown date")) == (4, 2, 2)
    assert any("acceptable_pats.txt" in note for note in made.notes)


def test_uk_biobank_tables_with_their_names_in_their_headers_and_titles_in_their_codes(tmp_path):
    write(
        tmp_path,
        a_csv="participant.eid,participant.p31,participant.p34,participant.p53_i0\n1,1,1950,2008-05-01",
        b_csv="hesin.eid,hesin.ins_index,hesin.epistart\n1,0,2010-02-01",
        c_csv="hesin_diag.eid,hesin_diag.ins_index,hesin_diag.diag_icd10\n1,0,J44.9 Lung disease",
        d_csv="death.eid,death.ins_index,death.date_of_death\n1,0,2016-03-04",
    )
    records = mm.read(tmp_path, censor_date="2022-10-31")
    assert events(records) == [("1", "J44.9", "2010-02-01")]
    assert people(records, "death") == [("1", "M", "2016-03-04")]
    assert not any("not read" in note for note in records.notes)


def test_uk_biobank_cancers_pair_by_instance_and_other_codes_are_named(tmp_path):
    header = "40005-0.0,40005-1.0,40005-2.0,40006-1.0,40006-2.0,40013-0.0,40001-0.0"
    rows = (
        "1,0,1950,2008-05-01,1990-01-02,2011-03-04,2013-05-06,C50.9 Breast,C18,1749,C50\n2,0,1950,2008-05-01,,,,,,,I21"
    )
    ends = pd.DataFrame({"eid": [1, 2], "end": ["2022-10-31", "2022-05-31"]})
    records = mm.read(write(tmp_path, a_csv=f"{BASE},{header}\n{rows}"), ends)
    assert events(records) == [("1", "1749", "1990-01-02"), ("1", "C18", "2013-05-06"), ("1", "C50.9", "2011-03-04")]
    assert [end for *_, end in periods(records)] == ends["end"].tolist()
    assert any("looking like codes: 40001-0.0" in note for note in records.notes)


@pytest.mark.parametrize(
    "names",
    [
        "SEX_IDENT_CD,BENE_DEATH_DT,BENE_HI_CVRAGE_TOT_MONS,BENE_SMI_CVRAGE_TOT_MONS,BENE_HMO_CVRAGE_TOT_MONS",
        "BENE_SEX_IDENT_CD,DEATH_DT,A_MO_CNT,B_MO_CNT,HMO_MO_CNT",
    ],
)
def test_medicare_enrolment_sex_and_death_under_each_name(tmp_path, names):
    header = f"BENE_ID,BENE_SRNM_NAME,BENE_BIRTH_DT,{names}"
    write(
        tmp_path,
        claims_csv="BENE_ID,CLM_FROM_DT,ICD_DGNS_CD1,ICD_DGNS_CD2\na,01-Jun-2016,I21,J44",
        b2014_csv=f"{header}\na,Roe,01-Jan-1940,2,,12,12,0",
        b2016_csv=f"{header}\na,Roe,01-Jan-1940,2,01-Sep-2016,9,9,0",
    )
    records = mm.read(tmp_path)
    assert people(records) == [("a", "F", "1940-01-01", "2016-09-01")]
    assert periods(records) == [("a", "2014-01-01", "2014-12-31"), ("a", "2016-01-01", "2016-12-31")]
    assert "No summary is for 2015, so nobody is observed then." in records.notes


@pytest.mark.parametrize(
    "names", ["MDCR_ENTLMT_BUYIN_IND_{0:02},HMO_IND_{0:02}", "MDCR_ENTLMT_BUYIN_{0}_IND,HMO_{0}_IND"]
)
def test_medicare_cover_runs_from_its_first_month_to_its_last(tmp_path, names):
    header = ",".join(names.format(month) for month in range(1, 13))
    months = ",".join(["0,0"] * 3 + ["3,0"] * 5 + ["C,"] + ["3,C"] * 3)
    write(
        tmp_path,
        claims_csv="BENE_ID,CLM_FROM_DT,ICD_DGNS_CD1,ICD_DGNS_CD2\na,01-Jun-2016,I21,J44",
        b2016_csv=f"BENE_ID,BENE_BIRTH_DT,DEATH_DT,{header}\na,01-Apr-1951,,{months}",
    )
    assert periods(mm.read(tmp_path)) == [("a", "2016-04-01", "2016-09-30")]


def test_omop_sex_at_birth_and_an_undated_death(tmp_path):
    write(
        tmp_path,
        person_csv="person_id,gender_concept_id,year_of_birth,sex_at_birth_concept_id\n"
        "1,45880669,1950,45878463\n2,45880669,1950,0",
        observation_period_csv="person_id,observation_period_start_date,observation_period_end_date\n"
        "1,2000-01-01,2005-01-01\n1,2008-01-01,2012-01-01",
        death_csv="person_id,death_date\n1,",
        condition_occurrence_csv="person_id,condition_start_date,condition_concept_id\n1,2010-01-01,7",
    )
    assert people(mm.read(tmp_path), "death") == [("1", "F", "2012-01-01"), ("2", "M", None)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ({"SNOMED/111000": "condition", "SNOMED/222000": "procedure", "ICD10CM/Z95": "observation"}, ["111000"]),
        (
            {
                "SNOMED//111//start": "condition_occurrence",
                "SNOMED//111//end": "condition_occurrence",
                "condition_occurrence//SNOMED//222": "condition_occurrence",
                "condition_end//SNOMED//333": "condition_occurrence",
                "ICD10CM//45000001//start": "condition_occurrence",
                "SNOMED//444//start": "condition_era",
                "SNOMED//555": "observation",
            },
            ["111", "222", "J44.9"],
        ),
    ],
)
def test_meds_from_omop_takes_only_the_table_of_conditions(tmp_path, rows, expected):
    table = pd.DataFrame({"code": list(rows), "table_name": list(rows.values()), "time": pd.Timestamp("2010-01-01")})
    table.assign(subject_id=1, numeric_value=1.0).to_parquet(tmp_path / "0.parquet")
    parents = {"code": ["ICD10CM//45000001//start"], "parent_codes": [["SNOMED/13645005", "ICD10CM/J44.9"]]}
    pd.DataFrame(parents).to_parquet(tmp_path / "codes.parquet")
    records = mm.read(tmp_path)
    assert [code for _, code, _ in events(records)] == expected
    assert records.left_out[-1].events == len(rows) - len(expected)


def resource(kind, **elements):
    return {"resourceType": kind, "subject": {"reference": "urn:uuid:first"}, **elements}


def diagnosis(code, day, status="confirmed"):
    codings = [{"system": "urn:oid:1.2.3", "code": "77"}, {"system": "urn:oid:2.16.840.1.113883.6.90", "code": code}]
    checked = {"coding": [{"code": status}]}
    return resource("Condition", code={"coding": codings}, onsetDateTime=day, verificationStatus=checked)


def prescription(reference, **more):
    return resource("MedicationRequest", authoredOn="2011-01-01", medicationReference={"reference": reference}, **more)


FHIR = [
    {"resourceType": "Patient", "id": "first", "birthDate": "1950-01-01"},
    diagnosis("J44.9", "2009-01-01"),
    diagnosis("I21", "2011-01-01", "provisional"),
    {"resourceType": "Medication", "id": "m", "code": {"coding": [{"display": "Statin"}]}},
    prescription("Medication/m"),
    prescription("#own", contained=[{"resourceType": "Medication", "id": "own", "code": {"text": "Aspirin"}}]),
    *(
        resource("Encounter", id=status, status=status, period={"start": f"{year}-01-01"})
        for status, year in {"entered-in-error": 1990, "arrived": 2005, "finished": 2012, "planned": 2020}.items()
    ),
]


@pytest.mark.parametrize("name", ["export.ndjson", "export.json", "bundle.json", "bundles.ndjson"])
def test_fhir_statuses_oids_and_referenced_medicines_in_lines_or_bundles(tmp_path, name):
    entries = [{"fullUrl": "urn:uuid:first", "resource": FHIR[0] | {"id": "p"}}, *({"resource": r} for r in FHIR[1:])]
    bundle = json.dumps({"resourceType": "Bundle", "entry": entries}, indent=2 if name == "bundle.json" else None)
    (tmp_path / name).write_text(bundle if "bundle" in name else "\n".join(map(json.dumps, FHIR)))
    records = mm.read(tmp_path, medicines=True)
    assert [code for _, code, _ in events(records)] == ["Aspirin", "J44.9", "Statin"]
    assert [row[1:] for row in periods(records)] == [("2005-01-01", "2012-01-01")]
    made = mm.Cohort.from_records(records)
    assert flow(made)["Only suspected"] == (0, 1)
    assert "J40-J47" in made.onsets()["condition"].tolist()


def test_fhir_with_nothing_but_diagnoses_does_not_end_at_the_last_one(tmp_path):
    other = [FHIR[0] | {"id": "second"}, diagnosis("I21", "2015-01-01") | {"subject": {"reference": "Patient/second"}}]
    shard = cohort(write(tmp_path, a_ndjson="\n".join(map(json.dumps, [*FHIR[:2], *other])))).shards[0].load()
    assert shard.periods.end.round().tolist() == [65]
