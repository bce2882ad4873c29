"""The cohort that both models read."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from multimorbid.cohort.shard import Shard, ShardFile
from multimorbid.compute import Part, derive, map_shards, sum_over_shards
from multimorbid.errors import InputError
from multimorbid.progress import log

if TYPE_CHECKING:
    from multimorbid.records import Records

_DESCRIPTION = "cohort.json"
_FRAMES = ("conditions", "flow", "warnings", "measurement_flow")
_UNSAVED = ("shards", "times_split")


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """People, their observed time and their conditions, in shards of whole people.

    The shards, and the order of people in them, depend on the identifiers alone: not on row order, threads or memory.
    """

    shards: list[Part[Shard]]
    conditions: pd.DataFrame
    """condition, label, kind ("condition", "medicine"…) and sex ("F" or "M" if only they can have it, else "")."""
    covariates: dict[str, list[str] | None]
    """Each covariate's levels, or `None` for a number."""
    flow: pd.DataFrame
    """step, people, events, deaths: what was read, what each rule left out, and what was kept."""
    small_count: int
    """Nothing that rests on 1 to this many people may enter a model or a result."""
    is_panel: bool = False
    has_ages: bool = True
    """False if "age" is only time since an arbitrary origin."""
    has_calendar: bool = False
    """Whether everyone's date of birth is known."""
    has_contacts: bool = False
    """False if the source holds little but first occurrences, so that its contacts say nothing of use of care."""
    has_ends: bool = True
    """False if, for want of a better end and unasked, many people are observed only until their last diagnosis."""
    notes: list[str] = field(default_factory=list)
    warnings: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["warning", "count", "advice"]))
    """What was lost or had to be assumed, and for how many people or rows."""
    measurements: dict[str, list[str] | None] = field(default_factory=dict)
    """The same as `covariates` for what changes over time. A covariate that changes is in both."""
    measurement_flow: pd.DataFrame = field(default_factory=pd.DataFrame)
    """measurement, unit, outcome, rows, people: what became of each row of measurements."""
    times_split: int = 0
    """How many random splits led to these people. Each takes a draw of its own."""

    @classmethod
    def from_records(
        cls, records: "Records", *, preset: str | None = None, folder: str | Path | None = None, **settings: Any
    ) -> Self:
        """Apply the cohort rules. The shards are written to `folder` if one is given, and else held in memory."""
        from multimorbid.cohort.build import build_cohort
        from multimorbid.settings.cohort import CohortSettings

        path = Path(folder) if folder else None
        built = build_cohort(records, CohortSettings.from_preset(preset, **settings), path)
        if built.stops:
            raise InputError(built.stops[0])
        cohort = cls(**built.fields)
        for what, count, advice in cohort.warnings.itertuples(index=False):
            log.warning("%s", f"{what}: {count:,}. {advice}".strip())
        if path:
            cohort.describe_in(path)
        return cohort

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        folder = Path(folder).resolve()
        description = json.loads((folder / _DESCRIPTION).read_text(encoding="utf-8"))
        frames = {name: pd.DataFrame(description[name]) for name in _FRAMES if name in description}
        return cls([ShardFile(path) for path in sorted(folder.glob("*.arrow"))], **description | frames)

    def describe_in(self, folder: Path) -> None:
        """Write all but the shards, so that `open` finds the cohort beside them."""
        description = {name: getattr(self, name) for name in self.__dataclass_fields__ if name not in _UNSAVED}
        description |= {name: description[name].to_dict("list") for name in _FRAMES}
        (folder / _DESCRIPTION).write_text(json.dumps(description), encoding="utf-8")

    @property
    def variables(self) -> dict[str, list[str] | None]:
        """The covariates and measurements, which a formula may use."""
        return self.covariates | self.measurements

    def __len__(self) -> int:
        return self._size

    @cached_property
    def _size(self) -> int:
        return sum_over_shards(len, self.shards)

    @cached_property
    def people_with(self) -> np.ndarray:
        """For each condition, the people who ever have it, prevalent or not."""
        return self._tally.sum(axis=0)

    @property
    def common(self) -> np.ndarray:
        """For each condition, whether enough people have it for it to be modelled and named."""
        return self.people_with > self.small_count

    @cached_property
    def digest(self) -> str:
        """A hash of the first people and their onsets, to tell whether a model was fitted on them. Never saved."""
        shard = next((shard for part in self.shards if len(shard := part.load())), None)
        arrays = () if shard is None else (shard.key, shard.periods.end, shard.episodes.onset)
        return hashlib.sha256(b"".join(values.tobytes() for values in arrays)).hexdigest()

    @cached_property
    def onsets_of(self) -> np.ndarray:
        """For each condition, the people whose first record of it is an onset."""
        return self._tally[0]

    @cached_property
    def _tally(self) -> np.ndarray:
        return sum_over_shards(_count_first_episodes, self.shards, len(self.conditions))

    def require_follow_up(self) -> None:
        """Call this before counting time at risk."""
        if not self.has_ends:
            raise InputError(
                "Rates need to know how long people were observed, and many have no end. Stopping each at their last "
                "diagnosis would raise every rate and link unrelated conditions. Make the cohort again with everyone's "
                "end (end_age) in the table of people or, to accept that, with --until-last-record."
            )

    def map(self, function: Callable[..., Shard], *arguments: Any, **changes: Any) -> Self:
        """The cohort whose shards are `function(shard, *arguments)`, made on demand, with `changes` to its fields."""
        return replace(self, shards=derive(function, self.shards, *arguments, keep=True), **changes)

    def where(self, column: str, level: str | float | Callable[[Any], bool]) -> Self:
        """The people with one value of a covariate, or with any value that a function accepts. A blank is no value."""
        if column not in self.covariates:
            raise InputError(f"The cohort has no column {column!r}. It has: {', '.join(self.covariates) or 'none'}.")
        levels = self.covariates[column]
        if not callable(level) and not (isinstance(level, Real) if levels is None else level in levels):
            wanted = "a number" if levels is None else f"one of {', '.join(map(repr, levels[:20]))}"
            raise InputError(f"Column {column!r} has no value {level!r}. Give {wanted}, or a function of the value.")
        return self.map(_with_level, column, level)

    def split(self, held_out: float, seed: int = 0) -> tuple[Self, Self]:
        """Training people, and a random share `held_out` of people."""
        if not 0 <= held_out <= 1:
            raise InputError(f"The share to hold out cannot be {held_out!r}. Give a number from 0 to 1.")
        purpose = "split" + " again" * self.times_split
        part = partial(self.map, _drawn, seed, purpose, times_split=self.times_split + 1)
        return part(held_out, 1.0), part(0.0, held_out)

    def onsets(self) -> pd.DataFrame:
        """person, condition, age, prevalent: a row for each person and condition."""
        from multimorbid.cohort.onsets import onset_table

        tables = map_shards(onset_table, self.shards, self.conditions["condition"].tolist())
        return pd.concat([table.to_pandas() for table in tables], ignore_index=True)

    def __repr__(self) -> str:
        kind = "panel" if self.is_panel else "cohort"
        return f"<{kind} of {len(self):,} people, {len(self.conditions):,} conditions, {self.onsets_of.sum():,} onsets>"

    def _repr_html_(self) -> str:
        return f"<p>A {repr(self)[1:-1]}</p>{self.flow.to_html(index=False)}"


def _count_first_episodes(shard: Shard, conditions: int) -> np.ndarray:
    episodes = shard.episodes
    cell = episodes.prevalent.astype(np.int32) * conditions + episodes.condition
    return np.bincount(cell[episodes.first == 1], minlength=2 * conditions).reshape(2, conditions)


def _with_level(shard: Shard, column: str, level: str | float | Callable[[Any], bool]) -> Shard:
    values = shard.covariates[column]
    wanted = list(filter(level, values.dropna().unique())) if callable(level) else [level]
    return shard.filter(values.isin(wanted).to_numpy())


def _drawn(shard: Shard, seed: int, purpose: str, low: float, high: float) -> Shard:
    draw = shard.uniform(seed, purpose)
    return shard.filter((low <= draw) & (draw < high))
