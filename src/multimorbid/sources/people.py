"""From rows about people, perhaps several each, to one row a person and their periods."""

import re
from typing import NamedTuple

from multimorbid.errors import InputError
from multimorbid.records import DAYS_PER_YEAR, Clock, LeftOut, Notice
from multimorbid.sources.changes import add_changes
from multimorbid.sources.covariates import covariates_of, sex_of
from multimorbid.sources.extract import NO_TIME, Request, not_after
from multimorbid.sources.placeholders import unless_placeholder
from multimorbid.sources.roles import NAMES, PERSON_ROLES_AND_SEX, missing_column
from multimorbid.tables import InputTable, key, quoted
from multimorbid.tables.dates import read_date
from multimorbid.tables.sql import literals

NO_IDENTIFIER = "Row of people with no identifier"
UNDATED = "'Infinity'::DOUBLE"
"""The time of a death that has no date."""
_DEAD, _ALIVE = ("dead", "died", "deceased", "death"), ("alive", "living", "censored", "emigrated", "lost")
_DATES = ("birth", "start", "end", "death")
# The columns that put a person's rows in order.
_ORDER = ("start", "end", "wave", "visit", "year", "date", "agegiven")
_TIMES = ("birth", "entry", "death", "start", "end")


class PeopleQueries(NamedTuple):
    people: str
    periods: str
    left_out: list[LeftOut]


def gather(
    request: Request,
    rows: str,
    name: str,
    person: str,
    columns: dict[str, str],
    *,
    distinct: bool = False,
    dates_deaths: bool = True,
) -> PeopleQueries:
    """`columns` has SQL for any of birth, entry, death, start and end, and for each covariate.

    A covariate takes the value of a person's first row, blank or not, since only survivors have later ones. Those hold
    from their own starts. An undated death is at the last end, which is worth a warning if the source `dates_deaths`.
    """
    columns = {time: f"({columns.get(time, NO_TIME)})::DOUBLE" for time in _TIMES} | {
        column: sql for column, sql in columns.items() if column not in _TIMES
    }
    selected = ", ".join(f"{sql} AS {quoted(column)}" for column, sql in columns.items())
    stored = request.opener.store(f"SELECT {'DISTINCT' * distinct} {person} AS person, {selected} FROM {rows}")
    ((count, named, different, undated),) = request.fetch(
        f"""SELECT count(*), count(person), count(DISTINCT hash(person)) FILTER (person IS NOT NULL),
        count(*) FILTER (isinf(death)) FROM {stored}"""
    )
    known = f"FROM {stored} WHERE person IS NOT NULL"
    people = f'SELECT * EXCLUDE ("start") {known}'
    if different < named:
        _refuse_conflicts(request, known, name, [column for column in ("birth", "death", "sex") if column in columns])
        order = ", ".join(quoted(column) for column in columns if key(column) in _ORDER)
        firsts = ", ".join(f"{_first(column, order)} AS {quoted(column)}" for column in columns if column != "start")
        people = f"SELECT person, {firsts} {known} GROUP BY person"
        add_changes(request, stored, "start", {name: name for name in columns if name not in (*_TIMES, "sex")}, people)
    if undated and dates_deaths:
        ended = request.count(f'({people}) WHERE isinf(death) AND "end" IS NOT NULL')
        request.ledger.notices.append(Notice("Deaths with no date, which are put at the end of observation", ended))
    death = 'CASE WHEN isinf(death) THEN coalesce("end", death) ELSE death END'
    people = f'SELECT * EXCLUDE ("end") REPLACE ({death} AS death) FROM ({people})'
    periods = f'SELECT person, "start", "end" {known} AND ("start" IS NOT NULL OR "end" IS NOT NULL)'
    return PeopleQueries(people, periods, [LeftOut(NO_IDENTIFIER, 0 if distinct else count - named, 0)])


def _first(column: str, order: str) -> str:
    """SQL for a person's value among several rows. For `end` that is the end of the last row."""
    value = quoted(column)
    if column == "end":
        return f"""arg_max_null({value}, (coalesce("start", '-Infinity'), {value}))"""
    if column in (*_TIMES, "sex"):
        return f"min({value})"
    return f"arg_min_null({value}, ({order}, {value}))"


def _refuse_conflicts(request: Request, rows: str, name: str, columns: list[str]) -> None:
    values = {column: f"nullif(death, {UNDATED})" if column == "death" else column for column in columns}
    differing = " ".join(f"WHEN min({value}) <> max({value}) THEN '{column}'" for column, value in values.items())
    query = f"SELECT person, CASE {differing} END AS fault {rows} GROUP BY person"
    for person, column in request.fetch(f"FROM ({query}) WHERE fault IS NOT NULL ORDER BY person LIMIT 1"):
        raise InputError(f"{name} gives person {person} two different values of {column}. Keep the right one.")


class KnownPeople:
    """People whom a reader has already gathered, with dates, in the place of a `PeopleTable`."""

    has_birth = True

    def __init__(self, people: PeopleQueries, notes: list[str]) -> None:
        self._people, self._notes = people, notes
        self.columns: dict[str, str] = {}

    def gather(self, clock: Clock, notes: list[str]) -> PeopleQueries:
        if clock != "date":
            raise InputError("The people have dates and the events have only ages. Give the events a date column.")
        notes += self._notes
        return self._people


class PeopleTable:
    """A plain table of people, or the columns about people in a table of events."""

    def __init__(
        self, request: Request, table: InputTable, *, taken: tuple[str, ...] = (), indexed: bool = False
    ) -> None:
        """`taken` has the columns of the events. `indexed` is for events that count days from each person's start."""
        self.request, self.table, self.within_events = request, table, bool(taken)
        roles = request.roles
        found = roles.assign(table, ("person", *PERSON_ROLES_AND_SEX))
        if "person" not in found:
            raise missing_column(table, "person")
        self.columns = columns = {role: name for role, name in found.items() if role == "person" or name not in taken}
        for role in ("start", "end"):  # Beside an event, these are its own dates.
            if taken and key(columns.get(role, "")) == f"{role}date" and not roles.is_given(role):
                del columns[role]
        dated_by_age = "start" in columns and "birth" not in columns
        if (indexed or dated_by_age or "follow_up" in columns) and (age := table.find("age")) and age not in taken:
            columns.setdefault("start_age", age)
        if "follow_up" in columns and not {"death", "death_age"} & columns.keys() and (status := table.find("status")):
            columns.setdefault("died", status)
        if "death" in columns and (table.is_flag(columns["death"]) or self._says_dead(columns["death"])):
            columns["died"] = columns.pop("death")
            if dated := table.find(*NAMES["death"][1:]):
                columns |= {"death": dated} if dated != columns["died"] else {}
        elif "died" in columns and "death" not in columns and not self._could_be_flag(columns["died"]):
            columns["death"] = columns.pop("died")
        for status in filter(None, map(table.find, ("vital_status", "status", "outcome"))):
            if status not in taken and self._says_dead(status):
                columns.setdefault("died", status)
        if roles.is_given("male") or roles.is_given("female"):
            columns.pop("sex", None)

    def _could_be_flag(self, column: str) -> bool:
        return all(len(value) < 4 or value.isalpha() for value in self.table.sample(column))

    def _says_dead(self, column: str) -> bool:
        words = {value.lower() for value in self.table.sample(column)}
        return bool(words) and words <= {*_DEAD, *_ALIVE}

    def _has_died(self) -> str:
        table, column = self.table, self.columns["died"]
        if self._says_dead(column):
            return f"lower({table.text(column)}) IN ({literals(_DEAD)})"
        return f"{table.flag(column)} = 1"

    @property
    def has_birth(self) -> bool:
        return "birth" in self.columns or {"start", "start_age"} <= self.columns.keys()

    def gather(self, clock: Clock, notes: list[str]) -> PeopleQueries:
        table, columns = self.table, self.columns
        covariates = sex_of(table, columns, notes)
        if not self.within_events:
            others = [name for name in table.columns if name not in columns.values() and key(name) != "unnamed0"]
            covariates |= covariates_of(table, others)
            self.request.ledger.pass_over(table, columns.values(), of_people=True)
        rows = f"{table.sql} WHERE {table.not_blank(*columns.values())}"
        person, times = table.identifier(columns["person"]), self._times(clock)
        dated = bool({"death", "death_age"} & columns.keys())
        if "died" in columns and not dated:
            notes.append("Deaths have no dates, and are put at the end of observation.")
        return gather(
            self.request, rows, table.name, person, times | covariates, distinct=self.within_events, dates_deaths=dated
        )

    def _times(self, clock: Clock) -> dict[str, str]:
        table, columns = self.table, self.columns
        dated = [columns[role] for role in _DATES if role in columns]
        dates = {role: read_date(table, columns[role], beside=dated) for role in _DATES if role in columns}
        ages = {role: table.number(columns[f"{role}_age"]) for role in _DATES[1:] if f"{role}_age" in columns}
        for role in dates.keys() & {"end", "death"}:
            dates[role] = unless_placeholder(dates[role])
        for role in ages.keys() & {"end", "death"}:
            ages[role] = unless_placeholder(ages[role], "age")
        birth = dates.pop("birth", None)
        if birth and "start" in dates and all(re.fullmatch(r"\d{4}", year) for year in table.sample(columns["birth"])):
            birth = not_after(birth, f"min({dates['start']}) OVER (PARTITION BY {table.identifier(columns['person'])})")
        if birth is None and self.has_birth:
            birth = f"({dates['start']} - {ages['start']} * {DAYS_PER_YEAR})"
        own, other = (dates, ages) if clock == "date" else (ages, dates)
        times = dict(own)
        for role, time in other.items():
            if birth is None and role not in own:
                advice = f"Add a birth column, or give {role}_age in years."
                raise InputError(f"{table.name} has dates of {role} but none of birth, so ages are unknown. {advice}")
            converted = (
                f"{birth} + {time} * {DAYS_PER_YEAR}" if clock == "date" else f"({time} - {birth}) / {DAYS_PER_YEAR}"
            )
            times.setdefault(role, f"({converted})")
        if "follow_up" in columns and "end" not in times:
            if "start" not in times:
                raise missing_column(table, "start_age", "start")
            times["end"] = after(times["start"], table.days(columns["follow_up"]), clock)
        if "died" in columns:
            if not {"end", "death"} & times.keys():
                raise InputError(f"{table.name} says who died but not when. Add a death, end or follow_up column.")
            times["death"] = f"coalesce({times.get('death', NO_TIME)}, CASE WHEN {self._has_died()} THEN {UNDATED} END)"
        return times | ({"birth": birth} if birth else {})


def after(time: str, days: str, clock: Clock) -> str:
    return f"({time} + {days} / {1 if clock == 'date' else DAYS_PER_YEAR})"
