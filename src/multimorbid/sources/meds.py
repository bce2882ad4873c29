"""The Medical Event Data Standard: one stream of coded events, with birth, death and sex among them."""

import re
from collections.abc import Collection

import pandas as pd

from multimorbid.errors import InputError
from multimorbid.records import LeftOut
from multimorbid.sources.coded_values import from_meds
from multimorbid.sources.extract import NO_TIME, Extract, Request, dated
from multimorbid.sources.people import UNDATED, PeopleQueries
from multimorbid.tables import InputTable, literal, quoted
from multimorbid.tables.dates import days
from multimorbid.tables.sql import literals

_PERSON = "subject_id|patient_id"
_DIAGNOSIS = re.compile(
    r"(?:(?:diagnosis|condition|dx)/+)?(icd/*(?:9|10)(?:-?cm)?|snomed(?:_?ct)?|read)/+(?!pcs/|proc/)([^/]+)",
    re.IGNORECASE,
)
_NAMED_DIAGNOSIS = re.compile(r"(?:diagnosis|condition)/+()(.+)", re.IGNORECASE)
_MEDICINE = re.compile(
    r"(?:medication|drug|rxnorm(?: extension)?|ndc|atc)//?(?:(?:start|stop)//)?(.+?)(?://.*)?", re.IGNORECASE
)
# Conversions from OMOP name each row's table. Some write a concept's number after its vocabulary, and not its code.
_TABLE_OF_DIAGNOSES = re.compile(r"condition(_occurrence)?|.*diagnos.*", re.IGNORECASE)
_CONCEPT = re.compile(r"condition_occurrence//[^/]+//(\d+)|[^/]+//(\d+)//start|ICD[^/]+//(\d{7,})")
_IN_ANY_VOCABULARY = re.compile(r"(?!condition_end/)([^/]+)/+([^/]+)")
# The codes that tell of the person, and not of their care: a group for each kind, which has a bit of its own.
_BIRTH, _DEATH, _FEMALE, _MALE = 1, 2, 4, 8
_PERSONAL = re.compile(
    r"(MEDS_BIRTH.*)|(MEDS_DEATH.*)|((?:gender|sex)\W+(?:f|female|8532)|female)|((?:gender|sex)\W+(?:m|male|8507)|male)"
    r"|((?:race|ethnicity|gender|sex)\W.*)",
    re.IGNORECASE,
)
Meaning = tuple[str | None, str]
"""A system and a code."""


def recognises(request: Request) -> bool:
    return bool(request.files_with(_PERSON, "time", "code", "numeric_value")) or any(
        path.parts[-2:] == ("metadata", "codes.parquet") for path in request.files
    )


def read(request: Request) -> Extract:
    table = request.table("MEDS data", _PERSON, "time", "code")
    person, code = table.require(*_PERSON.split("|")), table.raw(table.require("code"))
    origin = f"coalesce({table.raw(column)}, '')" if (column := table.find("table_name", "table")) else None
    keys = ", ".join(filter(None, (code, origin)))
    counted = table.fetch(f"SELECT {code}, {origin or literal('')}, count(*) FROM {table.sql} GROUP BY {keys}")
    counts = {(text or "", source): count for text, source, count in counted}
    wanted = _meanings(request, counts)
    from_meds(request, table, person, {text for text, _ in counts})
    systems, names = zip(*wanted.values(), strict=True)
    texts, sources = zip(*wanted, strict=True)
    # As categories, these reach the cohort as numbers and not as millions of strings.
    columns = {"written": texts, "written_in": sources, "meaning": names, "of": [system or "" for system in systems]}
    lookup = pd.DataFrame(columns, dtype=object).astype({"meaning": "category", "of": "category"})
    rows = f"{table.sql} JOIN {request.opener.register(lookup)} ON written = {code}"
    rows += f" AND written_in = {origin}" * bool(origin)
    query = f"""SELECT {table.identifier(person)} AS person, meaning AS code,
        CASE WHEN "of" <> '' THEN "of" END AS system, {dated(table, "time", strict=False)} AS "time",
        {NO_TIME} AS resolved FROM {rows}"""

    others = {pair: count for pair, count in counts.items() if pair not in wanted}
    matches = filter(None, (_PERSONAL.fullmatch(text) for text, _ in others))
    kinds = {match[0]: 1 << match.groups().index(match[0]) for match in matches}
    # A last diagnosis is no fair end of observation, whereas a last contact of any kind may do.
    to_last_contact = request.day("censor_date") is None and any(text not in kinds for text, _ in others)
    people = _people(request, table, person, kinds, to_last_contact)
    left_out = [*people.left_out, LeftOut("Not a diagnosis", 0, sum(others.values()))]
    notes = []
    if "omop" in systems:
        notes.append("Some diagnoses are OMOP concept numbers, which stay as they are unless --code-map maps them.")
    return Extract(people.people, people.periods, query, "date", left_out, notes, ends_at_last_record=to_last_contact)


def _meanings(request: Request, written: Collection[tuple[str, str]]) -> dict[tuple[str, str], Meaning]:
    """For each code and table that stand for a diagnosis, or for a medicine if those are wanted."""
    of_diagnoses = {source for _, source in written if _TABLE_OF_DIAGNOSES.fullmatch(source)}
    meanings: dict[tuple[str, str], Meaning] = {}
    for text, source in written:
        if source in of_diagnoses:
            found = _diagnosis(text, is_sure=True)
        else:
            found = None if of_diagnoses and source else _diagnosis(text, is_sure=False)
        if not found and request.settings.medicines and (parts := _MEDICINE.fullmatch(text)):
            found = "medicine", parts[1]
        if found:
            meanings[text, source] = found
    if not meanings:
        raise InputError(f"{request.name} has no diagnosis codes, such as ICD10CM/I50.9 or DIAGNOSIS//ICD//10//I509.")
    if any(system == "omop" for system, _ in meanings.values()):
        parents = _parents(request)
        meanings |= {pair: parents.get(pair[0], found) for pair, found in meanings.items() if found[0] == "omop"}
    return meanings


def _diagnosis(code: str, *, is_sure: bool) -> Meaning | None:
    """`is_sure` if the row comes from a table of diagnoses."""
    if (parts := _CONCEPT.fullmatch(code)) and (is_sure or code.startswith(("condition", "ICD10CM", "ICD9CM"))):
        return "omop", parts[1] or parts[2] or parts[3]
    if code.endswith("//end"):
        return None
    parts = _DIAGNOSIS.fullmatch(code) or _NAMED_DIAGNOSIS.fullmatch(code)
    if parts := parts or (_IN_ANY_VOCABULARY.fullmatch(code) if is_sure else None):
        return parts[1] or None, parts[2]
    return None


def _parents(request: Request) -> dict[str, Meaning]:
    """The standard code that the metadata give for a code: in ICD, where there is a choice."""
    table = request.optional("code", "parent_codes", without="time")
    if not table or not table.types[table.require("parent_codes")].endswith("[]"):
        return {}
    listed = table.fetch(f"SELECT code, unnest(parent_codes) AS parent FROM {table.sql} ORDER BY parent DESC")
    return {code: (parts[1], parts[2]) for code, parent in listed if (parts := _DIAGNOSIS.fullmatch(parent or ""))}


def _people(
    request: Request, table: InputTable, person: str, kinds: dict[str, int], to_last_contact: bool
) -> PeopleQueries:
    """In one pass. Identifiers and times keep their own types until there are few of them."""
    code, time = table.raw(table.require("code")), table.require("time")
    moment = quoted(time)
    if not table.types[time].startswith(("DATE", "TIMESTAMP")):
        moment = f"(DATE '1970-01-01' + {dated(table, time, strict=False)}::INTEGER)"
    tests = " ".join(
        f"WHEN {code} IN ({literals(text for text in kinds if kinds[text] == kind)}) THEN {kind}"
        for kind in sorted(set(kinds.values()))
    )
    who = quoted(person) if table.is_number(person) else table.identifier(person)
    rows = f"SELECT {who} AS who, {moment} AS moment, CASE {tests or 'WHEN false THEN 0'} ELSE 0 END::TINYINT AS kind"

    def day(extreme: str, kind: int) -> str:
        return days(f"{extreme}(moment) FILTER (kind = {kind})") if not kind or kind in kinds.values() else NO_TIME

    summary = request.opener.query(
        f"""SELECT who, {day("min", _BIRTH)} AS birth, {day("min", _DEATH)} AS death, {day("min", 0)} AS first,
            {day("max", 0)} AS last, bit_or(kind) AS kinds FROM ({rows} FROM {table.sql}) GROUP BY who""",
        table.name,
    )
    stored = request.opener.store(f"FROM {summary.sql}")
    identifier = summary.identifier("who") if table.is_number(person) else "who"
    known = f"FROM {stored} WHERE who IS NOT NULL"
    people = f"""SELECT {identifier} AS person, birth, {NO_TIME} AS entry,
        coalesce(death, CASE WHEN kinds & {_DEATH} > 0 THEN {UNDATED} END) AS death,
        CASE kinds & {_FEMALE | _MALE} WHEN {_FEMALE} THEN 'F' WHEN {_MALE} THEN 'M' END AS sex {known}"""
    end = "last" if to_last_contact else NO_TIME
    periods = f'SELECT {identifier} AS person, first AS "start", {end} AS "end" {known} AND first IS NOT NULL'
    return PeopleQueries(people, periods, [])
