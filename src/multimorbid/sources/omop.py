"""The OMOP common data model, 5.3 and 5.4, from files or a database."""

import re
from collections.abc import Sequence

from multimorbid.codes import icd9
from multimorbid.codes.systems import ICD, system_of_column
from multimorbid.errors import InputError
from multimorbid.sources.coded_values import from_omop
from multimorbid.sources.covariates import sex_from
from multimorbid.sources.database import Finder, tables_in
from multimorbid.sources.extract import NO_TIME, Extract, Request, born, dated, events, not_after, union
from multimorbid.sources.people import UNDATED, PeopleQueries, gather
from multimorbid.sources.placeholders import unless_placeholder
from multimorbid.tables import InputTable, literal
from multimorbid.tables.dates import read_date
from multimorbid.tables.files import stem

# All of Us keeps sex at birth beside gender, under concepts of its own.
_SEX = ("sex_at_birth_concept_id", "sex_at_birth_source_value", "gender_concept_id", "gender_source_value")
_FEMALE = ("8532", "45878463", "f", "female", "woman", "sexatbirth_female", "genderidentity_woman")
_MALE = ("8507", "45880669", "m", "male", "man", "sexatbirth_male", "genderidentity_man")
_PERSON = ("person_id", "year_of_birth", "month_of_birth", "day_of_birth", *_SEX)
_PERIOD = ("person_id", "observation_period_start_date", "observation_period_end_date")
_DEATH = ("person_id", "death_date", "death_datetime")
_CONDITION = ("person_id", "condition_start_date", "condition_concept_id")
_CONDITION_SOURCE = ("condition_source_value", "condition_source_concept_id")
_CONCEPT = ("concept_id", "concept_name", "vocabulary_id", "concept_code")


def recognises(request: Request) -> bool:
    return bool(request.database or request.files_with("person_id", "condition_concept_id|gender_concept_id"))


def read(request: Request) -> Extract:
    if request.database:
        with tables_in(request) as find:
            return _read(request, find)

    def in_files(name: str, columns: Sequence[str]) -> InputTable | None:
        paths = request.files_with(*columns[:2])
        # Other tables share some of these columns, so a fitting name decides where there is one.
        named = [
            path
            for path in paths
            if re.search(rf"(^|[._/]){name}([-_. ]*\d+)*(/|$)", f"{path.parent.name.lower()}/{stem(path)}")
        ]
        chosen = named or paths * (name != "concept")
        return request.open(chosen) if chosen else None

    return _read(request, in_files)


def _required(request: Request, find: Finder, name: str, columns: Sequence[str]) -> InputTable:
    if table := find(name, columns):
        return table
    raise InputError(f"{request.name} has no OMOP table {name} with the columns {' and '.join(columns[:2])}.")


def _named(request: Request) -> list[str]:
    return [pair.partition("=")[2].strip() for pair in request.settings.column]


def _read(request: Request, find: Finder) -> Extract:
    people = _people(request, find)
    conditions = _required(request, find, "condition_occurrence", (*_CONDITION, *_CONDITION_SOURCE, *_named(request)))
    concepts = _concepts(request, find)
    query, note = _conditions(request, conditions, concepts)
    from_omop(request, find, concepts)
    if request.settings.medicines:
        query = union([query, _medicines(request, find, concepts)])
    labels = f"SELECT code, name AS label FROM {concepts} WHERE system NOT LIKE 'ICD%'"
    return Extract(people.people, people.periods, query, "date", people.left_out, [note], labels)


def _people(request: Request, find: Finder) -> PeopleQueries:
    person = _required(request, find, "person", (*_PERSON, *_named(request)))
    periods = "SELECT NULL::VARCHAR AS person, NULL::DOUBLE AS first, NULL::DOUBLE AS last"
    if table := find("observation_period", _PERIOD):
        periods = f"""SELECT {_person(table)} AS person, {dated(table, _PERIOD[1])} AS first,
            {dated(table, _PERIOD[2])} AS last FROM {table.sql}"""
    periods = request.opener.store(periods)
    deaths = f"SELECT NULL::VARCHAR AS person, {NO_TIME} AS died"
    if table := find("death", _DEATH):
        died = f"coalesce({unless_placeholder(dated(table, *_DEATH[1:]))}, {UNDATED})"
        deaths = f"SELECT {_person(table)} AS person, min({died}) AS died FROM {table.sql} GROUP BY 1"
    year = person.number(person.require("year_of_birth"))
    month, day = (person.number(column) if (column := person.find(name)) else "NULL" for name in _PERSON[2:4])
    named = request.roles.given(person, "sex")
    sexes = [sex_from(person.text(column)) for column in named]
    sexes += [sex_from(person.text(column), _FEMALE, _MALE) for name in _SEX if (column := person.find(name))]
    rows = f"""(SELECT {_person(person)} AS person, {born(year, month, f"coalesce({day}, 1)", (6, 15))} AS born,
            {day} IS NULL AS is_rough, coalesce({", ".join([*sexes, "NULL::VARCHAR"])}) AS sex FROM {person.sql}
            WHERE {person.not_blank(*person.columns)})
        LEFT JOIN ({deaths}) USING (person)
        LEFT JOIN (SELECT person, min(first) AS seen, max(last) AS last FROM {periods} GROUP BY 1) USING (person)"""
    birth = f"CASE WHEN is_rough THEN {not_after('born', 'seen')} ELSE born END"
    people = gather(
        request, rows, person.name, "person", {"birth": birth, "death": "died", "end": "last", "sex": "sex"}
    )
    return people._replace(periods=f'SELECT person, first AS "start", last AS "end" FROM {periods}')


def _person(table: InputTable) -> str:
    return table.identifier(table.require("person_id"))


def _concepts(request: Request, find: Finder) -> str:
    """id, name, system and code: empty where the source brings no vocabulary."""
    table = find("concept", _CONCEPT)
    if table is None:
        return "(SELECT '' AS id, '' AS name, '' AS system, '' AS code WHERE false)"
    id, name, system, code = (table.raw(table.require(column)) for column in _CONCEPT)
    query = f"SELECT DISTINCT ON (id) {id} AS id, {name} AS name, {system} AS system, {code} AS code FROM {table.sql}"
    return request.opener.store(f"{query} WHERE {id} <> '0'")


def _conditions(request: Request, table: InputTable, concepts: str) -> tuple[str, str]:
    """ICD codes where the source was coded in them, and otherwise the standard concepts."""
    chosen = {role: given[0] for role in ("code", "system", "resolved") if (given := request.roles.given(table, role))}
    value, origin = (
        table.raw(column) if (column := table.find(name)) else "NULL::VARCHAR" for name in _CONDITION_SOURCE
    )
    time = dated(table, "condition_start_date", strict=False)
    # An end date is mostly that of the visit, so it marks a recovery only if the user says so.
    resolved = read_date(table, chosen["resolved"]) if "resolved" in chosen else "NULL"

    def coded(code: str, system: str, join: str = "") -> str:
        return events(f"{table.sql} {join}", _person(table), code, time, system, resolved)

    if "code" in chosen:
        system = table.raw(chosen["system"]) if "system" in chosen else "NULL"
        return coded(table.raw(chosen["code"]), system), f"Codes are read from {chosen['code']}."
    icd = (
        f"(SELECT id, system, code FROM {concepts} WHERE system LIKE 'ICD9CM' OR system SIMILAR TO 'ICD10(CM|GM|CN)?')"
    )
    join = f"LEFT JOIN {icd} AS concept ON concept.id = {origin}" if request.count(icd) else ""
    known = "concept.id IS NOT NULL" if join else "false"
    found = request.fetch(f"SELECT DISTINCT {value}, {known} FROM {table.sql} {join}")
    unknown = [text for text, is_icd in found if text and not is_icd]
    # Numbers too short for ICD-9 are local codes.
    system = system_of_column(dict.fromkeys(unknown, 1))
    system = "other" if system != "icd10" and icd9.without_its_zeros(unknown) else system
    if system in ICD or 2 * sum(is_icd for _, is_icd in found) > len(found):
        own = literal(system if system in ICD else "mixed")
        columns = (f"coalesce(concept.code, {value})", f"coalesce(concept.system, {own})") if join else (value, own)
        return coded(*columns, join), "Conditions are read from their ICD source codes."
    standard = f"nullif({table.raw(table.require('condition_concept_id'))}, '0')"
    join = f"LEFT JOIN {concepts} AS concept ON concept.id = {standard}"
    query = coded(f"coalesce(concept.code, {standard})", "coalesce(concept.system, 'omop')", join)
    return query, "The source codes are not ICD, so conditions are read from their standard concepts."


def _medicines(request: Request, find: Finder, concepts: str) -> str:
    start = "drug_era_start_date"
    table = find("drug_era", ("person_id", start, "drug_concept_id"))
    if table is None or not request.count(f"(FROM {table.sql} LIMIT 1)"):
        start = "drug_exposure_start_date"
        table = _required(request, find, "drug_exposure", ("person_id", start, "drug_concept_id"))
    drug = f"nullif({table.raw(table.require('drug_concept_id'))}, '0')"
    rows = f"{table.sql} LEFT JOIN {concepts} AS concept ON concept.id = {drug}"
    return events(
        rows, _person(table), f"coalesce(concept.name, {drug})", dated(table, start, strict=False), "'medicine'"
    )
