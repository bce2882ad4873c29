"""Tables from a live PostgreSQL server or a DuckDB file. Neither is ever written to."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol
from uuid import uuid4

import duckdb

from multimorbid.errors import InputError
from multimorbid.sources.extract import Request
from multimorbid.sources.locations import is_url
from multimorbid.tables import InputTable, literal, quoted

_COLUMNS = (
    "SELECT table_schema::TEXT, table_name::TEXT, column_name::TEXT, data_type::TEXT FROM information_schema.columns"
)
_COPIED_AS_THEY_ARE = ("smallint", "integer", "bigint", "date", "timestamp without time zone")
_REFUSALS = {
    "password|authentication|pg_hba": "it refused the user or the password",
    "database .* does not exist": "it has no such database",
    "role .* does not exist": "it has no such user",
    "permission denied": "this user may not read the tables",
}


class Finder(Protocol):
    def __call__(self, name: str, columns: Sequence[str], /) -> InputTable | None:
        """The table of this name with those of the columns that it has, if there is one."""


@contextmanager
def tables_in(request: Request) -> Iterator[Finder]:
    assert request.database
    with (_postgres if is_url(request.database) else _duckdb)(request, request.database) as finder:
        yield finder


def _located(request: Request, listing: list[Any], name: str, columns: Sequence[str]) -> tuple[str, dict[str, str]]:
    """A table's qualified name and the types of the wanted columns, which are none if there is no such table."""
    rows = [row for row in listing if row[1].lower() == name]
    if schema := request.settings.schema:
        # Vocabularies often live in a schema of their own.
        rows = [row for row in rows if row[0].lower() == schema.lower()] or rows * (name == "concept")
    schemas = sorted({row[0] for row in rows})
    if schemas[1:] and name != "concept":
        raise InputError(f"{request.name} has a {name} table in {' and '.join(schemas)}. Choose one with --schema.")
    rows = [row for row in rows if row[0] == schemas[0] and row[2].lower() in map(str.lower, columns)]
    return (f"{quoted(rows[0][0])}.{quoted(rows[0][1])}" if rows else ""), {row[2]: row[3] for row in rows}


@contextmanager
def _duckdb(request: Request, path: str) -> Iterator[Finder]:
    alias = f"source_{uuid4().hex}"
    try:
        request.opener.connection.execute(f"ATTACH {literal(path)} AS {alias} (TYPE duckdb, READ_ONLY)")
    except duckdb.Error:
        raise InputError(f"{path} is not a DuckDB database, or another program is writing to it.") from None
    listing = request.fetch(f"{_COLUMNS} WHERE table_catalog = '{alias}'")

    def find(name: str, columns: Sequence[str]) -> InputTable | None:
        qualified, types = _located(request, listing, name, columns)
        query = f"SELECT {', '.join(map(quoted, types))} FROM {alias}.{qualified}"
        return request.opener.query(query, f"Table {name}") if types else None

    yield find


@contextmanager
def _postgres(request: Request, url: str) -> Iterator[Finder]:
    scheme, _, rest = url.partition("://")
    if not re.fullmatch(r"(jdbc:)?postgres(ql)?(\+\w+)?", scheme.lower()):
        raise InputError(f"{request.name} is not a postgresql:// address. Export other databases to Parquet or CSV.")
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise InputError("Reading PostgreSQL needs a driver. Install multimorbid with its `postgres` extra.") from None
    if "connect_timeout=" not in rest:
        rest += f"{'&' if '?' in rest else '?'}connect_timeout=10"
    try:
        with dbapi.connect(f"postgresql://{rest}") as connection, connection.cursor() as cursor:
            # One snapshot for all tables, so that they agree even while the database is being loaded.
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            cursor.execute(f"{_COLUMNS} WHERE table_schema NOT IN ('pg_catalog', 'information_schema')")
            listing = cursor.fetchall()

            def find(name: str, columns: Sequence[str]) -> InputTable | None:
                qualified, types = _located(request, listing, name, columns)
                if not types:
                    return None
                wanted = (
                    quoted(column) + "::TEXT" * (kind not in _COPIED_AS_THEY_ARE) for column, kind in types.items()
                )
                cursor.execute(f"SELECT {', '.join(wanted)} FROM {qualified}")
                copy = request.opener.store_batches([cursor.fetch_record_batch()])
                return request.opener.query(f"FROM {copy}", f"Table {name}")

            yield find
    except dbapi.Error as error:
        # The driver's own words may repeat the password.
        reasons = (why for pattern, why in _REFUSALS.items() if re.search(pattern, str(error)))
        why = next(reasons, "no server answers there, or the address is misspelt")
        raise InputError(f"{request.name} cannot be read: {why}. A password may also be given in PGPASSWORD.") from None
