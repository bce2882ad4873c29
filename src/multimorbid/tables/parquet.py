"""Parquet files, with each time on the calendar of the zone that it was written in."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from multimorbid.tables.delimited import file_list
from multimorbid.tables.sql import literal, quoted

Zones = tuple[tuple[str, str], ...]
"""The columns that have a time zone, each with its own."""


def zones_of(path: Path) -> Zones:
    """Parquet holds instants in UTC. Only Arrow's metadata, which DuckDB does not read, has the zone."""
    try:
        schema = pq.read_schema(path)
    except (pa.ArrowException, OSError):  # DuckDB meets the same damage, and `reading` explains it.
        return ()
    return tuple((field.name, zone) for field in schema if (zone := getattr(field.type, "tz", None)))


def scan(paths: list[Path], zones: Zones) -> str:
    files = f"read_parquet({file_list(paths)}, union_by_name = true, hive_partitioning = false)"
    local = [f"{_local(quoted(name), zone)} AS {quoted(name)}" for name, zone in zones if zone != "UTC"]
    return f"(SELECT * REPLACE ({', '.join(local)}) FROM {files})" if local else files


def _local(instant: str, zone: str) -> str:
    if offset := re.fullmatch(r"([-+])(\d\d):?(\d\d)", zone):
        return f"timezone('UTC', {instant}) {offset[1]} INTERVAL {60 * int(offset[2]) + int(offset[3])} MINUTE"
    return f"timezone({literal(zone)}, {instant})"
