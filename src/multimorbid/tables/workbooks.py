"""Formats that DuckDB cannot read, as Arrow tables: Stata, SAS, SPSS, Excel and Feather."""

import re
from collections.abc import Callable, Iterator, Set
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from multimorbid.errors import InputError
from multimorbid.tables.delimited import TITLE_LINES, header_row, unique_names

_CELLS_AT_ONCE = 4_000_000
_EPOCH, _SAS, _SPSS = date(1970, 1, 1), date(1960, 1, 1), date(1582, 10, 14)
_SECONDS = 86_400
# By program, the display formats of dates: the origin that each counts from, and how many units make a day.
_DATE_FORMATS = {
    "stata": {r"%-?(td|d).*": (_SAS, 1), r"%-?t[cC].*": (_SAS, 1000 * _SECONDS)},
    "sas": {
        r"(DATETIME|DT[A-Z]+|DATEAMPM|MDYAMPM|NLDATM[A-Z]*|EURDFDT|(E|B|IS)8601D[NTXZ])[\d.]*": (_SAS, _SECONDS),
        r"(DATE|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY)[BCDNPS]?|(WEEK|WORD)DAT[EX]|MONYY|YYMON|JULIAN|NLDATE[A-Z]*"
        r"|EURDFD[DE]|(E|B|IS)8601DA)[\d.]*": (_SAS, 1),
    },
    "spss": {r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*": (_SPSS, _SECONDS)},
}


def batches(path: Path, known: Set[str]) -> Iterator[pa.Table]:
    if path.suffix.lower() not in READERS:
        raise InputError(f"Unpack {path} first: only text tables are read compressed.")
    return READERS[path.suffix.lower()](path, known)


def _statistical(program: str, reader: str, path: Path, known: Set[str]) -> Iterator[pa.Table]:
    import pyreadstat

    # Its own conversion takes some of SAS's formats of seconds for days, and is slow.
    read = partial(getattr(pyreadstat, reader), str(path), output_format="dict", disable_datetime_conversion=True)
    try:
        _, about = read(metadataonly=True)
        rows = max(1, _CELLS_AT_ONCE // max(1, about.number_columns))
        offset, labels = 0, about.variable_value_labels
        clocks = {
            name: clock
            for name, shown in about.original_variable_types.items()
            for pattern, clock in _DATE_FORMATS[program].items()
            if re.fullmatch(pattern, shown or "", re.IGNORECASE) and about.readstat_variable_types[name] != "string"
        }
        while True:
            columns, _ = read(row_offset=offset, row_limit=rows)
            texts = {
                name: _as_dates(values, *clocks[name], f"{path}, column {name!r},")
                if name in clocks
                else _as_text(values, labels.get(name))
                for name, values in columns.items()
            }
            table = pa.table(texts)
            if table.num_rows or not offset:
                yield table
            if table.num_rows < rows:
                return
            offset += rows
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read: {error}. Export it again.") from None


def _as_dates(values: list[Any], origin: date, units: int, place: str) -> pa.Array:
    counts = pa.array(values, from_pandas=True).cast(pa.float64(), safe=False)
    days = pc.add(pc.floor(pc.divide(counts, units)), (origin - _EPOCH).days)
    if (pc.max(pc.abs(days)).as_py() or 0) > (date.max - _EPOCH).days:
        advice = "If they count seconds, give the column a format for date and time, and export it again."
        raise InputError(f"{place} has a date's format and numbers too large to be dates. {advice}")
    return days.cast(pa.int32()).cast(pa.date32()).cast(pa.string())


def _as_text(values: list[Any], labels: dict[float, str] | None) -> pa.Array:
    """Text is the one type that every batch of a column shares. Value labels stand in for their numbers."""
    array = pa.array(values, from_pandas=True)
    text = array.cast(pa.string())
    if pa.types.is_floating(array.type):  # A long identifier is not to be written with an exponent.
        whole = array.cast(pa.int64(), safe=False)
        exact = pc.and_(pc.equal(pc.trunc(array), array), pc.less(pc.abs(array), 2.0**53))
        text = pc.if_else(exact, whole.cast(pa.string()), text)
    if not labels:
        return text
    return pa.array([labels.get(value, plain) for value, plain in zip(values, text.to_pylist(), strict=True)], "string")


def _excel(path: Path, known: Set[str]) -> Iterator[pa.Table]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheets = [book.load_sheet(name, header_row=None, dtypes="string").to_arrow() for name in book.sheet_names]
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}. Save it again.") from None
    found = []
    for sheet in sheets:
        if head := [[cell or "" for cell in row.values()] for row in sheet.slice(0, TITLE_LINES).to_pylist()]:
            row, score = header_row(head, known)
            found.append((score, pa.table(sheet.slice(row + 1)).rename_columns(unique_names(head[row]))))
    if not found:
        raise InputError(f"{path} is empty. It needs a header and at least one row.")
    tables = [table for score, table in found if score] or [found[0][1]]
    if any(table.column_names != tables[0].column_names for table in tables):
        raise InputError(f"{path} has several sheets with different tables. Save each as a file of its own.")
    yield from tables


def _feather(path: Path, known: Set[str]) -> Iterator[pa.Table]:
    try:
        file = pa.ipc.open_file(path)
    except pa.ArrowInvalid:
        raise InputError(f"{path} is damaged or cut short. Copy or export it again.") from None
    yield file.schema.empty_table()
    yield from (pa.table(file.get_batch(number)) for number in range(file.num_record_batches))


READERS: dict[str, Callable[[Path, Set[str]], Iterator[pa.Table]]] = {
    ".dta": partial(_statistical, "stata", "read_dta"),
    ".sas7bdat": partial(_statistical, "sas", "read_sas7bdat"),
    ".xpt": partial(_statistical, "sas", "read_xport"),
    ".sav": partial(_statistical, "spss", "read_sav"),
    ".zsav": partial(_statistical, "spss", "read_sav"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _excel),
    **dict.fromkeys((".feather", ".arrow"), _feather),
}
