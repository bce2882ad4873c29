"""Measurements inside a source, which the user names by their codes."""

import re
from collections.abc import Iterable

from multimorbid.errors import InputError
from multimorbid.sources.covariates import category_in
from multimorbid.sources.database import Finder
from multimorbid.sources.extract import Request, dated, measurements
from multimorbid.sources.measurements import values_in
from multimorbid.tables import InputTable, literal

_OMOP_VALUES = ("value_as_number", "value_as_concept_id", "value_as_string", "value_source_value")
_OMOP_UNITS = ("unit_concept_id", "unit_source_value", "operator_concept_id")
_INEQUALITIES = "'4171754', '4171756', '4172704', '4172755'"  # OMOP's concepts for ≤, <, > and ≥.
_GOLD_INEQUALITIES = "'1', '2', '4', '5'"  # The same in GOLD's lookup of operators.


def names_by_code(request: Request) -> dict[str, str]:
    names: dict[str, str] = {}
    for name, _, codes in (item.partition("=") for item in request.settings.measure):
        for code in filter(None, map(str.strip, re.split("[,|]", codes))):
            if names.setdefault(code, name.strip()) != name.strip():
                raise InputError(f"--measure gives the code {code} two names. Keep one.")
    return names


def looked_up(code: str, texts: dict[str, str]) -> str:
    """SQL for the text that goes with a code, or NULL."""
    cases = " ".join(f"WHEN {literal(each)} THEN {literal(text)}" for each, text in texts.items())
    return f"CASE {code} {cases} END" if texts else "NULL::VARCHAR"


def _optional(table: InputTable, name: str) -> str:
    return table.text(column) if (column := table.find(name)) else "NULL::VARCHAR"


def _rows_named(request: Request, table: InputTable, name: str) -> InputTable:
    """Only these rows are looked at for their decimal mark and their dates."""
    return request.opener.query(f"FROM {table.sql} WHERE {name} IS NOT NULL", table.name)


def from_omop(request: Request, find: Finder, concepts: str) -> None:
    """A code is a concept's number, its code in its vocabulary, or the source's own value."""
    names = names_by_code(request)
    if not names:
        return
    listed = request.fetch(f"SELECT id, {looked_up('code', names)} AS given FROM {concepts} WHERE given IS NOT NULL")
    for kind in ("measurement", "observation"):
        concept, date, source = f"{kind}_concept_id", f"{kind}_date", f"{kind}_source_value"
        table = find(kind, ("person_id", concept, date, source, *_OMOP_VALUES, *_OMOP_UNITS))
        if table is None:
            continue
        by_concept = looked_up(_optional(table, concept), dict(listed) | names)
        name = f"coalesce({by_concept}, {looked_up(_optional(table, source), names)})"
        table = _rows_named(request, table, name)
        answer, unit = (f"nullif({_optional(table, column)}, '0')" for column in (_OMOP_VALUES[1], _OMOP_UNITS[0]))
        rows = f"""{table.sql} LEFT JOIN {concepts} AS answer ON answer.id = {answer}
            LEFT JOIN {concepts} AS units ON units.id = {unit}"""
        number = values_in(table, column)[0] if (column := table.find(_OMOP_VALUES[0])) else "NULL"
        is_bound = f"{_optional(table, _OMOP_UNITS[2])} IN ({_INEQUALITIES})"
        written = ", ".join(_optional(table, column) for column in _OMOP_VALUES[2:])
        query = measurements(
            rows,
            table.identifier(table.require("person_id")),
            dated(table, date, strict=False),
            name,
            f"CASE WHEN {is_bound} THEN NULL ELSE {number} END",
            f"CASE WHEN {is_bound} THEN 'inequality' ELSE coalesce(answer.name, {written}, 'concept ' || {answer}) END",
            f"coalesce(units.code, {_optional(table, _OMOP_UNITS[1])}, {unit})",
        )
        request.measured.queries.append(query)


def from_meds(request: Request, table: InputTable, person: str, written: Iterable[str]) -> None:
    """A code may be given without what follows its last `//`, which is then the unit."""
    given, names, units = names_by_code(request), {}, {}
    for text in written:
        start, _, unit = text.rpartition("//")
        if text in given:
            names[text] = given[text]
        elif start in given:
            names[text], units[text] = given[start], unit
    if not names:
        return
    code = table.raw(table.require("code"))
    table = _rows_named(request, table, looked_up(code, names))
    request.measured.queries.append(
        measurements(
            table.sql,
            table.identifier(person),
            dated(table, "time", strict=False),
            looked_up(code, names),
            values_in(table, table.require("numeric_value"))[0],
            category_in(table, column) if (column := table.find("text_value")) else "NULL",
            f"coalesce({looked_up(code, units)}, {_optional(table, 'unit')})",
        )
    )


def from_cprd(request: Request) -> None:
    """Aurum's codes are medcodeids. GOLD's are an entity type and one of its fields, such as 1:data2."""
    names = names_by_code(request)
    if names and (table := request.optional("patid", "medcodeid", "obsdate", "value")):
        name = looked_up(table.identifier(table.require("medcodeid")), names)
        _add_cprd(request, _rows_named(request, table, name), "obsdate", name, "value", "numunitid")
    fields = [
        (parts[1], parts[2], name) for code, name in names.items() if (parts := re.fullmatch(r"(\d+):(data\d+)", code))
    ]
    for table in _gold_tables(request) if fields else ():
        for entity, field, name in fields:
            rows = _rows_named(request, table, looked_up(table.text(table.require("enttype")), {entity: name}))
            # A test has an operator, a value and a unit, in that order.
            if field == "data2" and table.find("medcode") and rows.find(field):
                is_bound = f"{_optional(rows, 'data1')} IN ({_GOLD_INEQUALITIES})"
                _add_cprd(request, rows, "eventdate", literal(name), field, "data3", is_bound)
            elif rows.find(field):
                _add_cprd(request, rows, "eventdate", literal(name), field, None)


def _gold_tables(request: Request) -> list[InputTable]:
    """Test, and Additional with the dates of the Clinical rows that it belongs to."""
    tables = [request.optional("patid", "enttype", "data1", "eventdate")]
    additional = request.optional("patid", "enttype", "data1", "adid", without="eventdate")
    if additional and (clinical := request.optional("patid", "adid", "eventdate")):
        rows = (
            f"{additional.sql} LEFT JOIN (SELECT patid, adid, eventdate FROM {clinical.sql} WHERE adid::VARCHAR <> '0')"
        )
        tables.append(request.opener.query(f"FROM {rows} USING (patid, adid)", additional.name))
    return [table for table in tables if table]


def _add_cprd(
    request: Request, table: InputTable, date: str, name: str, value: str, unit: str | None, is_bound: str = "false"
) -> None:
    person, time = table.identifier(table.require("patid")), dated(table, date, strict=False)
    number, text = values_in(table, table.require(value))
    values = f"if({is_bound}, NULL, {number})", f"if({is_bound}, 'inequality', {text})"
    units = f"nullif({_optional(table, unit)}, '0')" if unit else "NULL"
    request.measured.queries.append(measurements(table.sql, person, time, name, *values, units))
