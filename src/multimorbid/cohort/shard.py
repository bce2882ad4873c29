"""A shard: some whole people as flat typed arrays. Every age is in years."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from multimorbid.cohort.readings import Readings
from multimorbid.cohort.sex import ANY_SEX, sex_codes


class Periods(NamedTuple):
    """When an onset would be seen: washout is already taken off. Disjoint, in order, open on the left.

    In each of these tuples, person `i` owns the entries from `offsets[i]` up to `offsets[i + 1]`.
    """

    offsets: np.ndarray  # int32
    start: np.ndarray  # float64
    end: np.ndarray  # float64


class Episodes(NamedTuple):
    """Spells with a condition, in order of onset and then condition. Those of one condition never overlap."""

    offsets: np.ndarray
    condition: np.ndarray  # int16, a row of Cohort.conditions
    onset: np.ndarray  # float64
    end: np.ndarray  # float64, infinite if it was not seen to end
    prevalent: np.ndarray  # uint8, 1 if it began outside the periods
    first: np.ndarray  # uint8, 1 for a person's first spell with the condition


class Contacts(NamedTuple):
    """Days with any record, for each whole year of age that has one."""

    offsets: np.ndarray
    age: np.ndarray  # int16
    days: np.ndarray  # int16


class Visits(NamedTuple):
    """A panel's observations, in order. Empty for exact times."""

    offsets: np.ndarray
    age: np.ndarray  # float64
    state: np.ndarray  # int8, visits × conditions: 1, 0, or -1 if missing


Ragged = Periods | Episodes | Contacts | Visits
COVARIATE = "covariate:"
"""Put before a covariate's name, which could otherwise be that of one of our own columns."""
_MEASUREMENT = "measurement:"


@dataclass(frozen=True, eq=False)
class Shard:
    """An Arrow table with a row for each person, in order of `key`. Its arrays are read-only views."""

    table: pa.Table

    @classmethod
    def build(cls, people: pa.Table, covariates: pa.Table, *lists: Ragged) -> Self:
        """`people` has person, key, birth, entry and death; `lists` has one each of the four tuples above."""
        for name in covariates.column_names:
            people = people.append_column(COVARIATE + name, covariates[name])
        for ragged in lists:
            people = people.append_column(type(ragged).__name__, _list_column(ragged))
        return cls(people.combine_chunks())

    def load(self) -> Self:
        return self

    def __len__(self) -> int:
        return self.table.num_rows

    @property
    def nbytes(self) -> int:
        return self.table.nbytes

    @property
    def person(self) -> pa.Array:
        return self._column("person")

    @property
    def key(self) -> np.ndarray:
        """A hash of the identifier (uint64). People are in its order, so any run of them is a random sample."""
        return self._column("key").to_numpy()

    @property
    def birth(self) -> np.ndarray:
        """Calendar year with its fraction, or NaN. Add an age to get a year."""
        return self._column("birth").to_numpy()

    @property
    def entry(self) -> np.ndarray:
        """The age before which a rate model counts no time, because nobody kept could have died earlier."""
        return self._column("entry").to_numpy()

    @property
    def death(self) -> np.ndarray:
        """Age at death while at risk, where the last period then ends; otherwise infinite."""
        return self._column("death").to_numpy()

    @property
    def died(self) -> np.ndarray:
        """Whether death ended observation, even in a washout, where it counts towards no rate."""
        if "died" not in self.table.column_names:  # Study format 1 kept only the deaths at risk.
            return np.isfinite(self.death)
        return self._column("died").to_numpy(zero_copy_only=False)

    @cached_property
    def covariates(self) -> pd.DataFrame:
        """Numbers as float64 and the rest as categories with the whole cohort's levels. Either may be missing."""
        names = [name for name in self.table.column_names if name.startswith(COVARIATE)]
        columns = {name.removeprefix(COVARIATE): self._column(name).to_pandas() for name in names}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self)))

    @cached_property
    def sex(self) -> np.ndarray:
        """Each person's code, as in `cohort.sex`."""
        if "sex" not in self.covariates:
            return np.full(len(self), ANY_SEX)
        sex = self.covariates["sex"].astype("category").array
        return np.append(sex_codes(sex.categories), ANY_SEX)[sex.codes]

    @cached_property
    def readings(self) -> dict[str, Readings]:
        """Of each measurement, and of each covariate that changes. `covariates` has only the first value."""
        found = {}
        for field in self.table.schema:
            if field.name.startswith(_MEASUREMENT):
                column, levels = self._column(field.name), json.loads(field.metadata[b"levels"])
                age, value = (column.values.field(name).to_numpy() for name in ("age", "value"))
                found[field.name.removeprefix(_MEASUREMENT)] = Readings(column.offsets.to_numpy(), age, value, levels)
        return found

    def values_at(self, rows: np.ndarray, ages: np.ndarray, names: Collection[str] | None = None) -> pd.DataFrame:
        """The covariates and latest measurements of the people in `rows`, as known by those `ages` inclusive."""
        fixed = [name for name in self.covariates if names is None or name in names]
        latest = {
            name: readings.typed(readings.at(rows, ages))
            for name, readings in self.readings.items()
            if names is None or name in names
        }
        return pd.DataFrame(
            {name: self.covariates[name].array[rows] for name in fixed} | latest, pd.RangeIndex(len(rows))
        )

    @cached_property
    def periods(self) -> Periods:
        return Periods(*self._lists(Periods))

    @cached_property
    def episodes(self) -> Episodes:
        return Episodes(*self._lists(Episodes))

    @cached_property
    def contacts(self) -> Contacts:
        return Contacts(*self._lists(Contacts))

    @cached_property
    def visits(self) -> Visits:
        return Visits(*self._lists(Visits))

    def uniform(self, seed: int, purpose: str) -> np.ndarray:
        """A number in [0, 1) for each person, fixed by identifier, seed and purpose: for folds, splits and blocks."""
        salt = np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1, np.uint64)
        return (pd.util.hash_array(self.key ^ salt) >> np.uint64(11)) / 2.0**53

    def filter(self, keep: np.ndarray) -> Self:
        return self if keep.all() else type(self)(self.table.filter(keep).combine_chunks())

    def replace(self, ragged: Ragged) -> Self:
        """The same people with other periods, episodes, contacts or visits."""
        name = type(ragged).__name__
        return type(self)(self.table.drop_columns(name).append_column(name, _list_column(ragged)))

    def with_columns(self, **columns: np.ndarray) -> Self:
        """The same people with another `entry`, `death` or `died`."""
        table = self.table.drop_columns([name for name in columns if name in self.table.column_names])
        for name, values in columns.items():
            table = table.append_column(name, pa.array(values))
        return type(self)(table)

    def with_covariates(self, values: pd.DataFrame) -> Self:
        """The same people with other values of some covariates."""
        table = self.table
        for name in values:
            table = table.drop_columns(f"{COVARIATE}{name}").append_column(f"{COVARIATE}{name}", pa.array(values[name]))
        return type(self)(table)

    def with_readings(self, readings: Mapping[str, Readings]) -> Self:
        table = self.table
        for name, (offsets, age, value, levels) in readings.items():
            column = pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays([age, value], names=["age", "value"]))
            field = pa.field(_MEASUREMENT + name, column.type, metadata={"levels": json.dumps(levels)})
            table = table.append_column(field, column)
        return type(self)(table)

    def write(self, path: Path) -> "ShardFile":
        with pa.ipc.new_file(path, self.table.schema) as file:
            file.write_table(self.table)
        return ShardFile(path.resolve())

    def _column(self, name: str) -> pa.Array:
        column = self.table[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def _lists(self, kind: type[Ragged]) -> list[Any]:
        column = self._column(kind.__name__)
        return [column.offsets.to_numpy(), *(_to_numpy(column.values.field(name)) for name in kind._fields[1:])]


@dataclass(frozen=True)
class ShardFile:
    """A shard on disk, mapped into memory only while it is in use."""

    path: Path

    def load(self) -> Shard:
        return Shard(pa.ipc.open_file(pa.memory_map(str(self.path))).read_all())


def owners(offsets: np.ndarray) -> np.ndarray:
    """For each entry of a ragged array, the row of the person who owns it."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def offsets_of(owner: np.ndarray, people: int) -> np.ndarray:
    """The inverse of `owners`."""
    return np.concatenate([[0], np.cumsum(np.bincount(owner, minlength=people))]).astype(np.int32)


def entries(ragged: Any, kept: np.ndarray) -> Any:
    """Some of the entries of periods, episodes, contacts or visits."""
    offsets = offsets_of(owners(ragged.offsets)[kept], len(ragged.offsets) - 1)
    return ragged._make([offsets, *(values[kept] for values in ragged[1:])])


def counting(lengths: np.ndarray) -> np.ndarray:
    """0, 1, … up to each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _list_column(ragged: Ragged) -> pa.ListArray:
    arrays = [
        pa.array(values) if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        for values in ragged[1:]
    ]
    entries = pa.StructArray.from_arrays(arrays, names=ragged._fields[1:])
    return pa.ListArray.from_arrays(pa.array(ragged.offsets, pa.int32()), entries)


def _to_numpy(values: pa.Array) -> np.ndarray:
    if pa.types.is_fixed_size_list(values.type):
        return values.flatten().to_numpy().reshape(len(values), values.type.list_size)
    return values.to_numpy()
