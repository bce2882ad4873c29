"""MIMIC-III and MIMIC-IV, from their own tables."""

from multimorbid.records import DAYS_PER_YEAR
from multimorbid.sources.covariates import sex_from
from multimorbid.sources.extract import Extract, Request, born, dated, events, medicines, union
from multimorbid.sources.people import gather
from multimorbid.tables import InputTable

# Deaths are traced for at least this long after the last discharge.
_DAYS_TRACED = {"III": 90, "IV": 365}
_AGE_IF_HIDDEN = 91  # What MIMIC-IV itself writes for those over 89.


def recognises(request: Request) -> bool:
    return bool(request.files_with("subject_id", "hadm_id", "icd_code|icd9_code", without="chartdate"))


def read(request: Request) -> Extract:
    patients = request.table("patients", "subject_id", "gender", "anchor_age|dob")
    admissions = request.table("admissions", "subject_id", "hadm_id", "admittime", "dischtime", "admission_type")
    # Procedures have the same columns as diagnoses, so here the name decides.
    paths = [
        path
        for path in request.files_with("subject_id", "hadm_id", "icd_code|icd9_code")
        if "proc" not in path.name.lower()
    ]
    diagnoses = request.open(paths) if paths else request.table("diagnoses_icd", "hadm_id", "icd_code", "icd_version")
    version = "IV" if patients.find("anchor_age") else "III"
    stays = request.opener.store(
        f"""SELECT {_id(admissions)} AS patient, {_id(admissions, "hadm_id")} AS stay,
            {dated(admissions, "admittime")} AS came,
        {dated(admissions, "dischtime", "admittime")} AS went FROM {admissions.sql}"""
    )
    ends = f"SELECT stay, max(went) AS went FROM {stays} GROUP BY stay"
    query = events(
        f"{diagnoses.sql} LEFT JOIN ({ends}) ON stay = {_id(diagnoses, 'hadm_id')}",
        person=_id(diagnoses),
        code=diagnoses.raw(diagnoses.require("icd_code", "icd9_code")),
        time="went",
        system=diagnoses.raw(diagnoses.require("icd_version")) if diagnoses.find("icd_code") else "'icd9'",
    )
    if request.settings.medicines:
        given = request.table("prescriptions", "subject_id", "drug", "starttime|startdate")
        time = dated(given, "starttime", "startdate", strict=False)
        query = union([query, medicines(given, "subject_id", given.raw(given.require("drug")), time)])
    spans = f"SELECT patient, min(came) AS first, max(went) AS last FROM {stays} GROUP BY patient"
    people = gather(
        request,
        f"{patients.sql} LEFT JOIN ({spans}) ON patient = {_id(patients)}",
        patients.name,
        _id(patients),
        {
            "birth": _birth(patients, version),
            "death": dated(patients, "dod"),
            "start": "first",
            "end": f"last + {_DAYS_TRACED[version]}",
            "sex": sex_from(patients.text(patients.require("gender"))),
        },
    )
    notes = [
        "Diagnoses are dated at discharge, so those of one admission are tied.",
        f"People are observed from their first admission until death, or {_DAYS_TRACED[version]} days after their "
        f"last discharge, which is as long as MIMIC-{version} traces all deaths.",
    ]
    return Extract(people.people, people.periods, query, "date", people.left_out, notes)


def _id(table: InputTable, column: str = "subject_id") -> str:
    return table.identifier(table.require(column))


def _birth(patients: InputTable, version: str) -> str:
    if version == "IV":
        year, age = (patients.number(patients.require(name)) for name in ("anchor_year", "anchor_age"))
        return born(f"({year} - {age})", usual=(1, 1))
    # Those over 89 are made 300 years old at their first admission.
    birth = dated(patients, "dob")
    return f"""CASE WHEN first - {birth} > {200 * DAYS_PER_YEAR} THEN first - {_AGE_IF_HIDDEN * DAYS_PER_YEAR}
        ELSE {birth} END"""
