"""Medicare's yearly beneficiary summaries: who is there, and in which years they are covered."""

import re
from pathlib import Path

from multimorbid.errors import InputError
from multimorbid.outputs import first_few
from multimorbid.records import LeftOut
from multimorbid.sources.covariates import sex_from
from multimorbid.sources.extract import NO_TIME, Request, dated, union
from multimorbid.sources.people import NO_IDENTIFIER, KnownPeople, People
from multimorbid.sources.roles import missing_column
from multimorbid.tables import Table
from multimorbid.tables.dates import days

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
_NO_MONTHS = "NULL::INTEGER[]"
_RACES = {"1": "White", "2": "Black", "3": "Other", "4": "Asian", "5": "Hispanic", "6": "North American Native"}


def files(request: Request) -> list[Path]:
    return request.files_with("bene_birth_dt", "|".join(_DEATH))


def year_in_name(path: Path) -> str | None:
    years = set(re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", path.name))
    return years.pop() if len(years) == 1 else None


def year_of(path: Path, table: Table) -> str:
    if column := table.find("bene_enrollmt_ref_yr", "rfrnc_yr", "year"):
        return f"{table.number(column)}::INTEGER"
    if year := year_in_name(path):
        return year
    raise InputError(f"{path} does not say which year it is for. Put the year in its name, or add a year column.")


def people(request: Request, paths: list[Path], *, need_cover: bool = True) -> KnownPeople:
    """A last year without cover gives a moment of observation: its claims are then prevalent, and not lost."""
    years = request.opener.store(union(_year(request, path, need_cover) for path in paths))
    everyone = request.opener.store(
        f"""SELECT person, min(born) AS birth, {NO_TIME} AS entry, min(died) AS death, min(sex) AS sex,
            arg_min_null(race, (year, race)) AS race,
            max(year) AS last_year, max(year) FILTER (covered) AS last_covered
        FROM {years} WHERE person IS NOT NULL GROUP BY 1"""
    )
    # The moment lies clear of the death, which is not to count as seen.
    moment = f"least({days('make_date(last_year, 12, 31)')}, death - 2)"
    start = days("make_date(year, coalesce(list_min(months), 1), 1)")
    end = days("last_day(make_date(year, coalesce(list_max(months), 12), 1))")
    periods = f"""SELECT person, {start} AS "start", {end} AS "end"
        FROM {years} WHERE covered UNION ALL
        SELECT person, {moment}, {moment} FROM {everyone} WHERE last_covered IS DISTINCT FROM last_year"""
    found = {year for (year,) in request.fetch(f"SELECT DISTINCT year FROM {years} WHERE year IS NOT NULL")}
    missing = [str(year) for year in range(min(found, default=0), max(found, default=0)) if year not in found]
    notes = [f"No summary is for {first_few(missing)}, so nobody is observed then."] if missing else []
    nameless = LeftOut(NO_IDENTIFIER, request.count(f"{years} WHERE person IS NULL"), 0)
    known = People(f"SELECT * EXCLUDE (last_year, last_covered) FROM {everyone}", periods, [nameless])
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
    race = table.text(column) if (column := table.find("bene_race_cd")) else "NULL"
    races = " ".join(f"WHEN '{code}' THEN '{name}'" for code, name in _RACES.items())
    return f"""SELECT {table.identifier(columns["person"])} AS person, {year_of(path, table)} AS year,
        {covered} AS covered, {_months_covered(table) if need_cover else _NO_MONTHS} AS months,
        {dated(table, "bene_birth_dt")} AS born, {dated(table, *_DEATH)} AS died,
        CASE {race} {races} END AS race,
        {sex_from(table.text(columns["sex"]) if "sex" in columns else "NULL::VARCHAR")} AS sex
        FROM {table.sql} WHERE {table.not_blank(columns["person"], table.require("bene_birth_dt"))}"""


def _months_covered(table: Table) -> str:
    """SQL for a list with the number of each month of entitlement outside a managed plan. HMO code 4 is no plan."""
    months = []
    for month in range(1, 13):
        entitled, managed = (table.find(*(name.format(month) for name in names)) for names in (_ENTITLED, _MANAGED))
        if not entitled:
            return _NO_MONTHS
        outside_plan = f"coalesce({table.text(managed)}, '0') IN ('0', '4')" if managed else "true"
        months.append(f"CASE WHEN {table.text(entitled)} <> '0' AND {outside_plan} THEN {month} END")
    return f"[{', '.join(months)}]"
