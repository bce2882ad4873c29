"""One pass over the records: number the codes, and deal every row out to its person's shard."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyRelation

from multimorbid import progress
from multimorbid.cohort.buckets import Buckets
from multimorbid.cohort.cells import codes_in
from multimorbid.cohort.levels import MOST_LEVELS, LevelCounts
from multimorbid.cohort.measurements.catalogue import SCHEMA, Catalogue
from multimorbid.cohort.shard import COVARIATE, counting
from multimorbid.compute import current
from multimorbid.errors import InputError
from multimorbid.records import PERSON_COLUMNS, Records
from multimorbid.tables import quoted

_BATCH_ROWS = 500_000
_SHARD_SIZES = 1_024, 30_000  # People: enough to repay a task's overhead, and few enough to hold several at once.
_FEWEST_SHARDS = 8  # So that a modest cohort still keeps several cores busy.
_MEMORY_SHARES = {"people": 64, "periods": 64, "events": 10, "measurements": 32}
_EVENTS = pa.schema(
    {
        "person": pa.string(),
        "code": pa.list_(pa.int32()),
        "time": pa.list_(pa.float64()),
        "extra": pa.list_(pa.float64()),
    }
)


@dataclass
class Scan:
    shards: int
    people: Buckets
    periods: Buckets
    events: Buckets
    """For each run of one person's rows: lists of code, time, and in `extra` the time of resolution or a panel's flag.

    Unknown values are NaN, and `extra` may be empty where all are.
    """
    codes: pd.DataFrame
    """system, code, rows, sorted; the index is the code's number in `events`."""
    times: pd.Series
    """The number of events at each whole time."""
    covariates: dict[str, list[str] | None]
    anonymous_events: int
    notes: list[str]
    measurements: Buckets | None
    catalogue: Catalogue


def scan(records: Records, scratch: Path) -> Scan:
    size = len(records.people)
    if not size:
        raise InputError("The source holds no people. Check that it has rows below its header.")
    shards = math.ceil(size / np.clip(math.ceil(size / _FEWEST_SHARDS), *_SHARD_SIZES))

    def deal(
        name: str,
        relation: DuckDBPyRelation,
        prepare: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda batch: batch,
        schema: pa.Schema | None = None,
    ) -> Buckets:
        batches = relation.to_arrow_reader(_BATCH_ROWS)
        buckets = Buckets(schema or batches.schema, shards, scratch / name, current().memory // _MEMORY_SHARES[name])
        with progress.bar(f"Reading {name}", None):
            for batch in batches:
                buckets.add(prepare(batch))
        return buckets

    names = [column for column in records.people.columns if column not in PERSON_COLUMNS]
    marked = [f"{quoted(name)} AS {quoted(COVARIATE + name)}" for name in names]
    levels, codes = LevelCounts(), _CodeBook(split=not records.is_panel)
    people = deal("people", records.people.select(", ".join([*PERSON_COLUMNS, *marked])), levels.note)
    periods = deal("periods", records.periods.filter("person IS NOT NULL").select('person, "start", "end"'))
    extra = "present" if records.is_panel else "resolved"
    columns = f"""person, code, system, coalesce("time", 'NaN') AS "time", {extra}::DOUBLE AS extra"""
    events = deal("events", records.events.select(columns), codes.numbered, _EVENTS)
    catalogue, measured = Catalogue(records.changing), None
    if records.measurements is not None:
        measured = deal("measurements", records.measurements, catalogue.numbered, SCHEMA)
    for name in sorted(set(records.asked_for) - {label.name for label in catalogue.kinds}):
        advice = "Check its codes. They are looked for in OMOP, MEDS, FHIR and CPRD."
        raise InputError(f"--measure finds no row of {name} in the source. {advice}")

    covariates = {name: levels.of(name) for name in names if not levels.has_too_many(name)}
    notes = [
        f"Column {name!r} is not a covariate: it has more than {MOST_LEVELS:,} different texts."
        for name in names
        if name not in covariates
    ]
    found = codes.frame(), codes.times, covariates, codes.anonymous, notes
    return Scan(shards, people, periods, events, *found, measured, catalogue)


class _CodeBook:
    """Numbers each pair of system and code as it first appears. A cell with several codes gives a row for each."""

    def __init__(self, *, split: bool) -> None:
        self._split = split
        self._numbers: dict[tuple[str | None, str | None], int] = {}
        self._cells: dict[tuple[str | None, str | None], list[int]] = {}
        self._rows = np.zeros(0, np.int64)
        self.times = pd.Series([], pd.Index([], dtype=float), dtype=np.int64)
        self.anonymous = 0

    def numbered(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if batch["person"].null_count:
            self.anonymous += batch["person"].null_count
            batch = batch.filter(batch["person"].is_valid())
        time = batch["time"].to_numpy()
        times, counts = np.unique(np.floor(time[np.isfinite(time)]), return_counts=True)
        self.times = self.times.add(pd.Series(counts, times), fill_value=0).astype(np.int64)

        cell, held = self._cells_of(batch["system"], batch["code"])
        sizes, numbers = np.array(list(map(len, held)), np.int64), np.array(list(chain(*held)), np.int32)
        if len(numbers) > len(held):
            batch = batch.take(np.repeat(np.arange(len(cell)), sizes[cell]))
            cell = np.repeat((np.cumsum(sizes) - sizes)[cell], sizes[cell]) + counting(sizes[cell])
        numbers = numbers[cell]
        self._rows = np.pad(self._rows, (0, len(self._numbers) - len(self._rows)))
        self._rows += np.bincount(numbers, minlength=len(self._rows))
        return _in_runs(batch, numbers)

    def _cells_of(self, system: pa.Array, code: pa.Array) -> tuple[np.ndarray, list[list[int]]]:
        """Each row's position among the different cells, and the numbers of the codes in each of those."""
        names, cell = _encoded(code)
        system_names = [None]
        if system.null_count < len(system):
            system_names, positions = _encoded(system)
            cell = cell + positions * len(names)
        is_used = np.bincount(cell) > 0
        pairs = (divmod(position, len(names)) for position in np.flatnonzero(is_used).tolist())
        return (np.cumsum(is_used) - 1)[cell], [self._number(system_names[one], names[other]) for one, other in pairs]

    def _number(self, system: str | None, cell: str | None) -> list[int]:
        if (system, cell) not in self._cells:
            codes = codes_in(cell) if cell and self._split and system != "medicine" else [cell]
            self._cells[system, cell] = [self._numbers.setdefault((system, code), len(self._numbers)) for code in codes]
        return self._cells[system, cell]

    def frame(self) -> pd.DataFrame:
        codes = pd.DataFrame(list(self._numbers), columns=["system", "code"], dtype=object)
        return codes.assign(rows=self._rows).sort_values(["system", "code"])


def _in_runs(batch: pa.RecordBatch, codes: np.ndarray) -> pa.RecordBatch:
    """Most extracts keep a person's rows together, so this leaves few identifiers to hash, move and look up."""
    runs, extra = pc.run_end_encode(batch["person"]), batch["extra"]
    offsets = np.append(np.int32(0), runs.run_ends)
    lists = [pa.ListArray.from_arrays(offsets, values) for values in (codes, batch["time"])]
    if extra.null_count == len(extra):
        offsets, extra = 0 * offsets, extra[:0]
    return pa.record_batch(
        [runs.values, *lists, pa.ListArray.from_arrays(offsets, extra.fill_null(np.nan))], schema=_EVENTS
    )


def _encoded(texts: pa.Array) -> tuple[list[Any], np.ndarray]:
    """The different texts with `None` last, and each row's position among them."""
    encoded = pc.dictionary_encode(texts)
    names = encoded.dictionary.to_pylist()
    return [*names, None], encoded.indices.cast(pa.int32()).fill_null(len(names)).to_numpy()
