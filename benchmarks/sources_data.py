"""Large files in the layout of each source, and the columns of them that any reader needs."""

import duckdb
import pyreadstat

ROWS_A_PERSON = 17
TABS = ", DELIMITER '\t'"


class Writer:
    """`e` has the events and `p` the people. Each writer returns the source, its options and the needed columns."""

    def __init__(self, folder, rows):
        self.folder, self.rows, self.database = folder, rows, duckdb.connect()
        self.database.execute(
            f"""SET enable_progress_bar = false;
            CREATE VIEW e AS SELECT i, 1000000 + i // {ROWS_A_PERSON} AS id, hash(i) % 1400 AS k,
                chr((65 + k // 100)::INTEGER) || lpad((k % 100)::VARCHAR, 2, '0') || hash(i + 1) % 10 AS icd,
                DATE '2000-01-01' + (hash(i + 2) % 7000)::INTEGER AS day, strftime(day, '%d/%m/%Y') AS dmy
                FROM range({rows}) AS t(i);
            CREATE VIEW p AS SELECT 1000000 + i AS id, DATE '1930-01-01' + (hash(i) % 20000)::INTEGER AS born,
                1 + i % 2 AS sex, ['M', 'F'][sex] AS letter,
                CASE WHEN i % 9 = 0 THEN DATE '2019-06-30' END AS died
                FROM range({rows // ROWS_A_PERSON + 1}) AS t(i)"""
        )

    def write(self, name, query, needed="*", options=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.database.execute(f"COPY ({query}) TO '{path}' (FORMAT {kind(name)}{options})")
        reader = {"csv": "read_csv", "parquet": "read_parquet", "json": "read_json"}[kind(name)]
        return f"SELECT {needed} FROM {reader}('{path}')"


def kind(name):
    return {"parquet": "parquet", "ndjson": "json"}.get(name.rpartition(".")[2], "csv")


def plain(extension, day="day"):
    def files(w):
        people = """SELECT id AS person, born AS birth, DATE '2000-01-01' AS start, DATE '2020-01-01' AS \"end\",
            died AS death, letter AS sex FROM p"""
        return [
            w.write(f"events.{extension}", f"SELECT id AS person, icd AS code, {day} AS date FROM e"),
            w.write(f"people.{extension}", people),
        ]

    return files


def omop(w):
    conditions = """SELECT i AS condition_occurrence_id, id AS person_id, 400000 + k AS condition_concept_id,
        day AS condition_start_date, day + 3 AS condition_end_date, 32817 AS condition_type_concept_id,
        i // 3 AS visit_occurrence_id, icd AS condition_source_value, 35200000 + k AS condition_source_concept_id
        FROM e"""
    people = "SELECT id AS person_id, [8507, 8532][sex] AS gender_concept_id, year(born) AS year_of_birth FROM p"
    periods = """SELECT id AS person_id, DATE '2000-01-01' AS observation_period_start_date,
        DATE '2020-01-01' AS observation_period_end_date FROM p"""
    needed = "person_id, condition_concept_id, condition_start_date, condition_source_value"
    return [
        w.write("condition_occurrence.csv", conditions, needed),
        w.write("person.csv", people),
        w.write("observation_period.csv", periods),
    ]


def meds(merged, one_in):
    """`merged` people become one, and one row in `one_in` is a diagnosis."""

    def files(w):
        people = f"FROM p WHERE id % {merged} = 0"
        query = f"""SELECT *, NULL::FLOAT AS numeric_value FROM (
            SELECT id // {merged} AS subject_id, day::TIMESTAMP AS time,
                CASE WHEN i % {one_in} = 0 THEN 'ICD10CM/' || icd ELSE 'LAB//' || k END AS code FROM e
            UNION ALL SELECT id // {merged}, born, 'MEDS_BIRTH' {people}
            UNION ALL SELECT id // {merged}, NULL, 'GENDER//' || letter {people})
            ORDER BY subject_id, time"""
        return [w.write("data/0.parquet", query, "subject_id, time, code")]

    return files


def fhir(w):
    conditions = """SELECT 'Condition' AS resourceType, i::VARCHAR AS id, {reference: 'Patient/' || e.id} AS subject,
        {coding: [{system: 'http://hl7.org/fhir/sid/icd-10-cm', code: icd, display: 'Title of ' || icd}]} AS code,
        {coding: [{system: 'http://terminology.hl7.org/CodeSystem/condition-ver-status', code: 'confirmed'}]}
        AS verificationStatus, day || 'T10:00:00-05:00' AS onsetDateTime, day::VARCHAR AS recordedDate FROM e"""
    people = """SELECT 'Patient' AS resourceType, id::VARCHAR AS id, ['male', 'female'][sex] AS gender,
        born AS birthDate FROM p"""
    return [
        w.write("Condition.ndjson", conditions, "subject, code, verificationStatus, onsetDateTime, recordedDate"),
        w.write("Patient.ndjson", people),
    ]


def cprd(w):
    clinical = """SELECT id || '001' AS patid, dmy AS eventdate, dmy AS sysdate, 3 AS constype, i // 3 AS consid,
        k AS medcode, 17 AS staffid, 2 AS enttype FROM e"""
    people = """SELECT id || '001' AS patid, sex AS gender, year(born) - 1800 AS yob, '15/01/2000' AS crd,
        NULL AS tod, strftime(died, '%d/%m/%Y') AS deathdate, (id % 20 > 0)::INTEGER AS accept FROM p"""
    return [
        w.write("Clinical_001.txt", clinical, "patid, eventdate, medcode", TABS),
        w.write("Patient_001.txt", people, options=TABS),
        w.write("Practice_001.txt", "SELECT 1 AS pracid, '31/12/2019' AS lcd, '20/01/1995' AS uts", options=TABS),
        w.write("medical.txt", "SELECT k AS medcode, 'C' || k AS readcode FROM range(1400) AS t(k)", options=TABS),
    ]


def ukb(w):
    people = 'SELECT id AS eid, sex % 2 AS "31-0.0", year(born) AS "34-0.0", DATE \'2008-05-01\' AS "53-0.0" FROM p'
    diagnoses = "SELECT id AS eid, i // 4 AS ins_index, i % 4 AS arr_index, 1 AS level, icd AS diag_icd10 FROM e"
    episodes = "SELECT id AS eid, i // 4 AS ins_index, min(dmy) AS epistart FROM e GROUP BY ALL ORDER BY ALL"
    return [
        w.write("ukb.csv", people),
        w.write("hesin_diag.txt", diagnoses, "eid, ins_index, diag_icd10", TABS),
        w.write("hesin.txt", episodes, options=TABS),
    ]


def ukb_first_occurrences(w):
    """A row here is a filled cell: 100 fields, of which one in twenty is filled."""
    fields = ", ".join(
        f"""CASE WHEN hash(i, {n}) % 20 = 0 THEN DATE '2000-01-01' + (hash(i + {n}) % 7000)::INTEGER END
        AS "{131000 + 2 * n}-0.0\""""
        for n in range(100)
    )
    query = f"""SELECT i AS eid, i % 2 AS "31-0.0", 1940 + i % 30 AS "34-0.0", DATE '2008-05-01' AS "53-0.0", {fields}
        FROM range({w.rows // 5}) AS t(i)"""
    return [w.write("ukb.csv", query)]


def mimic(w):
    diagnoses = (
        "SELECT id AS subject_id, id * 10 + i % 2 AS hadm_id, 1 AS seq_num, icd AS icd_code, 10 AS icd_version FROM e"
    )
    stays = """SELECT id AS subject_id, id * 10 + n AS hadm_id, TIMESTAMP '2010-01-01 10:00' + to_years(n) AS admittime,
        admittime + to_days(4) AS dischtime, 'URGENT' AS admission_type FROM p, range(2) AS t(n)"""
    people = """SELECT id AS subject_id, letter AS gender, 2010 - year(born) AS anchor_age, 2010 AS anchor_year,
        died AS dod FROM p"""
    return [
        w.write("diagnoses_icd.csv", diagnoses, "* EXCLUDE (seq_num)"),
        w.write("admissions.csv", stays, "* EXCLUDE (admission_type)"),
        w.write("patients.csv", people),
    ]


def synthea(w):
    conditions = """SELECT day AS START, CASE WHEN i % 2 = 0 THEN day + 20 END AS STOP, md5(id::VARCHAR) AS PATIENT,
        md5(i::VARCHAR) AS ENCOUNTER, 40000000 + k AS CODE, 'Disorder ' || k AS DESCRIPTION FROM e"""
    people = "SELECT md5(id::VARCHAR) AS Id, born AS BIRTHDATE, died AS DEATHDATE, letter AS GENDER FROM p"
    return [w.write("conditions.csv", conditions, "START, STOP, PATIENT, CODE"), w.write("patients.csv", people)]


def beneficiaries(w, year, people, flags=""):
    query = f"""SELECT 1000000 + i AS DESYNPUF_ID, 19200101 + i % 30 * 10000 AS BENE_BIRTH_DT, NULL AS BENE_DEATH_DT,
        1 + i % 2 AS BENE_SEX_IDENT_CD {flags} FROM range({people}) AS t(i)"""
    return w.write(f"beneficiaries_{year}.csv", query)


def claims(w):
    """Of five diagnosis columns, two are filled on average."""
    codes = ", ".join(f"CASE WHEN i % 3 >= {n} THEN icd END AS ICD10_DGNS_CD_{n + 1}" for n in range(5))
    query = f"""SELECT id AS DESYNPUF_ID, i AS CLM_ID, strftime(day, '%Y%m%d') AS CLM_FROM_DT, {codes},
        50.0 AS CLM_PMT_AMT FROM e"""
    return [
        w.write("claims.csv", query, "* EXCLUDE (CLM_ID, CLM_PMT_AMT)"),
        beneficiaries(w, 2010, w.rows // ROWS_A_PERSON + 1),
    ]


def flags(w):
    """A row here is a flag: five for each person and year."""
    names = ("SP_CHF", "SP_CNCR", "SP_COPD", "SP_DEPRESSN", "SP_DIABETES")
    columns = "".join(f", 1 + (hash(i, {n}) % 5 > 0)::INTEGER AS {name}" for n, name in enumerate(names))
    return [beneficiaries(w, year, w.rows // 20, columns) for year in range(2008, 2012)]


def statistical(extension):
    def files(w):
        frame = w.database.sql("SELECT id::DOUBLE AS person, icd AS code, day AS date FROM e").df(date_as_object=True)
        writer = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}[extension]
        writer(frame, str(w.folder / f"events.{extension}"))
        return [w.folder / f"events.{extension}", w.write("people.csv", "SELECT id AS person, born AS birth FROM p")]

    return files


def excel(w):
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(["person", "code", "date"])
    for row in w.database.sql("SELECT id, icd, day FROM e").fetchall():
        sheet.append(row)
    book.save(w.folder / "events.xlsx")
    return [w.folder / "events.xlsx", w.write("people.csv", "SELECT id AS person, born AS birth FROM p")]


# The writer, and the share of the full number of rows.
SOURCES = {
    "table (CSV)": (plain("csv"), 1),
    "table (CSV, day first)": (plain("csv", "dmy"), 1),
    "table (Parquet)": (plain("parquet"), 1),
    "omop": (omop, 1),
    "meds": (meds(1, 2), 1),
    "meds (hospital)": (meds(500, 200), 1),
    "cprd": (cprd, 1),
    "ukb (hospital tables)": (ukb, 1),
    "ukb (first occurrences)": (ukb_first_occurrences, 1),
    "mimic": (mimic, 1),
    "synthea": (synthea, 1),
    "claims": (claims, 1),
    "flags": (flags, 1),
    "fhir": (fhir, 0.1),
    "Stata": (statistical("dta"), 0.1),
    "SPSS": (statistical("sav"), 0.1),
    "SAS transport": (statistical("xpt"), 0.1),
    "Excel": (excel, 0.1),
}
