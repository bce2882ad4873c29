"""Write a simulated cohort in the plain table format, with its planted truth in a folder beside the tables."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from multimorbid import progress
from multimorbid.errors import InputError
from multimorbid.settings.base import option
from multimorbid.settings.simulation import SimulationSettings
from multimorbid.simulation import draw_realistic, realistic_world, simulate_clusters
from multimorbid.simulation.network import planted_network, simulate_events, true_edges
from multimorbid.simulation.veterans import simulate_veterans, veterans_network

_PEOPLE_AT_A_TIME = 260_000  # The second paper's cohort fits in one part, which keeps its margins exact.
_SHAPES = {
    "clusters": ("conditions", "rank", "onsets", "skew"),
    "network": ("conditions",),
    "realistic": ("conditions", "frailty", "habits", "fading", "visits", "calendar", "hub"),
}


class _Part(NamedTuple):
    events: pd.DataFrame
    people: pd.DataFrame
    truth: dict[str, pd.DataFrame]


def simulate(out: Path, settings: SimulationSettings) -> None:
    shape = {
        name: value for names in _SHAPES.values() for name in names if (value := getattr(settings, name)) is not None
    }
    if unused := set(shape) - set(_SHAPES.get(settings.kind, ())):
        raise InputError(f"{option(min(unused))} does not apply to --kind {settings.kind}.")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, so nothing was written. Give --out a new folder.")
    writer = pyarrow.csv.CSVWriter if settings.file_type == "csv" else pyarrow.parquet.ParquetWriter
    with ExitStack() as stack, progress.bar("Simulating", settings.people) as advance:
        files: dict[str, Any] = {}
        for part in _parts(settings, shape):
            if not files:
                (out / "truth").mkdir(parents=True)
                for name, truth in part.truth.items():
                    truth.to_csv(out / "truth" / f"{name}.csv", index=False)
            for name, table in (("events", _plain(part.events)), ("people", _plain(part.people))):
                if name not in files:
                    files[name] = stack.enter_context(writer(out / f"{name}.{settings.file_type}", table.schema))
                files[name].write_table(table)
            advance(len(part.people))
    progress.log.info("Wrote %s simulated people to %s", f"{settings.people:,}", out)


def _parts(settings: SimulationSettings, shape: dict[str, Any]) -> Iterator[_Part]:
    for first in range(0, settings.people, _PEOPLE_AT_A_TIME):
        size, seed = min(_PEOPLE_AT_A_TIME, settings.people - first), settings.seed
        if settings.kind in ("clusters", "demo"):
            made = simulate_clusters(size, seed=seed, first_person=first, demo=settings.kind == "demo", **shape)
            weights = made.weights.stack().rename("weight").reset_index()
            yield _Part(made.events, made.people, {"clusters": weights[weights["weight"] > 0], "links": made.links})
            continue
        if settings.kind == "realistic":
            world = realistic_world(seed=seed, **shape)
            drawn = draw_realistic(world, size, seed=seed, first_person=first)
            loadings = world.loadings.rename_axis("liability").melt(
                var_name="condition", value_name="loading", ignore_index=False
            )
            yield _Part(drawn.events, drawn.people, {"edges": world.edges, "liabilities": loadings.reset_index()})
            continue
        if settings.kind == "network":
            network = planted_network(seed=seed, **shape)
            tables = simulate_events(network, size, seed=seed + first)
        else:
            network, tables = veterans_network(), simulate_veterans(size, seed=seed + first)
        events, people = (table.assign(person=table["person"] + first) for table in tables)
        yield _Part(events, people, {"edges": true_edges(network)})


def _plain(frame: pd.DataFrame) -> pa.Table:
    """Dates without a time of day, and text without a dictionary that would differ from part to part."""
    table = pa.Table.from_pandas(frame, preserve_index=False)

    def plain(kind: pa.DataType) -> pa.DataType:
        return pa.date32() if pa.types.is_timestamp(kind) else pa.string() if pa.types.is_dictionary(kind) else kind

    return table.cast(pa.schema([field.with_type(plain(field.type)) for field in table.schema]))
