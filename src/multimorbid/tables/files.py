"""Opens files, parts of a table and data frames as `InputTable`s."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimorbid.compute import connect
from multimorbid.errors import InputError
from multimorbid.tables import delimited, parquet, workbooks
from multimorbid.tables.sql import encoding_advice, quoted, reading
from multimorbid.tables.table import InputTable

_TEXT = {".csv", ".tsv", ".txt", ".tab", ".psv"}
_PARQUET = {".parquet", ".pq"}
NOTES = ("readme", "license", "licence", "notes")
"""The stems of files that come with data and are no part of it."""
_numbers = count()


def kind_of(path: Path) -> str:
    """The extension that tells the format, beneath any that tells the compression."""
    return _unpacked(path).suffix


def stem(path: Path) -> str:
    return _unpacked(path).stem


def _unpacked(path: Path) -> Path:
    return Path(path.name.lower().removesuffix(".gz").removesuffix(".zst"))


def is_table_file(path: Path) -> bool:
    return kind_of(path) in _TEXT | _PARQUET | workbooks.READERS.keys()


def _connect() -> duckdb.DuckDBPyConnection:
    """Joins run as written, holding their right side in memory: DuckDB takes any text file for a few dozen rows."""
    connection = connect()
    connection.execute("SET disabled_optimizers = 'build_side_probe_side,join_order'")
    return connection


@dataclass
class Opener:
    known: Set[str] = frozenset()
    """Column names, as `key` gives them, by which a header is told from the titles above it."""
    encoding: str = "utf-8"
    dates: str | None = None
    connection: duckdb.DuckDBPyConnection = field(default_factory=_connect)
    encoding_option: str | None = "--encoding"
    """The option that sets `encoding`, for messages."""
    _loaded: dict[Path, str] = field(default_factory=dict)
    _copies: dict[Path, Path] = field(default_factory=dict)

    def open(self, source: Any, name: str = "The table") -> InputTable:
        """A path, a list of paths that are parts of one table, or a pandas, Polars or Arrow table."""
        if isinstance(source, str | PathLike):
            source = [source]
        if not isinstance(source, list | tuple):
            return self.query(f"FROM {self.register(_as_arrow(source, name))}", name)
        paths = [Path(path).expanduser() for path in source]
        name = str(paths[0]) + (" (or another of its parts)" if paths[1:] else "")
        return self.query(" UNION ALL BY NAME ".join(f"FROM {scan}" for scan in self._scans(paths)), name)

    def query(self, sql: str, name: str) -> InputTable:
        with reading(name):
            relation = self.connection.sql(sql)
        types = dict(zip(relation.columns, map(str, relation.types), strict=True))
        return InputTable(self.connection, name, f"({sql})", types, self.dates)

    def register(self, frame: Any) -> str:
        name = f"frame_{next(_numbers)}"
        self.connection.register(name, frame)
        return name

    def store(self, sql: str) -> str:
        """Run a query once and return the name of its result, which spills to disk if it must."""
        name = f"stored_{next(_numbers)}"
        with reading():
            self.connection.execute(f"CREATE TEMP TABLE {name} AS {sql}")
        return name

    def _scans(self, paths: Sequence[Path]) -> list[str]:
        scans = []
        texts: defaultdict[tuple[delimited.TextLayout, str], list[Path]] = defaultdict(list)
        parquets: defaultdict[parquet.Zones, list[Path]] = defaultdict(list)
        for path in paths:
            if not path.is_file():
                raise InputError(f"{path} is a folder, not a table." if path.is_dir() else f"There is no file {path}.")
            try:
                if kind_of(path) in workbooks.READERS:
                    if path not in self._loaded:
                        self._loaded[path] = self.store_batches(workbooks.batches(path, self.known))
                    scans.append(self._loaded[path])
                elif kind_of(path) in _PARQUET:
                    parquets[parquet.zones_of(path)].append(path)
                else:
                    layout = delimited.layout_of(path, self.encoding, self.known)
                    is_plain = delimited.is_utf8(self.encoding) and not layout.has_mixed_line_ends
                    readable = path if is_plain else self._plain_copy(path)
                    texts[layout, readable.suffix].append(readable)
            except UnicodeError:
                advice = encoding_advice(self.encoding_option)
                raise InputError(f"{path} is not {self.encoding.upper()} text. {advice}") from None
            except OSError as error:
                raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
        scans += [delimited.scan(parts, layout) for (layout, _), parts in texts.items()]
        return scans + [parquet.scan(parts, zones) for zones, parts in parquets.items()]

    @property
    def scratch(self) -> str:
        """A folder that lasts as long as the connection."""
        return self.connection.sql("SELECT current_setting('temp_directory')").fetchall()[0][0]

    def _plain_copy(self, path: Path) -> Path:
        if path not in self._copies:
            self._copies[path] = delimited.as_plain_text(path, self.encoding, self.scratch)
        return self._copies[path]

    def texts(self, source: Any) -> pd.DataFrame:
        """A small table as trimmed text, in the order of its rows, without the empty ones."""
        self.connection.execute("SET preserve_insertion_order = true")
        table = self.open(source)
        columns = ", ".join(f"{table.text(name)} AS {quoted(name)}" for name in table.columns)
        with reading(table.name, self.encoding_option):
            frame = self.connection.sql(f"SELECT {columns} FROM {table.sql}").to_arrow_table().to_pandas()
        return frame.dropna(how="all", ignore_index=True).astype("str")

    def store_batches(self, batches: Any) -> str:
        """Copy Arrow tables or streams into DuckDB one at a time, so that the whole is never held in memory."""
        name = ""
        for batch in batches:
            view = self.register(batch)
            if name:
                self.connection.execute(f"INSERT INTO {name} FROM {view}")
            name = name or self.store(f"FROM {view}")
            self.connection.unregister(view)
        return name


def _as_arrow(frame: Any, name: str) -> pa.Table:
    if isinstance(frame, pd.DataFrame):
        frame = frame.reset_index(level=[level for level in frame.index.names if level and level not in frame])
        arrays = [_array(column) for _, column in frame.items()]
        table = pa.table(arrays, names=list(map(str, frame.columns)))
    elif hasattr(frame, "__arrow_c_stream__"):
        table = pa.table(frame)
    elif hasattr(frame, "collect"):
        table = pa.table(frame.collect())
    else:
        raise InputError(f"{name} must be a path or a pandas, Polars or Arrow table, not a {type(frame).__name__}.")
    if not table.num_columns:
        raise InputError(f"{name} is empty. It needs named columns and at least one row.")
    # A date is the one on the local calendar, as it would be in a text file.
    columns = [pc.local_timestamp(column) if getattr(column.type, "tz", None) else column for column in table.columns]
    return pa.table(columns, names=delimited.unique_names(table.column_names))


def _array(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype | pd.CategoricalDtype):
        column = column.astype("str")
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Numbers and text in one column.
        return pa.array(column.astype("str"), from_pandas=True)


def read_table(
    source: Any, known: Set[str] = frozenset(), encoding: str = "utf-8", encoding_option: str | None = None
) -> pd.DataFrame:
    return Opener(known, encoding, encoding_option=encoding_option).texts(source)
