"""What the one pass over the measurements finds: their names, units, words and the spread of their numbers."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimorbid import limits
from multimorbid.cohort.levels import MOST_LEVELS

SCHEMA = pa.schema([("person", pa.string()), ("kind", pa.int32()), ("time", pa.float64()), ("value", pa.float64())])
FEW_VALUES = 12
"""Numbers that take no more values than this are codes, which have no mean."""
PLACEHOLDERS = (-99_999.0, -9_999.0, -999.0, -99.0, -9.0, 999.0, 9_999.0, 99_999.0)
_DROPPED_BITS = 20
with np.errstate(invalid="ignore"):
    _BITS = np.arange(1 << (32 - _DROPPED_BITS), dtype=np.uint32) << _DROPPED_BITS | 1 << (_DROPPED_BITS - 1)
    BINS = _BITS.view(np.float32).astype(float)
"""The middles of a histogram with eight bins for each doubling. It suits any unit, and any order of the rows."""
_KINDS_A_NAME = 20


class Label(NamedTuple):
    """As the rows spell them."""

    name: str | None
    unit: str | None
    is_number: bool


@dataclass
class Kind:
    """The rows with one label."""

    label: Label
    number: int
    rows: int = 0
    histogram: np.ndarray = field(default_factory=lambda: np.zeros(len(BINS), np.int64))
    """Of the numbers, but for placeholders."""
    few: Counter[float] = field(default_factory=Counter)
    """The different numbers, until they are known not to be few."""
    words: Counter[str] = field(default_factory=Counter)
    """The different texts, until they are known to be too many. A row's value is its position among them."""

    def note_numbers(self, numbers: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            bits = numbers[~np.isin(numbers, PLACEHOLDERS)].astype(np.float32).view(np.uint32)
        self.histogram += np.bincount(bits >> _DROPPED_BITS, minlength=len(BINS))
        if len(self.few) <= FEW_VALUES:
            self.few.update(pd.Series(numbers).value_counts().head(FEW_VALUES + 1).to_dict())

    def positions_of(self, texts: pa.Array) -> np.ndarray:
        """NaN for a blank, and -1 once there are too many."""
        if len(self.words) <= MOST_LEVELS:
            counts = pc.value_counts(texts.drop_null())[: MOST_LEVELS + 1]
            self.words.update({row["values"]: row["counts"] for row in counts.to_pylist()})
        positions = pc.index_in(texts, pa.array(list(self.words), pa.string())).fill_null(-1).to_numpy()
        return np.where(texts.is_null().to_numpy(zero_copy_only=False), np.nan, positions)


class Catalogue:
    """Numbers each label as it first appears."""

    def __init__(self, covariates: Collection[str]) -> None:
        self.kinds: dict[Label, Kind] = {}
        self._covariates = covariates

    def numbered(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """A batch of `Records.measurements`, as `SCHEMA`."""
        names, units = (pc.dictionary_encode(batch[column], null_encoding="encode") for column in ("name", "unit"))
        value = np.array(batch["number"].to_numpy(zero_copy_only=False))
        name, unit = (column.indices.to_numpy().astype(np.int64) for column in (names, units))
        cell, cells = pd.factorize((name * len(units.dictionary) + unit) * 2 + np.isfinite(value))
        order, kind = np.argsort(cell.astype(np.min_scalar_type(len(cells))), kind="stable"), np.empty_like(cell)
        for rows in np.split(order, np.cumsum(np.bincount(cell))[:-1]) if len(cell) else ():
            first = int(rows[0])
            found = self._kind(Label(names[first].as_py(), units[first].as_py(), bool(np.isfinite(value[first]))))
            kind[rows], found.rows = found.number, found.rows + len(rows)
            if found.label.is_number:
                found.note_numbers(value[rows])
            else:
                value[rows] = found.positions_of(batch["text"].take(rows))
        return pa.record_batch([batch["person"], kind.astype(np.int32), batch["time"], value], schema=SCHEMA)

    def _kind(self, label: Label) -> Kind:
        if label not in self.kinds:
            self.kinds[label] = Kind(label, len(self.kinds))
            own = [each for each in self.kinds if each.name not in self._covariates]
            advice = "Keep those that the study needs, and check the columns of names and units."
            limits.refuse_above(limits.MEASUREMENTS, len({each.name for each in own}), "or more measurements", advice)
            limits.refuse_above(limits.MEASUREMENTS * _KINDS_A_NAME, len(own), "or more units", advice)
        return self.kinds[label]
