"""What a stage hands over to be written. It says what each number is, so that one function can control disclosure."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from multimorbid.errors import InputError

Model = TypeVar("Model")


def first_few(names: Sequence[str], most: int = 10) -> str:
    """For a note or a warning."""
    return ", ".join(names[:most]) + " and others" * (len(names) > most)


@dataclass(frozen=True)
class Table:
    """An aggregate table for results/, before disclosure control."""

    rows: pd.DataFrame
    about: str
    """One sentence for the output checker."""
    counts: tuple[str, ...] = ()
    """Columns that count people or events: hidden when small, otherwise rounded. A hidden `people` hides the rest."""
    support: tuple[str, ...] = ()
    """Columns that count the people a row's estimates rest on. A small one drops the row; they are never written."""
    shares: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Columns to add, as numerator and denominator. They are divided after rounding, so that they give nothing away."""
    total_first: bool = False
    """The first row adds up the others. It is published as the sum of what is shown, so subtraction finds nothing."""
    partition: tuple[str, str] | None = None
    """A group column and a level column, where each group divides the same `people`. Rare levels are pooled."""
    rests_on: Mapping[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)
    """Columns of estimates, and the counts that they rest on. A hidden count blanks them, and the row stays."""
    amounts: tuple[str, ...] = ()
    """Columns such as person-years: rounded like counts, and blank in a row that has a hidden count."""
    derived: Mapping[str, Callable[[pd.DataFrame], Any]] = field(default_factory=dict)
    """Columns such as rates and their intervals, each made from the table after its counts and amounts are rounded."""
    sums: Mapping[str, Sequence[tuple[str, ...]]] = field(default_factory=dict)
    """For a count, the ways in which it adds up to a number published elsewhere: the columns that such rows share.

    Where one part is hidden, so is the smallest of the others.
    """
    running: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a count that accumulates down the rows, the columns that the rows of one series share.

    A row is dropped if it adds only a few to the last row shown.
    """
    exact: pd.DataFrame | None = None
    """The table for private/, where `rows` have already been changed for release."""

    @property
    def exact_rows(self) -> pd.DataFrame:
        return self.rows if self.exact is None else self.exact


@dataclass(frozen=True)
class SavedModel:
    """A fitted model for results/, as JSON. It holds no row of data, no exact count and nothing that rests on few."""

    content: Mapping[str, Any]
    about: str


def read_model(path: Path, name: str, decode: Callable[[Any], Model]) -> Model:
    """A `SavedModel` that a user points to, by its file or by the study that holds it as results/`name`."""
    file = path / "results" / name if path.is_dir() else path
    try:
        return decode(json.loads(file.read_bytes()))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except (OSError, ValueError):
        raise InputError(f"Cannot read a saved model from {file}. Give a study that has one, or its {name}.") from None


@dataclass
class Outputs:
    """Everything that one stage produces."""

    results: dict[str, Table | SavedModel] = field(default_factory=dict)
    """By file name in results/. The unsuppressed twin of each table goes to private/unsuppressed/."""
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)
    """Writers by path in the study: person-level data under private/, or what is drawn from results/ alone."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user, the report and study.toml. They are exported, so hold no count or value from the data."""
    resolved: dict[str, Any] = field(default_factory=dict)
    """What automatic settings came to, such as the rank. Exported in study.toml."""
