"""The CSV files that a disclosed table ends in."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from multimorbid.outputs import Table
from multimorbid.release.tables import disclose
from multimorbid.settings.disclosure import DisclosureSettings

SPREADSHEET_ROWS = 1_000_000
"""A round number under the 1,048,576 that a spreadsheet opens."""

# A spreadsheet runs a cell that starts with one of these. The guard itself is among them, so that it can be undone.
_FORMULA_START = re.compile(r"^(?=\s*[=+\-@']|[\t\r])")
_QUOTED_TEXT = re.compile(r'"(?:[^"]|"")*"')


def write_table(name: str, table: Table, rule: DisclosureSettings, place: Callable[[str], Path]) -> None:
    """Write what may be published to results/ and its exact twin to private/. `place` finds a path in the study."""
    for ending, rows in in_parts(disclose(table, rule), rule).items():
        write_csv(rows, place(f"results/{name.removesuffix('csv')}{ending}"))
    write_csv(table.exact_rows, place(f"private/unsuppressed/{name}"))


def write_csv(frame: pd.DataFrame, target: str | Path | IO[str]) -> None:
    """Write a table whose text no spreadsheet runs as a formula, and that `read_csv` gives back as it was."""
    text = {name: column.astype("str") for name, column in frame.items() if _is_text(column)}
    distinct = {name: [value for value in column.unique() if isinstance(value, str)] for name, column in text.items()}
    quoting = csv.QUOTE_NONNUMERIC if any(map(_needs_quotes, distinct.values())) else csv.QUOTE_MINIMAL
    guarded = frame.copy(deep=False)
    for name, column in text.items():
        guards = {value: _guard(value) for value in distinct[name]}
        guarded[name] = column if list(guards.values()) == distinct[name] else column.map(guards)
    guarded.rename(columns=lambda name: _guard(str(name))).to_csv(
        target, index=False, quoting=quoting, lineterminator="\n"
    )


def in_parts(frame: pd.DataFrame, rule: DisclosureSettings) -> dict[str, pd.DataFrame]:
    """A table by the endings of its files: `csv`, or `part1.csv` and so on where the regime limits a file's rows."""
    most = rule.regime.most_rows
    if not most or len(frame) <= most:
        return {"csv": frame}
    starts = range(0, len(frame), most)
    return {f"part{number}.csv": frame.iloc[start : start + most] for number, start in enumerate(starts, start=1)}


def whole_name(file: str) -> str:
    return re.sub(r"\.part\d+(?=\.csv$)", "", file)


def read_csv(path: str | Path, *later_parts: str | Path) -> pd.DataFrame:
    """Read what `write_csv` wrote. Quoted cells are text, whatever they look like; an empty number is NaN."""
    later_rows = (Path(part).read_bytes().partition(b"\n")[2] for part in later_parts)
    content = b"".join([Path(path).read_bytes(), *later_rows]).decode("utf-8")
    frame = pd.read_csv(io.StringIO(content), dtype="str", na_filter=False, skip_blank_lines=False)
    masked = _QUOTED_TEXT.sub(lambda cell: "" if cell[0] == '""' else "text", content)
    typed = pd.read_csv(
        io.StringIO(masked),
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        low_memory=False,
    )
    columns = {
        name.removeprefix("'"): frame[name].str.removeprefix("'") if len(column) and _is_text(column) else column
        for name, (_, column) in zip(frame.columns, typed.items(), strict=True)
    }
    return pd.DataFrame(columns, copy=False)


def _guard(text: str) -> str:
    return _FORMULA_START.sub("'", text)


def _is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) and pd.api.types.infer_dtype(column) != "boolean"


def _needs_quotes(values: list[str]) -> bool:
    """Whether some cell would otherwise be read as a number, a truth value or the end of a line."""
    numbers = pd.to_numeric(np.array(values, object), errors="coerce")
    return bool(pd.notna(numbers).any()) or any(value.lower() in ("true", "false") or "\r" in value for value in values)
