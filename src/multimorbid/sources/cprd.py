"""CPRD GOLD and Aurum, with linked hospital episodes and deaths."""

import re
from dataclasses import replace

import numpy as np

from multimorbid.progress import log
from multimorbid.sources.coded_values import from_cprd
from multimorbid.sources.covariates import sex_from
from multimorbid.sources.extract import (
    HOSPITAL_RECORDS_BEGIN,
    NO_TIME,
    Extract,
    Request,
    born,
    dated,
    events,
    not_after,
    union,
)
from multimorbid.sources.people import gather
from multimorbid.sources.placeholders import unless_placeholder
from multimorbid.tables import InputTable

_PATIENTS = ("patid", "yob", "crd|regstartdate", "accept|acceptable")
_RECORDS = ("patid", "medcode|medcodeid", "eventdate|obsdate")
_ISSUES = ("patid", "prodcode|prodcodeid", "eventdate|issuedate")
_HOSPITAL = ("patid", "icd|icd_primary", "epistart|admidate", "spno|epikey")
_DENOMINATOR = re.compile(r"acceptable_?pat|all_?pat|denom", re.IGNORECASE)


def recognises(request: Request) -> bool:
    return any(request.files_with(*columns) for columns in (_PATIENTS, _HOSPITAL, (*_RECORDS, "consid|obsid")))


def read(request: Request) -> Extract:
    if request.opener.dates is None:
        request = replace(request, opener=replace(request.opener, dates="day-first"))
    # CPRD's denominator file lists the whole database, with the columns of Patient and of Practice.
    listed = request.files_with(*_PATIENTS, "lcd")
    if not request.files_with(*_PATIENTS, without="lcd"):
        listed = [path for path in listed if _DENOMINATOR.search(path.name)]
    request = replace(request, files=[path for path in request.files if path not in listed])
    patients = request.table("Patient", *_PATIENTS)
    hospital = request.optional(*_HOSPITAL)
    queries, labels = [], None
    if request.files_with(*_RECORDS) or not hospital:
        query, labels = _primary_care(request, request.table("Clinical or Observation", *_RECORDS))
        queries.append(query)
    if request.settings.medicines:
        queries.append(_medicines(request))
    from_cprd(request)
    notes = ["People are observed while registered, and while their practice contributes data."]
    first, last, eligible = NO_TIME, NO_TIME, "true"
    if hospital:
        code = hospital.raw(hospital.require("icd", "icd_primary"))
        time = dated(hospital, "epistart", "admidate", strict=False)
        queries.append(events(hospital.sql, _patient(hospital), code, time, "'icd10'"))
        first, last = _coverage(request, queries[-1])
        eligible = _eligible(request, notes)
        notes.append("People are observed only while hospital records cover them too.")
    rows = request.opener.store(_registrations(request, patients, first, last))
    times = {name: f'"{name}"' for name in ("death", "start", "end", "sex")}
    people = gather(request, rows, patients.name, "person", {"birth": not_after("birth", "registered"), **times})
    step = f"""CASE WHEN NOT acceptable THEN 'Record not of research quality'
        WHEN NOT ({eligible}) THEN 'Not eligible for linkage'
        WHEN "start" > least("end", death) THEN 'Never registered while data were collected' END"""
    extract = Extract(people.people, people.periods, union(queries), "date", people.left_out, notes, labels)
    tables = [request.optional(*_RECORDS), hospital, request.optional(*_ISSUES) if request.settings.medicines else None]
    owners = union(f"SELECT {_patient(table)} AS person FROM {table.sql}" for table in tables if table)
    return extract.without(request, f"SELECT person, {step} AS step FROM {rows} WHERE person IS NOT NULL", owners)


def _patient(table: InputTable) -> str:
    return table.identifier(table.require("patid"))


def _optional_date(table: InputTable, *names: str) -> str:
    if not table.find(*names):
        return NO_TIME
    return unless_placeholder(dated(table, *names))


def _registrations(request: Request, patients: InputTable, first: str, last: str) -> str:
    practices = request.table("Practice", "pracid", "lcd")
    practice = practices.number(practices.require("pracid"))
    if column := patients.find("pracid"):
        belongs_to = patients.number(column)
    else:  # A GOLD identifier ends in that of the practice: three digits, or five in later releases.
        ((largest,),) = request.fetch(f"SELECT max({practice}) FROM {practices.sql}")
        belongs_to = f"try_cast(right({_patient(patients)}, {3 if (largest or 0) < 1000 else 5}) AS DOUBLE)"
    collected = f"""SELECT {practice} AS practice, max({_optional_date(practices, "uts")}) AS up_to_standard,
        max({dated(practices, "lcd")}) AS last_collected FROM {practices.sql} GROUP BY 1"""
    certified = f"SELECT NULL::VARCHAR AS deceased, {NO_TIME} AS certified"
    if deaths := request.optional("patid", "dod|reg_date_of_death"):
        day = _optional_date(deaths, "dod", "reg_date_of_death")
        certified = f"SELECT {_patient(deaths)} AS deceased, min({day}) AS certified FROM {deaths.sql} GROUP BY 1"
    year = patients.number(patients.require("yob"))
    month = patients.number(column) if (column := patients.find("mob")) else "NULL"
    registered = _optional_date(patients, "crd", "regstartdate")
    return f"""SELECT {_patient(patients)} AS person, {registered} AS registered,
            {born(f"({year} + CASE WHEN {year} < 1000 THEN 1800 ELSE 0 END)", month)} AS birth,
            coalesce(certified, {_optional_date(patients, "deathdate", "cprd_ddate", "emis_ddate")}) AS death,
            greatest({registered}, up_to_standard, {first}) AS "start",
            least({_optional_date(patients, "tod", "regenddate")}, last_collected, {last}) AS "end",
            {sex_from(patients.text(patients.require("gender")))} AS sex,
            coalesce({patients.flag(patients.require("accept", "acceptable"))} = 1, false) AS acceptable
        FROM {patients.sql} LEFT JOIN ({collected}) ON practice = {belongs_to}
            LEFT JOIN ({certified}) ON deceased = {_patient(patients)}
        WHERE {patients.not_blank(patients.require("patid"), patients.require("yob"))}"""


def _primary_care(request: Request, table: InputTable) -> tuple[str, str | None]:
    """Events under CPRD's own numbers, and their Read codes (GOLD) or SNOMED CT (Aurum) if the dictionary is there."""
    own, system, standard = (
        ("medcode", "read", "readcode") if table.find("medcode") else ("medcodeid", "snomed", "snomedctconceptid")
    )
    number, time = table.identifier(table.require(own)), dated(table, "eventdate", "obsdate", strict=False)
    query = events(table.sql, _patient(table), number, time, f"'{own}'")
    dictionary = request.optional(own, standard, without="patid")
    if dictionary is None:
        log.warning("There is no medical dictionary beside the extract, so codes stay as %s.", own)
        return query, None
    term = dictionary.find("desc", "term", "readterm")
    entries = request.opener.store(
        f"""SELECT {dictionary.identifier(dictionary.require(own))} AS entry,
            min({dictionary.text(dictionary.require(standard))}) AS meaning,
        min({dictionary.text(term) if term else "NULL::VARCHAR"}) AS label FROM {dictionary.sql} GROUP BY 1"""
    )
    labels = f"SELECT meaning AS code, label, '{system}' AS system, entry AS own_code, '{own}' AS own_system"
    return query, f"{labels} FROM {entries}"


def _medicines(request: Request) -> str:
    table = request.table("Therapy or DrugIssue", *_ISSUES)
    name = number = table.identifier(table.require("prodcode", "prodcodeid"))
    rows = table.sql
    if products := request.optional("prodcode|prodcodeid", "drugsubstance|drugsubstancename", without="patid"):
        substance = products.text(products.require("drugsubstance", "drugsubstancename"))
        entry = products.identifier(products.require("prodcode", "prodcodeid"))
        rows += f""" LEFT JOIN (SELECT {entry} AS entry, min({substance}) AS substance FROM {products.sql} GROUP BY 1)
            ON entry = {number}"""
        name = f"coalesce(substance, {number})"
    return events(rows, _patient(table), name, dated(table, "eventdate", "issuedate", strict=False), "'medicine'")


def _coverage(request: Request, hospital_events: str) -> tuple[str, str]:
    """SQL for the first and last day of hospital records."""
    if table := request.optional("data_source", "start", "end"):
        source = f"lower({table.text(table.require('data_source'))})"
        query = f"""SELECT max({dated(table, "start")}), min({dated(table, "end")}) FROM {table.sql}
            WHERE {source} IN ('hes', 'hes_apc')"""
        ((first, last),) = request.fetch(query)
        if first is not None and last is not None:
            return str(first), str(last)
    last = request.day("censor_date") or request.last_day(hospital_events)
    return str(HOSPITAL_RECORDS_BEGIN), NO_TIME if np.isnan(last) else str(last)


def _eligible(request: Request, notes: list[str]) -> str:
    table = request.optional("patid", "hes_apc_e|hes_e")
    if table is None:
        notes.append("There is no linkage eligibility file, so everyone is taken to be linked to hospital records.")
        log.warning(notes[-1])
        return "true"
    linked = f"{table.flag(table.require('hes_apc_e', 'hes_e'))} = 1"
    return f"person IN (SELECT coalesce({_patient(table)}, '') FROM {table.sql} WHERE {linked})"
