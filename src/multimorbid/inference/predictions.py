"""Everyone's risks, from a table or a cohort, worked out a few people at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort
from multimorbid.compute import Part, current, map_shards, map_tasks, one_blas_thread
from multimorbid.errors import InputError
from multimorbid.inference.batch import Batch, Columns
from multimorbid.inference.inputs.cohort import CohortReader
from multimorbid.inference.inputs.profiles import beyond_the_data, supported_ranges, warn_of_extrapolation
from multimorbid.inference.inputs.table import TableReader
from multimorbid.inference.people import People
from multimorbid.inference.tables import without_a_rate
from multimorbid.network import DEATH, Network
from multimorbid.outputs import first_few
from multimorbid.progress import log

_MOST_ROWS = 200_000_000  # About 6 GB.
_ORDER = ("present", "present_low", "present_high", "ever", "ever_low", "ever_high", "error")
# A cell is one person's risk of one outcome at one time. Its bytes allow for intervals, copies and pieces in waiting.
_MOST_CELLS, _BYTES_A_CELL = 1_500_000, 500


class Piece(NamedTuple):
    """The answers for some people."""

    person: pd.Series
    age: np.ndarray
    """Empty unless it is to be shown."""
    columns: Columns
    """Each is people × years × outcomes."""
    extrapolated: np.ndarray
    """People × years."""
    has_rows: np.ndarray | None
    """People × outcomes, unless all have."""
    notes: Counter
    """What the user is to be told, once for all the pieces."""


@dataclass(frozen=True)
class _Run:
    """Some rows of a shard or a table, as a part of the work."""

    whole: Any
    rows: slice

    def load(self) -> tuple[Any, slice]:
        return self.whole if isinstance(self.whole, pd.DataFrame) else self.whole.load(), self.rows


class Predictions:
    """One question about many people. Its pieces come in order, and only a few are held at a time."""

    def __init__(
        self, network: Network, years: np.ndarray, outcomes: list[int], draws: int, samples: int | None, seed: int
    ) -> None:
        if samples is not None and samples < 1:
            raise InputError("Give at least one sample a person.")
        self._network, self._years, self._outcomes = network, years, outcomes
        self._batch, self._silent = (
            Batch(network, years, outcomes, draws, samples, seed),
            without_a_rate(network, outcomes),
        )
        self.rows_each = len(outcomes) * len(years)

    def refuse_too_many(self, people: int) -> None:
        advice = "Ask for fewer years or conditions, or take them a few at a time from `predict_in_parts`."
        limits.refuse_above(_MOST_ROWS, people * self.rows_each, "rows to hold at once", advice)

    def for_tables(self, tables: Iterable[pd.DataFrame], reader: TableReader) -> Iterator[Piece]:
        """`tables` are the parts of one, in order."""
        if not reader.lists_conditions:
            log.warning("No column names a condition or is called `have`, so nobody is taken to have any.")

        def pieces() -> Iterator[Piece]:
            done = 0
            for table in tables:
                parts = [_Run(table.iloc[rows], slice(done + rows.start, None)) for rows in self._runs(len(table))]
                yield from map_shards(_of_table, parts, self, reader, label="Predicting")
                done += len(table)

        return self._noted(pieces())

    def for_cohort(self, cohort: Cohort, on: str | date | None) -> Iterator[Piece]:
        reader, found = CohortReader(self._network, cohort, on), False
        sizes = zip(cohort.shards, map_shards(len, cohort.shards), strict=True)
        parts: list[Part[Any]] = [_Run(shard, rows) for shard, size in sizes for rows in self._runs(size)]
        for piece in self._noted(map_shards(_of_shard, parts, self, reader, label="Predicting")):
            found = True
            yield piece
        if not found:
            when = f"on {reader.on}. Give another date, or none" if reader.on else "at the end of their records"
            raise InputError(f"Nobody in the cohort is alive and under observation {when}.")

    def table(self, stream: Iterable[Piece], most: int) -> pd.DataFrame:
        """A row for each outcome and year, of at `most` so many people.

        Each piece's risks are moved to their place as it comes, so that they are held only once.
        """
        names = [(*self._network.conditions, DEATH)[outcome] for outcome in self._outcomes]
        outcomes, times = np.arange(len(names), dtype=np.int16), len(self._years)
        risks: Columns = {}
        pieces, done = [], 0
        for piece in stream:
            risks = risks or {name: np.empty((most, len(names), times), np.float32) for name in piece.columns}
            for name, values in risks.items():
                values[done : done + len(piece.person)] = piece.columns[name].swapaxes(1, 2)
            pieces.append(piece._replace(columns={}))
            done += len(piece.person)
        codes, identifiers = pd.factorize(pd.concat([piece.person for piece in pieces]))
        # In double precision this column would be nearly a third of the table.
        years = narrow if np.array_equal(narrow := self._years.astype(np.float32), self._years) else self._years
        makers: dict[str, Callable[[], Any]] = {
            "person": lambda: _categories(codes.astype(np.int32).repeat(self.rows_each), identifiers),
            "age": lambda: np.concatenate([piece.age for piece in pieces], dtype=np.float32).repeat(self.rows_each),
            "condition": lambda: _categories(np.tile(outcomes.repeat(times), done), names),
            "years": lambda: np.tile(np.tile(years, len(names)), done),
            "extrapolated": lambda: (
                np.concatenate([piece.extrapolated for piece in pieces]).repeat(len(names), 0).ravel()
            ),
        }

        def column(name: str) -> Any:
            return makers[name]() if name in makers else risks[name][:done].ravel()

        given = [name for name in _ORDER if name in risks]
        wanted = ["person", *["age"] * bool(len(pieces[0].age)), "condition", "years", *given, "extrapolated"]
        table = dict(zip(wanted, map_tasks(column, wanted, tiny=len(pieces) == 1), strict=True))
        if self._silent:
            kept = np.concatenate([piece.has_rows for piece in pieces]).ravel().repeat(times)
            for name in wanted:
                table[name] = table[name][kept]
        return pd.DataFrame(table, copy=False)

    def piece(self, person: pd.Series, people: People, notes: Counter, with_age: bool) -> Piece:
        """Those whose age the data do not support keep their rows, with no risks."""
        network, count = self._network, len(people)
        columns = self._batch.estimates(people) if count else {}
        unsupported, beyond = np.zeros(count, bool), beyond_the_data(network, people.profiles, self._years)
        if "age" in network.design.variables:
            low, high = supported_ranges(network)["age"]
            unsupported = ~((low <= people.profiles["age"]) & (people.profiles["age"] <= high))
        for values in columns.values():
            values[unsupported] = np.nan
        extrapolated = unsupported[:, None].repeat(len(self._years), axis=1)
        for name, levels in network.design.variables.items():
            given = pd.factorize(people.profiles[name])[1] if levels else ()
            notes.update(("level", f"{name}={level}") for level in given if level not in (levels or ()))
        for name, outside in beyond.items():
            extrapolated |= outside
            notes["beyond", name] += 1
        notes.update(("unsupported", str(first)) for first in person[unsupported].head(1))
        notes["left out", "unsupported"] += unsupported.sum()
        has_rows = None
        if self._silent:
            has_rows = np.pad(people.states, [(0, 0), (0, 1)])[:, self._outcomes] | ~np.isin(
                self._outcomes, self._silent
            )
        age = people.profiles["age"] if with_age else np.zeros(0)
        return Piece(person, age, columns, extrapolated, has_rows, notes)

    def _runs(self, people: int) -> list[slice]:
        cells = min(_MOST_CELLS, current().memory // (_BYTES_A_CELL * current().threads))
        most = max(cells // max(self.rows_each, len(self._network.conditions), 64), 1)
        ends = np.linspace(0, people, -(-people // most) + 1).astype(int).tolist()
        return list(map(slice, ends, ends[1:]))

    def _noted(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        notes: Counter = Counter()
        with one_blas_thread():
            for piece in pieces:
                notes.update(piece.notes)
                if len(piece.person):
                    yield piece
        named = {kind: [name for each, name in +notes if each == kind] for kind in ("beyond", "level", "unsupported")}
        for reason in ("dead", "not under observation"):
            if count := notes["left out", reason]:
                log.warning(f"Left out as {reason}: {count:,} of the people.")
        if count := notes["left out", "unsupported"]:
            low, high = supported_ranges(self._network)["age"]
            log.warning(
                f"No risks are given for {count:,} of the people, first for person {named['unsupported'][0]}: "
                f"their age is missing or outside the model's {low:g} to {high:g}."
            )
        if named["level"]:
            log.warning(f"The model lacks these levels, and takes them as the average: {first_few(named['level'])}.")
        warn_of_extrapolation(self._network, named["beyond"])


def _of_table(run: tuple[pd.DataFrame, slice], predictions: Predictions, reader: TableReader) -> Piece:
    return predictions.piece(*reader.read(run[0], run[1].start), Counter(), with_age=False)


def _of_shard(run: tuple[Any, slice], predictions: Predictions, reader: CohortReader) -> Piece:
    notes: Counter = Counter()
    return predictions.piece(*reader.read(*run, notes), notes, reader.has_ages)


def _categories(codes: np.ndarray, names: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, names, validate=False)
