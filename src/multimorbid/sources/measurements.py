"""A table of measurements: a row for each value, or a column for each measurement."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from multimorbid.errors import InputError
from multimorbid.sources.covariates import category_in, numbers_of
from multimorbid.sources.extract import Extract, Request, measurements, union
from multimorbid.sources.locations import contents_of, is_archive, is_data, items_of, unpacked
from multimorbid.sources.people import PeopleQueries
from multimorbid.sources.plain import grouped, on_clock, time_in, time_role
from multimorbid.sources.roles import TIMES, missing_column
from multimorbid.tables import InputTable, key, literal
from multimorbid.tables.numbers import decimal_mark, number_with


def tables_of(request: Request, given: Any) -> list[InputTable]:
    """From files, folders, patterns or data frames."""
    paths, frames = list[Path](), []
    for item in items_of(given):
        if not isinstance(item, Path | str):
            frames.append(request.opener.open(item, "The table of measurements"))
        elif (path := Path(item)).is_dir() or is_archive(path):
            paths += filter(is_data, unpacked(contents_of(path) if path.is_dir() else [path], request.opener.scratch))
        else:
            paths.append(path)
    request.measured.files.update(path.resolve() for path in paths)
    own = replace(request, files=paths)
    if not (tables := [*grouped(own, list(own.headers)), *frames]):
        raise InputError("--measurements names no table. Give a CSV, Parquet, Stata, SAS, SPSS or Excel file.")
    return tables


def add_table(request: Request, table: InputTable, extract: Extract) -> None:
    """Pass on the table's rows, with their times on the clock of the source."""
    columns = request.roles.assign(table, ("person", *TIMES, "value", "unit", "name"))
    for roles in (("person",), TIMES):
        if not columns.keys() & roles:
            raise missing_column(table, *roles[:3])
    if extract.clock == "elapsed":
        advice = "Give the panel ages or dates of birth, or make each measurement one of its columns."
        raise InputError(f"{table.name} cannot be placed among visits that have no ages. {advice}")
    has_birth = bool(request.count(f"(FROM ({extract.people}) WHERE birth IS NOT NULL LIMIT 1)"))
    role = time_role(request, columns, has_birth)
    if role in ("date", "year") and not has_birth:
        raise InputError(f"{table.name} has dates, and the source has no dates of birth. Give the measurements ages.")
    who, time = table.identifier(columns["person"]), time_in(table, columns[role], role, strict=False)
    rows = f"{table.sql} WHERE {table.not_blank(*columns.values())}"
    if not table.fetch(f"SELECT 1 FROM {rows} LIMIT 1"):
        raise InputError(f"{table.name} has no rows below its header.")
    if columns.keys() & {"name", "value"}:
        for needed in {"name", "value"} - columns.keys():
            raise missing_column(table, needed)
        unit = category_in(table, columns["unit"]) if "unit" in columns else "NULL"
        query = measurements(rows, who, time, table.text(columns["name"]), *values_in(table, columns["value"]), unit)
    else:
        if not (names := [name for name in table.columns if name not in columns.values() and key(name) != "unnamed0"]):
            raise missing_column(table, "value")
        query = union(
            measurements(
                f"{table.sql} WHERE {table.not_blank(name)}", who, time, literal(name), *values_in(table, name)
            )
            for name in names
        )
    people = PeopleQueries(extract.people, extract.periods, [])
    request.measured.queries.append(on_clock(query, ['"time"'], role, extract.clock, people))


def values_in(table: InputTable, column: str) -> tuple[str, str]:
    """SQL for the value as a number, and as text. One column may hold pressures beside smoking habits."""
    if table.types[column] == "FLOAT":  # So that 36.6 does not become 36.599998.
        return f"({table.number(column)})::FLOAT::VARCHAR::DOUBLE", "NULL"
    if table.is_number(column):
        return table.number(column), "NULL"
    text, raw = table.text(column), table.raw(column)
    has_mark = f"""(contains({raw}, '.') OR contains({raw}, ','))
        AND regexp_full_match({text}, '{number_with(".")}|{number_with(",")}')"""
    marked = replace(table, sql=f"(FROM {table.sql} WHERE {has_mark})", _samples={})
    mark = decimal_mark(marked.sample(column))
    if marked.sample(column) and not mark:
        numbers_of(marked, [column])  # It refuses a comma that could be for decimals or for thousands.
    return marked.number(column, strict=False, decimal=mark or "."), category_in(table, column)
