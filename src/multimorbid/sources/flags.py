"""Yearly flag files: a panel in one file a year, where 2 may stand for no."""

from dataclasses import replace
from pathlib import Path

from multimorbid.errors import InputError
from multimorbid.sources import beneficiaries, panel
from multimorbid.sources.extract import Extract, Request, union
from multimorbid.sources.roles import TIMES
from multimorbid.tables import InputTable, key, literal
from multimorbid.tables.table import NO, YES

_TWO_FOR_NO = ("2", "2.0")
_MEDICARE = {
    "SP_ALZHDMTA": "Dementia",
    "SP_CHF": "Heart failure",
    "SP_CHRNKIDN": "Chronic kidney disease",
    "SP_CNCR": "Cancer",
    "SP_COPD": "COPD",
    "SP_DEPRESSN": "Depression",
    "SP_DIABETES": "Diabetes",
    "SP_ISCHMCHT": "Coronary heart disease",
    "SP_OSTEOPRS": "Osteoporosis",
    "SP_RA_OA": "Arthritis",
    "SP_STRKETIA": "Stroke or TIA",
}


def recognises(request: Request) -> bool:
    roles = [request.roles.assign(table, ("code", *TIMES)).keys() - {"age"} for table in request.tables]
    yearly = [path for path in request.headers if beneficiaries.year_in_name(path)]
    return not any("code" in found for found in roles) and bool(
        request.files_with("|".join(_MEDICARE)) or (yearly[1:] and not any(roles))
    )


def read(request: Request) -> Extract:
    medicare = beneficiaries.files(request)
    paths = medicare or [
        path
        for path, table in request.headers.items()
        if beneficiaries.year_in_name(path) or request.roles.assign(table, ["year"])
    ]
    if not paths and not request.frames:
        raise InputError(f"{request.name} has no yearly files. Put the year in each one's name, or add a year column.")
    queries = [f"FROM {frame.sql}" for frame in request.frames]
    for path in paths:
        table = request.open([path])
        year = "" if request.roles.assign(table, ["year"]) else f", {beneficiaries.year_of(path, table)} AS year"
        queries.append(f"SELECT *{year} FROM {table.sql} WHERE {table.not_blank(*table.columns)}")
    table = request.opener.query(union(queries), request.name)
    if medicare:
        return _of_medicare(request, table, medicare)
    rest = replace(request, files=[path for path in request.headers if path not in paths], frames=[table])
    request.people = None
    values = [set(table.sample(name)) for name in table.columns if key(name) not in request.roles.known]
    has_zeros = any(found & set(NO) and found <= {*YES, *NO} for found in values)
    return panel.read(rest, no=NO if has_zeros else _TWO_FOR_NO)


def _of_medicare(request: Request, table: InputTable, paths: list[Path]) -> Extract:
    flags = {name: table.flag(column, _TWO_FOR_NO) for name in _MEDICARE if (column := table.find(name))}
    if not flags:
        raise InputError(f"{request.name} has no chronic condition flags, such as SP_CHF. {table.listing()}")
    people = beneficiaries.people(request, paths, need_cover=False)
    extract = panel.from_visits(request, table, request.roles.assign(table, ("person", "year")), flags, [], people)
    pairs = ", ".join(f"({literal(name)}, {literal(label)})" for name, label in _MEDICARE.items())
    return replace(extract, labels=f"FROM (VALUES {pairs}) AS names(code, label)")
