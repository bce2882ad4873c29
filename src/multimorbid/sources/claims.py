"""Claims and hospital episodes with many diagnosis columns a row."""

import re
from dataclasses import replace

from multimorbid.errors import InputError
from multimorbid.sources import beneficiaries, plain
from multimorbid.sources.extract import Extract, Request
from multimorbid.sources.roles import PERSON_ROLES_AND_SEX, TIMES, missing_column
from multimorbid.tables import InputTable, key, quoted
from multimorbid.tables.dates import date_of, read_date

_DIAGNOSIS = re.compile(
    r"(?P<rank>main|primary|principal|prncpal|secondary|other|p(?=dx))?"
    r"(?P<stem>(?:icd(?:9|10)?|i10)?(?:dgns|diag|dx|diagnosis)(?:cd|code)?|icd(?:(?:9|10)(?:cm)?)?(?:code)?|code)"
    r"(?P<number>\d*)"
)
_VERSION = re.compile(
    r"(?P<rank>prncpal)?(?:(?:icd)?(?:dgns|diag|dx)(?:vrsn|ver|version)(?:cd)?|icdflag)(?P<number>\d*)"
)
_OTHER_DATES = ("from_dt", "svcdate", "fst_dt", "admdate", "admit_date", "clm_admsn_dt", "clm_thru_dt", "thru_dt")


def diagnosis_columns(request: Request, table: InputTable) -> list[str]:
    """Empty unless there are several."""
    columns = request.roles.given(table, "code") or _by_name(table)
    return columns if columns[1:] and request.roles.assign(table, ["person"]) else []


def _by_name(table: InputTable) -> list[str]:
    """Those with a number or a rank, and the bare name that goes with them: `diagnosis` beside `diagnosis2`."""
    found = {name: parts for name in table.columns if (parts := _DIAGNOSIS.fullmatch(key(name)))}
    marked = {name: parts["stem"] for name, parts in found.items() if parts["number"] or parts["rank"]}
    stems = set(marked.values())
    # In a run of icd1, icd2 and so on, icd9 and icd10 are positions.
    in_run = {"icd9", "icd10"} if any(key(name) == "icd8" for name in marked) else set()
    return [name for name, parts in found.items() if name in marked or parts["stem"] in stems | in_run]


def recognises(request: Request) -> bool:
    return any(diagnosis_columns(request, table) for table in request.tables)


def read(request: Request) -> Extract:
    wide = [path for path, table in request.headers.items() if diagnosis_columns(request, table)]
    tables = [*plain.grouped(request, wide), *request.frames]
    if not tables:
        raise InputError(
            f"{request.name} has no table with several diagnosis columns. Name each with --column code=NAME."
        )
    long = [_long(request, table) for table in tables]
    drugs = ("prod_srvc_id", "srvc_dt")
    if request.settings.medicines:
        long.append(_drug_events(request, request.table("drug events", *drugs)))
    yearly = beneficiaries.files(request)
    others = [path for path in request.headers if path not in (*wide, *yearly, *request.files_with(*drugs))]
    rest = replace(request, files=others, frames=long)
    if not yearly:
        request.people = None
        return plain.read(rest)
    rest = replace(rest, files=[path for path in others if plain.has_events(replace(rest, files=[path], frames=[]))])
    extract = plain.from_tables(rest, plain.tables_of(rest, needs=("code",)), beneficiaries.people(request, yearly))
    return replace(extract, notes=[*extract.notes, beneficiaries.NOTE])


def _long(request: Request, table: InputTable) -> InputTable:
    """A row for each diagnosis, and one without a code for a claim that has none."""
    diagnoses = diagnosis_columns(request, table) or _by_name(table)
    columns = request.roles.assign(table, ("person", *TIMES, "system", "resolved", *PERSON_ROLES_AND_SEX))
    dates = [name for name in (columns.pop("date", None), *map(table.find, _OTHER_DATES)) if name]
    dates = dates[:1] + dates[1:][-1:]
    own_dates = [_own_date(table, name) for name in diagnoses]
    if "person" not in columns or not diagnoses or not (dates or any(own_dates) or columns.keys() & set(TIMES)):
        raise missing_column(table, "person" if "person" not in columns else "date" if diagnoses else "code")
    request.ledger.pass_over(table, [*diagnoses, *columns.values()])
    system = columns.pop("system", None)
    # A claim's own start and end are not those of the person's observation.
    kept = [f"{quoted(name)} AS {quoted(role)}" for role, name in columns.items() if role not in ("start", "end")]
    if beside := [*dates, *filter(None, own_dates)]:
        days = [
            date_of(f"coalesce({', '.join(read_date(table, name, beside=beside, strict=False) for name in names)})")
            if (names := [own] if own else dates)
            else "NULL::DATE"
            for own in own_dates
        ]
        kept.append(f"{_each(days)} AS date")
    codes = [table.raw(name) for name in diagnoses]
    each = _each([_system(table, name, system) for name in diagnoses])
    codes[0] = f"CASE WHEN {codes[0]} <> '' THEN {codes[0]} WHEN concat({', '.join(codes)}) = '' THEN '.' END"
    claims = f"{table.sql} WHERE {table.not_blank(columns['person'], *dates[:1], diagnoses[0])}"
    query = f"""FROM (SELECT {", ".join(kept)}, unnest([{", ".join(codes)}]) AS code, {each} AS system FROM {claims})
        WHERE code >= '!' OR trim(code) <> ''"""
    return request.opener.query(query, table.name)


def _each(values: list[str]) -> str:
    return values[0] if len(set(values)) == 1 else f"unnest([{', '.join(values)}])"


def _own_date(table: InputTable, column: str) -> str | None:
    """As `date2` is to `diagnosis2`."""
    parts = _DIAGNOSIS.fullmatch(key(column))
    numbered = (f"{start}date{parts['number']}" for start in ("", parts["stem"])) if parts and parts["number"] else ()
    return table.find(f"{column} date", f"date {column}", *numbered)


def _system(table: InputTable, column: str, for_all: str | None) -> str:
    """From the column's own version column, else the claim's, else its name."""
    versions = {_slot(match): name for name in table.columns if (match := _VERSION.fullmatch(key(name)))}
    match = _DIAGNOSIS.fullmatch(key(column))
    if version := (match and versions.get(_slot(match))) or for_all or versions.get(""):
        return table.raw(version)
    named = None if table.find("icd8") else re.match(r"icd(9|10)", key(column))
    return f"'icd{named[1]}'" if named else "NULL::VARCHAR"


def _slot(match: re.Match[str]) -> str:
    return (match["rank"] or "") + match["number"].lstrip("0")


def _drug_events(request: Request, table: InputTable) -> InputTable:
    person = request.roles.assign(table, ["person"]).get("person") or table.require("desynpuf_id")
    day = date_of(read_date(table, table.require("srvc_dt"), strict=False))
    code = table.raw(table.require("prod_srvc_id"))
    query = f"SELECT {quoted(person)} AS person, {day} AS date, {code} AS code, 'medicine' AS system FROM {table.sql}"
    return request.opener.query(query, table.name)
