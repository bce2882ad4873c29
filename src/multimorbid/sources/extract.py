"""What a reader is given, and what it hands back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multimorbid.coverage import are_many, last_covered
from multimorbid.errors import InputError
from multimorbid.records import Clock, LeftOut, Records
from multimorbid.settings.source import SourceSettings
from multimorbid.sources.ledger import Ledger
from multimorbid.sources.locations import JSON, redact
from multimorbid.sources.placeholders import unless_placeholder, with_unknown_dates
from multimorbid.sources.roles import Roles
from multimorbid.tables import InputTable, Opener, key, quoted, reading
from multimorbid.tables.dates import date_of, day_given, day_of, days, read_date
from multimorbid.tables.files import NOTES, kind_of, stem

NO_TIME = "NULL::DOUBLE"
HOSPITAL_RECORDS_BEGIN = day_of(date(1997, 4, 1))
"""England's hospital episodes, to which CPRD and UK Biobank are linked, start on this day."""
_EMPTY_BYTES = 4  # Less holds no more than a byte-order mark or a line end.


@dataclass
class Measured:
    """The measurements found so far. One is shared by all the readers of a source."""

    queries: list[str] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)
    """Those given as measurements. They may lie in the source's folder, and are no part of it."""


@dataclass
class Request:
    """One source's files or frames, and the means to read them."""

    settings: SourceSettings
    opener: Opener
    roles: Roles
    ledger: Ledger = field(default_factory=Ledger)
    measured: Measured = field(default_factory=Measured)
    files: list[Path] = field(default_factory=list)
    frames: list[InputTable] = field(default_factory=list)
    folder: Path | None = None
    """Set if the files were found in a folder, so that some may be of no use."""
    database: str | None = None
    """The address of a server, or the path of a DuckDB file."""
    people: InputTable | None = None
    """The user's table of people. A reader that uses it sets this to `None`."""

    @property
    def name(self) -> str:
        if self.database:
            return redact(self.database)
        return str(self.folder or (self.files[0] if self.files else "The source"))

    @cached_property
    def headers(self) -> dict[Path, InputTable]:
        """Each file that opens as a table."""
        tables = {}
        for path in self.files:
            if kind_of(path) not in JSON:
                try:
                    tables[path] = self._unqualified(self.opener.open(path))
                except InputError:
                    # Among a folder's files, notes need not be tables and an unused table may be empty.
                    if not self.folder or not (stem(path) in NOTES or path.stat().st_size < _EMPTY_BYTES):
                        raise
        return tables

    @property
    def tables(self) -> list[InputTable]:
        return [*self.headers.values(), *self.frames]

    def open(self, paths: list[Path]) -> InputTable:
        """The parts of a table that is to be read, and not just looked at."""
        self.ledger.used.update(paths)
        return self._unqualified(self.opener.open(paths)) if paths[1:] else self.headers[paths[0]]

    def _unqualified(self, table: InputTable) -> InputTable:
        """Without the table's own name, which exports from a database put before each column's: `hesin.eid`."""
        prefix = re.match(r"[A-Za-z]\w+\.(?=[A-Za-z])", table.columns[0]) if table.columns[1:] else None
        if not prefix or not all(name.startswith(prefix[0]) for name in table.columns) or self.roles.names(prefix[0]):
            return table
        renamed = ", ".join(f"{quoted(name)} AS {quoted(name.removeprefix(prefix[0]))}" for name in table.columns)
        return self.opener.query(f"SELECT {renamed} FROM {table.sql}", table.name)

    def files_with(self, *columns: str, without: str = "") -> list[Path]:
        """The tables that have all these columns. `a|b` is either."""
        keys = {path: set(map(key, table.columns)) for path, table in self.headers.items()}
        return [
            path
            for path, names in keys.items()
            if key(without) not in names - {""} and all(names & set(map(key, either.split("|"))) for either in columns)
        ]

    def optional(self, *columns: str, without: str = "") -> InputTable | None:
        """The table that has these columns, in however many parts."""
        paths = self.files_with(*columns, without=without)
        return self.open(paths) if paths else None

    def table(self, name: str, *columns: str, without: str = "") -> InputTable:
        if table := self.optional(*columns, without=without):
            return table
        wanted = ", ".join(either.partition("|")[0] for either in columns)
        raise InputError(f"{self.name} has no {name} table (with {wanted}). Give the folder with the whole extract.")

    def fetch(self, query: str) -> list[Any]:
        with reading(self.name):
            return self.opener.connection.sql(query).fetchall()

    def count(self, rows: str) -> int:
        return self.fetch(f"SELECT count(*) FROM {rows}")[0][0]

    def last_day(self, events: str) -> float:
        """When these events stop, or NaN if they are too few to tell."""
        dated = f'FROM ({with_unknown_dates(events)}) WHERE isfinite("time")'
        counts = pd.Series(dict(self.fetch(f'SELECT floor("time") AS day, count(*) {dated} GROUP BY 1 ORDER BY 1')))
        return last_covered(counts) if are_many(counts) else np.nan

    def day(self, setting: str) -> float | None:
        text = getattr(self.settings, setting)
        return None if text is None else day_given(text, setting)


@dataclass
class Extract:
    """`Records` as queries, which can still be combined."""

    people: str
    periods: str
    events: str
    clock: Clock = "date"
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    labels: str | None = None
    ends_at_last_record: bool = False

    def without(self, request: Request, people: str, owners: str | None = None) -> "Extract":
        """Count out the people for whom a query gives a `step`, and their events.

        `owners` is a quicker query than `events` for the person of each event.
        """
        gone = request.opener.store(
            f"SELECT person, min(step) AS step FROM ({people}) WHERE step IS NOT NULL GROUP BY 1"
        )
        dead = f"SELECT person, death FROM ({self.people}) WHERE death IS NOT NULL"
        counts = request.fetch(
            f"SELECT step, count(*), count(death) FROM {gone} LEFT JOIN ({dead}) USING (person) GROUP BY 1 ORDER BY 1"
        )
        if not counts:
            return self
        events = dict(
            request.fetch(f"SELECT step, count(*) FROM ({owners or self.events}) JOIN {gone} USING (person) GROUP BY 1")
        )
        kept: dict[str, Any] = {
            name: f"FROM ({getattr(self, name)}) ANTI JOIN {gone} USING (person)"
            for name in ("people", "periods", "events")
        }
        steps = [LeftOut(step, count, events.get(step, 0), deaths) for step, count, deaths in counts]
        return replace(self, **kept, left_out=[*self.left_out, *steps])

    def records(self, request: Request, format: str) -> Records:
        connection = request.opener.connection
        with reading():
            relations = connection.sql(self.people), connection.sql(self.periods), connection.sql(self.events)
            labels = connection.sql(self.labels) if self.labels else None
            dated = f'SELECT * REPLACE ({unless_placeholder(quoted("time"), self.clock)} AS "time") FROM '
            values = union(request.measured.queries)
            measured = connection.sql(f"{dated}({values})") if values else None
        return Records(
            connection,
            self.clock,
            *relations,
            format=format,
            left_out=[step for step in self.left_out if step.people or step.events],
            notes=list(dict.fromkeys(self.notes)),
            labels=labels,
            ends_at_last_record=self.ends_at_last_record,
            notices=request.ledger.notices,
            censor_day=request.day("censor_date"),
            measurements=measured,
            changing=request.measured.covariates,
            asked_for=[item.partition("=")[0].strip() for item in request.settings.measure],
        )


def events(rows: str, person: str, code: str, time: str, system: str = "NULL", resolved: str = "NULL") -> str:
    """The query of `Records.events`, from SQL for each of its columns."""
    return f"""SELECT {person} AS person, ({code})::VARCHAR AS code, ({system})::VARCHAR AS system,
        ({time})::DOUBLE AS "time", ({resolved})::DOUBLE AS resolved FROM {rows}"""


def measurements(rows: str, person: str, time: str, name: str, number: str, text: str, unit: str = "NULL") -> str:
    """The query of `Records.measurements`, from SQL for each of its columns."""
    return f"""SELECT {person} AS person, ({time})::DOUBLE AS "time", ({name})::VARCHAR AS name,
        ({unit})::VARCHAR AS unit, ({number})::DOUBLE AS number, ({text})::VARCHAR AS text FROM {rows}"""


def union(queries: Iterable[str]) -> str:
    return " UNION ALL BY NAME ".join(f"({query})" for query in queries)


def medicines(table: InputTable, person: str, name: str, time: str) -> str:
    """Events for a table of prescriptions, from SQL for the medicine's name and the time."""
    return events(table.sql, table.identifier(table.require(person)), name, time, "'medicine'")


def dated(table: InputTable, *names: str, strict: bool = True) -> str:
    """SQL for the first of these columns that has a date in a row."""
    table.require(*names)
    columns = [column for name in names if (column := table.find(name))]
    return f"coalesce({', '.join(read_date(table, column, beside=columns, strict=strict) for column in columns)})"


def born(year: str, month: str = "NULL", day: str = "NULL", usual: tuple[int, int] = (7, 1)) -> str:
    """SQL for a birth from its parts. A year alone takes the `usual` month and day, and a month its 15th."""
    known = f"{month} BETWEEN 1 AND 12"
    first = f"make_date({year}::INTEGER, CASE WHEN {known} THEN {month} ELSE {usual[0]} END::INTEGER, 1)"
    later = f"CASE WHEN {known} THEN coalesce({day}, 15) ELSE {usual[1]} END - 1"
    return f"CASE WHEN {year} BETWEEN 1700 AND 9999 THEN {days(first)} + {later} END"


def not_after(birth: str, seen: str) -> str:
    """A birth known only by its year cannot follow a day in that year on which the person was seen."""
    return f"CASE WHEN {seen} < {birth} AND year({date_of(seen)}) = year({date_of(birth)}) THEN {seen} ELSE {birth} END"
