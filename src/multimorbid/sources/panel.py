"""Panels: a row for each person and visit, with a flag for each condition or one graded state."""

import re
from collections.abc import Mapping
from itertools import pairwise

from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.progress import log
from multimorbid.records import DAYS_PER_YEAR, Clock, LeftOut
from multimorbid.sources.changes import add_changes
from multimorbid.sources.covariates import covariates_of
from multimorbid.sources.extract import NO_TIME, Extract, Request, union
from multimorbid.sources.people import KnownPeople, PeopleQueries
from multimorbid.sources.plain import has_events, people_table, roles_note, tables_of
from multimorbid.sources.roles import PERSON_ROLES_AND_SEX, missing_column
from multimorbid.tables import InputTable, key, quoted
from multimorbid.tables.dates import date_of, read_date
from multimorbid.tables.files import stem
from multimorbid.tables.sql import literals
from multimorbid.tables.table import NO, YES

TIMES = ("date", "year", "age", "months", "days")
_PER_YEAR = {"date": DAYS_PER_YEAR, "year": 1, "age": 1, "months": 12, "days": DAYS_PER_YEAR}
_MOST_GRADES = 20  # More are a measurement, and each grade becomes a condition.


def recognises(request: Request) -> bool:
    """Flags could as well be covariates, so only a file's name or a graded state tells a panel unasked."""
    if has_events(request):
        return False
    graded = (
        table
        for table in request.tables
        if (state := request.roles.assign(table, ["state"]).get("state")) and _holds_grades(table, state)
    )
    return any(stem(path).startswith("panel") for path in request.headers) or any(
        request.roles.assign(table, TIMES) for table in graded
    )


def _holds_grades(table: InputTable, column: str) -> bool:
    """A code for an unknown state, such as 99, does not make a covariate of the column: it is refused later."""
    sample = table.sample(column)
    is_whole = all(re.fullmatch(r"-?\d+", value) for value in sample)
    return is_whole and len({value for value in sample if len(value) > 1}) <= 2 * (
        min(map(len, sample), default=1) == 1
    )


def read(request: Request, no: tuple[str, ...] = NO) -> Extract:
    tables = tables_of(request, needs=TIMES)
    table = request.opener.query(union(f"FROM {part.sql}" for part in tables), tables[0].name)
    columns = request.roles.assign(table, ("person", *TIMES, "state"))
    for roles in (("person",), TIMES[:3]):
        if not columns.keys() & (TIMES if roles[1:] else roles):
            raise missing_column(table, *roles)
    about_people = request.roles.assign(table, PERSON_ROLES_AND_SEX).values()
    others = [name for name in table.columns if name not in (*columns.values(), *about_people)]
    others = [name for name in others if key(name) != "unnamed0"]
    if "state" in columns and not _is_state(request, table, columns["state"]):
        others.append(columns.pop("state"))
    if "state" in columns:
        return from_visits(request, table, columns, _grades(request, table, columns["state"]), others)
    if request.settings.death_state is not None:
        raise missing_column(table, "state")
    flags = {name: table.flag(name, no) for name in others if _holds_flags(table, name, no)}
    if not flags:
        advice = "If 1 is yes and 2 is no, give --format flags."
        raise InputError(f"{table.name} has no column of 0 and 1 for a condition. {table.listing()} {advice}")
    if others := [name for name in others if name not in flags]:
        log.warning("Not 0 or 1, so read as covariates and not as conditions: %s.", ", ".join(others))
    return from_visits(request, table, columns, flags, others)


def _is_state(request: Request, table: InputTable, column: str) -> bool:
    """With --format panel, a `state` beside flags may be a place, so it takes the user's word to make it a grade."""
    flags = [name for name in table.columns if key(name) not in request.roles.known and table.is_flag(name)]
    is_meant = request.roles.is_given("state") or request.settings.death_state is not None
    return is_meant or (_holds_grades(table, column) and not (flags and request.settings.format))


def _holds_flags(table: InputTable, column: str, no: tuple[str, ...]) -> bool:
    """A few stray values do not make a covariate of a condition: they stop the scan instead."""
    sample = table.sample(column)
    strays = [value for value in sample if value.lower() not in YES + no]
    # Other numbers suggest a count or a score, whereas words such as "refused" are usual among flags.
    numbers = any(value[0].isdigit() for value in strays)
    return len(strays) < (0.1 if numbers else 0.5) * len(sample)


def _grades(request: Request, table: InputTable, column: str) -> dict[str, str]:
    """A condition for each grade above the lowest, present at that grade or worse."""
    state = table.number(column)
    query = f"FROM (SELECT DISTINCT {state} AS grade FROM {table.sql}) WHERE grade IS NOT NULL ORDER BY 1"
    grades = [grade for (grade,) in table.fetch(query) if grade != request.settings.death_state]
    limits.refuse_above(_MOST_GRADES, len(grades), f"different states in {table.name}", "Give a 0/1 column for each.")
    if (stray := _stray(grades)) is not None:
        advice = "Leave the cell blank if the state is unknown, or give --death-state if it stands for death."
        raise InputError(f"{table.place(column)} holds {stray:g}, which lies apart from the other states. {advice}")
    return {f"{column.lower()} {grade:g}+": f"({state} >= {grade})::TINYINT" for grade in grades[1:] or grades}


def _stray(grades: list[float]) -> float | None:
    """The first grade that is a code for something else: below zero beside 1, or after a leap of five steps."""
    if grades[1:] and grades[0] < 0 and 0 not in grades:
        return grades[0]
    steps = [(later - earlier, later) for earlier, later in pairwise(grades)]
    return next((grade for step, grade in steps if step >= 5 * min(steps)[0]), None)


def from_visits(
    request: Request,
    table: InputTable,
    columns: dict[str, str],
    flags: Mapping[str, str],
    covariates: list[str],
    known: KnownPeople | None = None,
) -> Extract:
    """`flags` has SQL for each condition. The `covariates` may change from visit to visit."""
    limits.refuse_above(limits.CONDITIONS, len(flags), "conditions", "Keep fewer columns in the panel.")
    described = known or people_table(request, [(table, columns | {f"flag {name}": name for name in flags})])
    role = next(role for role in TIMES if role in columns)
    calendar = role == "date" or (role == "year" and _holds_calendar_years(table, columns[role]))
    clock: Clock = "date" if calendar and described.has_birth else "elapsed"
    if clock != "date" and ("age" in columns or "start_age" in described.columns):
        clock = "age"
    notes = [roles_note(columns), roles_note(described.columns)]
    people = described.gather(clock, notes)
    taken = request.opener.query(people.people, table.name).types
    within = {name: sql for name, sql in covariates_of(table, covariates).items() if name not in taken}
    timed = _timed(_visits(request, table, columns, role, flags, within), people, role, clock)
    dates_birth = calendar and clock == "age" and "age" in columns
    everyone, deaths = people.people, 0
    if within or dates_birth or request.settings.death_state is not None:
        timed = request.opener.store(f"FROM {timed}")
        birth = f'min({_day(role)} - "time" * {DAYS_PER_YEAR})' if dates_birth else NO_TIME
        everyone = _with_what_visits_show(people.people, timed, birth, list(within))
        add_changes(request, timed, "time", {name: f"c{number}" for number, name in enumerate(within)}, everyone)
        deaths = request.count(f"{timed} WHERE dead")
    states = ", ".join(f"f{number}" for number in range(len(flags)))
    # As an ENUM, the names reach the cohort as numbers and not as millions of strings.
    names = f"[{literals(flags)}]::ENUM({literals(flags)})[]"
    events = f"""SELECT person, unnest({names}) AS code, NULL::VARCHAR AS system, "time",
        unnest([{states}]) AS present FROM {timed} WHERE NOT dead"""
    left_out = [*people.left_out, LeftOut("Row that records a death", 0, deaths * len(flags))]
    return Extract(everyone, people.periods, events, clock, left_out, [*filter(None, notes)])


def _with_what_visits_show(people: str, visits: str, birth: str, covariates: list[str]) -> str:
    firsts = "".join(f", arg_min_null(c{n}, (stamp, c{n})) AS {quoted(name)}" for n, name in enumerate(covariates))
    shown = f'SELECT person, min("time") FILTER (dead) AS death, {birth} AS birth{firsts} FROM {visits} GROUP BY person'
    return f"""SELECT p.* REPLACE (coalesce(p.birth, v.birth) AS birth, coalesce(p.death, v.death) AS death)
        {"".join(f", v.{quoted(name)}" for name in covariates)}
        FROM ({people}) p LEFT JOIN ({shown}) v USING (person)"""


def _holds_calendar_years(table: InputTable, column: str) -> bool:
    return all(value[:4].isdigit() and len(value) >= 4 for value in table.sample(column)[:1])


def _visits(
    request: Request,
    table: InputTable,
    columns: dict[str, str],
    role: str,
    flags: Mapping[str, str],
    covariates: dict[str, str],
) -> str:
    if role == "date":
        stamp = read_date(table, columns[role], strict=False)
    else:
        stamp = (table.days if role == "days" else table.number)(columns[role], strict=False)
    dead = "false"
    if "state" in columns and request.settings.death_state is not None:
        dead = f"coalesce({table.number(columns['state'])} = {request.settings.death_state}, false)"
    age = table.number(columns["age"], strict=False) if "age" in columns else "NULL::DOUBLE"
    values = [f"{sql} AS f{number}" for number, sql in enumerate(flags.values())]
    values += [f"{sql} AS c{number}" for number, sql in enumerate(covariates.values())]
    return f"""(SELECT {table.identifier(columns["person"])} AS person, {stamp} AS stamp, {age} AS age, {dead} AS dead,
        {", ".join(values)} FROM {table.sql} WHERE {table.not_blank(*columns.values())})"""


def _day(role: str) -> str:
    """A year stands for its middle, and years are equally long, so that every gap between visits is the same."""
    return "stamp" if role == "date" else f"((stamp - 1970 + 0.5) * {DAYS_PER_YEAR})"


def _timed(visits: str, people: PeopleQueries, role: str, clock: Clock) -> str:
    """The visits, each with its `time` on the clock."""
    time, join = f"(stamp - min(stamp) OVER (PARTITION BY person)) / {_PER_YEAR[role]}", ""
    if clock == "date" and role == "year":
        # The flags of a year still count if the person was born after its middle, or died before it.
        time = f"""CASE WHEN death < {_day(role)} AND year({date_of("death")}) = stamp THEN death
            WHEN birth > {_day(role)} AND year({date_of("birth")}) = stamp THEN birth ELSE {_day(role)} END"""
        join = f"LEFT JOIN (SELECT person, birth, death FROM ({people.people})) USING (person)"
    elif clock == "date" or role == "age":
        time = "stamp"
    elif clock == "age":
        # The age may be given at each visit or, the same in every row, at the first.
        time = f"coalesce(min(age) OVER (PARTITION BY person), origin) + {time}"
        join = f'LEFT JOIN (SELECT person, min("start") AS origin FROM ({people.periods}) GROUP BY 1) USING (person)'
    return f'(SELECT v.*, {time} AS "time" FROM {visits} v {join})'
