"""Medicare's yearly beneficiary summaries: who is there, and in which years they are covered."""

import re
from pathlib import Path

from multimorbid.errors import InputError
from multimorbid.outputs import first_few
from multimorbid.records import LeftOut
from multimorbid.sources.covariates import sex_from
from multimorbid.sources.extract import NO_TIME, Request, dated, union
from multimorbid.sources.people import NO_IDENTIFIER, KnownPeople, PeopleQueries
from multimorbid.sources.roles import missing_column
from multimorbid.tables import InputTable
from multimorbid.tables.dates import days
from multimorbid.tables.sql import literals
from multimorbid.tables.table import is_missing

NOTE = (
    "People are observed in each year from their first month of fee-for-service cover to their last, or throughout "
    "it if the summary does not say which months those are."
)
# Each as the public-use and research files name it, and then as CMS's own exports do.
_DEATH = ("bene_death_dt", "death_dt")
_MONTHS = (
    ("bene_hi_cvrage_tot_mons", "a_mo_cnt"),
    ("bene_smi_cvrage_tot_mons", "b_mo_cnt"),
    ("bene_hmo_cvrage_tot_mons", "hmo_mo_cnt"),
)
_ENTITLED = ("mdcr_entlmt_buyin_ind_{:02}", "bene_mdcr_entlmt_buyin_ind_{:02}", "mdcr_entlmt_buyin_{}_ind")
_MANAGED = ("hmo_ind_{:02}", "bene_hmo_ind_{:02}", "hmo_{}_ind")
_RACES = ("White", "Black", "Other", "Asian", "Hispanic", "North American Native")  # Coded from 1.


def files(request: Request) -> list[Path]:
    return request.files_with("bene_birth_dt", "|".join(_DEATH))


def year_in_name(path: Path) -> str | None:
    years = set(re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", path.name))
    return years.pop() if len(years) == 1 else None


def year_of(path: Path, table: InputTable) -> str:
    if column := table.find("bene_enrollmt_ref_yr", "rfrnc_yr", "year"):
        return f"{table.number(column)}::INTEGER"
    if year := year_in_name(path):
        return year
    raise InputError(f"{path} does not say which year it is for. Put the year in its name, or add a year column.")


def people(request: Request, paths: list[Path], *, need_cover: bool = True) -> KnownPeople:
    """A last year without cover gives a moment of observation: its claims are then prevalent, and not lost."""
    years = request.opener.store(union(_year(request, path, need_cover) for path in paths))
    # Race is that of the first year, blank or not, since only survivors have later ones.
    written = request.opener.store(
        f"""SELECT person, min(born) AS bene_birth_dt, min(died) AS bene_death_dt, max(sex) AS sex,
            min(10 * year + race) % 10 AS race, max(year) AS last_year, max(year) FILTER (covered) AS last_covered
        FROM {years} WHERE person IS NOT NULL GROUP BY 1"""
    )
    # What each year repeats is parsed once for each person.
    table = request.opener.query(f"FROM {written}", f"{paths[0]} (or another year's summary)")
    everyone = request.opener.store(
        f"""SELECT person, {dated(table, "bene_birth_dt")} AS birth, {NO_TIME} AS entry,
            {dated(table, "bene_death_dt")} AS death, {sex_from(table.text("sex"))} AS sex,
            [{literals(_RACES)}][race] AS race, last_year, last_covered FROM {written}"""
    )
    # The moment lies clear of the death, which is not to count as seen.
    moment = f"least({days('make_date(last_year, 12, 31)')}, death - 2)"
    start = days("make_date(year, first_month, 1)")
    end = days("last_day(make_date(year, last_month, 1))")
    periods = f"""SELECT person, {start} AS "start", {end} AS "end"
        FROM {years} WHERE covered UNION ALL
        SELECT person, {moment}, {moment} FROM {everyone} WHERE last_covered IS DISTINCT FROM last_year"""
    found = {year for (year,) in request.fetch(f"SELECT DISTINCT year FROM {years} WHERE year IS NOT NULL")}
    missing = [str(year) for year in range(min(found, default=0), max(found, default=0)) if year not in found]
    notes = [f"No summary is for {first_few(missing)}, so nobody is observed then."] if missing else []
    nameless = LeftOut(NO_IDENTIFIER, request.count(f"{years} WHERE person IS NULL"), 0)
    known = PeopleQueries(f"SELECT * EXCLUDE (last_year, last_covered) FROM {everyone}", periods, [nameless])
    return KnownPeople(known, notes)


def _year(request: Request, path: Path, need_cover: bool) -> str:
    table = request.open([path])
    columns = request.roles.assign(table, ("person", "sex"))
    if "person" not in columns:
        raise missing_column(table, "person")
    covered = "true"
    if need_cover and all(table.find(*names) for names in _MONTHS):
        hospital, medical, managed = (table.number(table.require(*names)) for names in _MONTHS)
        covered = f"coalesce(greatest({hospital}, {medical}) > {managed}, true)"
    race = f"try_cast({table.text(column)} AS UTINYINT)" if (column := table.find("bene_race_cd")) else "NULL"
    months = ", ".join(["NULL::INTEGER", *(_months_covered(table) if need_cover else [])])
    return f"""SELECT {table.identifier(columns["person"])} AS person, {year_of(path, table)} AS year,
        {covered} AS covered,
        coalesce(least({months}), 1) AS first_month, coalesce(greatest({months}), 12) AS last_month,
        {_written(table, table.find("bene_birth_dt"))} AS born, {_written(table, table.find(*_DEATH))} AS died,
        {_written(table, columns.get("sex"))} AS sex, coalesce({race}, 0) AS race
        FROM {table.sql} WHERE {table.not_blank(columns["person"], table.require("bene_birth_dt"))}"""


def _written(table: InputTable, column: str | None) -> str:
    """SQL for a column's text, with every spelling of a blank as NULL. What starts with a digit is none."""
    if column is None:
        return "NULL::VARCHAR"
    text = table.raw(column)
    is_plain = f"{text} IS NULL OR {text} BETWEEN '0' AND ':'"
    return f"CASE WHEN {is_plain} THEN {text} WHEN NOT {is_missing(text)} THEN {text} END"


def _months_covered(table: InputTable) -> list[str]:
    """SQL for each month: its number if it had entitlement outside a managed plan. HMO code 4 is no plan."""
    months = []
    for month in range(1, 13):
        entitled, managed = (table.find(*(name.format(month) for name in names)) for names in (_ENTITLED, _MANAGED))
        if not entitled:
            return []
        outside_plan = f"coalesce({table.text(managed)}, '0') IN ('0', '4')" if managed else "true"
        months.append(f"CASE WHEN {table.text(entitled)} <> '0' AND {outside_plan} THEN {month} END")
    return months
