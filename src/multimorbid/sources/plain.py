"""The plain table format: a table of events and, if there is one, a table of people."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from multimorbid.errors import InputError
from multimorbid.records import DAYS_PER_YEAR, Clock
from multimorbid.sources.extract import Extract, Request, events, union
from multimorbid.sources.people import KnownPeople, PeopleQueries, PeopleTable, after
from multimorbid.sources.roles import EVENT_ROLES, PERSON_ROLES_AND_SEX, TIMES, missing_column
from multimorbid.tables import InputTable, key, literal, quoted
from multimorbid.tables.dates import read_date
from multimorbid.tables.files import stem

_SYSTEM_BY_NAME = {"readcode": "read", "snomed": "snomed", "snomedcode": "snomed", "medcode": "medcode"}


def read(request: Request) -> Extract:
    return from_tables(request, tables_of(request, needs=("code",)))


def events_beside(request: Request, tables: list[InputTable], extract: Extract) -> str:
    """The events of tables that bring no people of their own, on the clock of the source that does."""
    queries = []
    for table in tables:
        columns = _columns(request, table)
        role = time_role(request, columns, extract.clock == "date")
        if role in ("date", "year") and extract.clock != "date":
            raise InputError(f"{table.name} has dates, and the other source has only ages. Give both the same.")
        queries.append(_events(table, columns, role, extract.clock, PeopleQueries(extract.people, extract.periods, [])))
    return union(queries)


def from_tables(request: Request, tables: list[InputTable], known: KnownPeople | None = None) -> Extract:
    parts = [(table, _columns(request, table)) for table in tables]
    indexed = any(time_role(request, columns, True) == "days" for _, columns in parts)
    described = known or people_table(request, parts, indexed=indexed)
    times = [time_role(request, columns, described.has_birth) for _, columns in parts]
    clock: Clock = "date" if {"date", "year"} & set(times) else "age"
    if clock == "date" and not described.has_birth:
        advice = "Give a table with person and birth as --people FILE, or add an age column."
        raise InputError(f"{tables[0].name} has dates, and ages cannot be told without dates of birth. {advice}")
    if indexed and not {"start", "start_age"} & described.columns.keys():
        advice = "Give a table with person and start_age (or start and birth) as --people FILE."
        raise InputError(f"{tables[0].name} counts days, and nothing says from when. {advice}")
    notes = [roles_note(columns) for columns in (*(columns for _, columns in parts), described.columns)]
    people = described.gather(clock, notes)
    queries = [
        _events(table, columns, time, clock, people) for (table, columns), time in zip(parts, times, strict=True)
    ]
    return Extract(people.people, people.periods, union(queries), clock, people.left_out, [*filter(None, notes)])


def has_events(request: Request) -> bool:
    return any(len(request.roles.assign(table, ("person", "code"))) == 2 for table in request.tables)


def grouped(request: Request, paths: list[Path]) -> list[InputTable]:
    """A table for each set of parts that share a header."""
    parts: defaultdict[frozenset[str], list[Path]] = defaultdict(list)
    for path in paths:
        parts[frozenset(name.lower() for name in request.headers[path].columns)].append(path)
    return list(map(request.open, parts.values()))


def tables_of(request: Request, needs: tuple[str, ...]) -> list[InputTable]:
    """The tables with a person and one of the needed columns. A table of people beside them goes in `request`."""
    wanted, people, unused = [], [], []
    for path, table in request.headers.items():
        found = request.roles.assign(table, ("person", *needs))
        named_people = stem(path).startswith(("people", "person", "patients")) and "code" not in found
        if "person" in found and found.keys() & set(needs) and not named_people:
            wanted.append(path)
        elif (
            "person" in found
            and not stem(path).startswith("event")
            and (named_people or _describes_people(request, table))
        ):
            people.append(path)
        else:
            unused.append(path)
    if not (request.frames or wanted) or any(not request.folder or stem(path).startswith("event") for path in unused):
        if not (suspects := sorted(unused + people, key=lambda path: not stem(path).startswith("event"))):
            raise InputError(f"{request.name} holds no table. Give a CSV, Parquet, Stata, SAS, SPSS or Excel file.")
        table = request.headers[suspects[0]]
        raise missing_column(table, *(needs[:3] if request.roles.assign(table, ["person"]) else ["person"]))
    if people and request.people is None:
        request.people, *others = grouped(request, people)
        if others:
            raise InputError(f"Both {request.people.name} and {others[0].name} describe people. Choose with --people.")
    return [*grouped(request, wanted), *request.frames]


def _describes_people(request: Request, table: InputTable) -> bool:
    return bool(request.roles.assign(table, PERSON_ROLES_AND_SEX))


def people_table(
    request: Request, parts: list[tuple[InputTable, dict[str, str]]], indexed: bool = False
) -> PeopleTable:
    """The user's table of people, or else what the events say of them."""
    table, request.people = request.people, None
    if table:
        return PeopleTable(request, table, indexed=indexed)
    table, columns = parts[0]
    if parts[1:]:
        renamed = (
            f"SELECT {quoted(found['person'])} AS {quoted(columns['person'])}, * EXCLUDE ({quoted(found['person'])}) "
            f"FROM {part.sql}"
            for part, found in parts
        )
        table = request.opener.query(union(renamed), table.name)
    taken = tuple(name for _, found in parts for name in found.values())
    return PeopleTable(request, table, taken=taken, indexed=indexed)


def roles_note(columns: dict[str, str]) -> str:
    renamed = [f"{role} = {name.lower()}" for role, name in columns.items() if key(role) != key(name)]
    return f"Columns read: {', '.join(renamed)}." if renamed else ""


def _columns(request: Request, table: InputTable) -> dict[str, str]:
    columns = request.roles.assign(table, EVENT_ROLES)
    for roles in (("person",), ("code",), TIMES[:2]):
        if not columns.keys() & (TIMES if roles[1:] else roles):
            raise missing_column(table, *roles)
    if not table.fetch(f"SELECT 1 FROM {table.sql} WHERE {table.not_blank(*columns.values())} LIMIT 1"):
        raise InputError(f"{table.name} has no rows below its header.")
    request.ledger.pass_over(table, columns.values())
    return columns


def time_role(request: Request, columns: dict[str, str], has_birth: bool) -> str:
    roles = [role for role in TIMES if role in columns]
    usable = [role for role in roles if has_birth or role in ("age", "days")]
    return ([role for role in roles if request.roles.is_given(role)] or usable or roles)[0]


def time_in(table: InputTable, column: str, role: str, *, strict: bool, beside: Iterable[str] = ()) -> str:
    if role in ("date", "year"):
        return read_date(table, column, beside=beside, strict=strict)
    return (table.days if role == "days" else table.number)(column, strict=strict)


def _events(table: InputTable, columns: dict[str, str], role: str, clock: Clock, people: PeopleQueries) -> str:
    time = partial(time_in, table, role=role, beside=[columns[name] for name in (role, "resolved") if name in columns])
    code = columns["code"]
    if table.types[code] in ("FLOAT", "DOUBLE") and any("." in value for value in table.sample(code)):
        advice = "Read it as text, since 250.00 and 250.0 are different codes."
        raise InputError(f"{table.place(code)} holds codes as decimal numbers. {advice}")
    system = _SYSTEM_BY_NAME.get(key(code))
    query = events(
        f"{table.sql} WHERE {table.not_blank(columns['person'], code, columns[role])}",
        person=table.identifier(columns["person"]),
        code=table.raw(code),
        time=time(columns[role], strict=False),
        system=table.raw(columns["system"]) if "system" in columns else literal(system) if system else "NULL",
        resolved=time(columns["resolved"], strict=True) if "resolved" in columns else "NULL",
    )
    return on_clock(query, ['"time"', "resolved"], role, clock, people)


def on_clock(query: str, times: list[str], role: str, clock: Clock, people: PeopleQueries) -> str:
    """The query with its columns of `times`, which play a role such as "days", put on the clock."""
    origins = f"SELECT person, birth AS origin FROM ({people.people})"
    if role == "days":
        origins = f'SELECT person, min("start") AS origin FROM ({people.periods}) GROUP BY person'
        moved = [after("origin", name, clock) for name in times]
    elif (role == "age") == (clock != "date"):
        return query
    elif role == "age":
        moved = [f"origin + {name} * {DAYS_PER_YEAR}" for name in times]
    else:
        moved = [f"({name} - origin) / {DAYS_PER_YEAR}" for name in times]
    replaced = ", ".join(f"{sql} AS {name}" for sql, name in zip(moved, times, strict=True))
    return f"SELECT * EXCLUDE (origin) REPLACE ({replaced}) FROM ({query}) LEFT JOIN ({origins}) USING (person)"
