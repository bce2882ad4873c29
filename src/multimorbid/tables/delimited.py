"""Finds the header of a text table. DuckDB's own guess may skip rows silently where one is ragged."""

import codecs
import csv
import glob
import io
import re
import shutil
import tempfile
from collections.abc import Set
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from multimorbid.errors import InputError
from multimorbid.tables.sql import literal, literals
from multimorbid.tables.table import key

_SEPARATORS = ",\t;|"
_QUOTED_CELL = re.compile(r'(^|\t)"([^"]|"")*("(\t|\r?$)|$)')
TITLE_LINES = 50  # A header further down than a page of titles is not looked for.
_HEAD_LINES = 200  # Enough to tell the separator and the line ends, without a pass over a large file.
_HEAD_CHARACTERS = 2**20
_LONGEST_LINE = 2**23


class TextLayout(NamedTuple):
    separator: str
    skip: int
    names: tuple[str, ...]
    has_short_rows: bool
    quote: str
    has_mixed_line_ends: bool


def header_row(rows: list[list[str]], known: Set[str]) -> tuple[int, int]:
    """The header's position and how many known names it has: the row with most, or else the first full row."""
    rows = rows[:TITLE_LINES]
    # A table written with its index leaves the first name blank.
    filled = [sum(bool(cell.strip()) for cell in row[1:]) + any(row) for row in rows]
    scores = [len({key(cell) for cell in row} & known) for row in rows]
    for number, row in enumerate(rows):
        # Data may hold words such as "condition" too, but lies below a row that is as full as it is.
        is_below_full_row = number and max(filled[:number]) >= filled[number]
        if is_below_full_row and (3 * scores[number] < filled[number] or any(cell.isdigit() for cell in row)):
            scores[number] = 0
    if max(scores) >= 2:
        return scores.index(max(scores)), max(scores)
    # A title fills a cell or two, while a header may leave only a few names blank.
    return next((row for row, count in enumerate(filled) if count > 0.7 * max(filled)), 0), 0


def unique_names(cells: list[str]) -> tuple[str, ...]:
    """Blank and repeated names are marked, so that `InputTable` can ignore the former and refuse the latter."""
    names: dict[str, str] = {}
    for position, cell in enumerate(cells):
        name = re.sub(r'^"(.*)"$', r"\1", cell.strip())
        if not name or name.lower() in names:
            name = f"{name}\x1f{position}"
        names[name.lower()] = name
    return tuple(names.values())


def layout_of(path: Path, encoding: str, known: Set[str]) -> TextLayout:
    lines = _head(path, encoding)
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty. It needs a header and at least one row.")
    (_, agreeing), layout = max((_layout_with(mark, lines, known) for mark in _SEPARATORS), key=lambda pair: pair[0])
    if agreeing:
        return layout
    # Spaces separate cells only where nothing else does, and where they reveal a header.
    (score, _), spaced = _layout_with(" ", lines, known)
    return spaced if score else layout


def as_plain_text(path: Path, encoding: str, scratch: str) -> Path:
    """A copy in UTF-8 with even line ends, for DuckDB.

    It knows few encodings, and takes mixed line ends only in a mode that also lets an open quote swallow rows.
    """
    copy = Path(tempfile.mkdtemp(dir=scratch)) / f"{path.name}.txt"
    with _decoding(path, encoding, newline=None) as file, copy.open("w", encoding="utf-8") as written:
        shutil.copyfileobj(file, written)
    return copy


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def _decoding(path: Path, encoding: str, newline: str | None) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), "utf-8-sig" if is_utf8(encoding) else encoding, newline=newline)


def _head(path: Path, encoding: str) -> list[str]:
    lines: list[str] = []
    size = 0
    with _decoding(path, encoding, newline="") as file:
        while size < _HEAD_CHARACTERS and len(lines) < _HEAD_LINES and (line := file.readline(_LONGEST_LINE)):
            lines.append(line)
            size += len(line)
    return lines


def _layout_with(separator: str, lines: list[str], known: Set[str]) -> tuple[tuple[int, int], TextLayout]:
    rows: list[list[str]] = []
    # Dictionaries of codes come tab-separated, with quotation marks that are only part of a term.
    is_quoted = separator != "\t" or any(_QUOTED_CELL.search(line) for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", quoting=quoting))
    except csv.Error:
        rows.append([])
    header, score = header_row(rows, known)
    width = len(rows[header])
    body = [len(row) for row in rows[header + 1 :] if row]
    agreeing = body.count(width) + 1 if width > 1 else 0
    short = len(rows) == len(lines) and min(body, default=width) < width
    mixed = len({line[len(line.rstrip("\r\n")) :] for line in lines} - {""}) > 1
    return (score, agreeing), TextLayout(
        separator, header + 1, unique_names(rows[header]), short, '"' * is_quoted, mixed
    )


def scan(paths: list[Path], layout: TextLayout) -> str:
    columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in layout.names)
    compression = {".gz": "gzip", ".zst": "zstd"}.get(paths[0].suffix.lower(), "none")
    return f"""read_csv({file_list(paths)}, auto_detect = false, header = false, hive_partitioning = false,
        skip = {layout.skip}, delim = {literal(layout.separator)}, columns = {{{columns}}},
        quote = '{layout.quote}', escape = '{layout.quote}',
        nullstr = ['', 'NA', 'NULL', '\\N'], null_padding = {layout.has_short_rows}, compression = '{compression}')"""


def file_list(paths: list[Path]) -> str:
    return f"[{literals(glob.escape(str(path.absolute())) for path in paths)}]"
