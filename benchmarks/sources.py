"""Rows a second for each source, beside the time that its library takes just to read the needed columns.

python -m benchmarks.sources [--rows N] [--files FOLDER] [NAME...]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import duckdb
import fastexcel
import pyreadstat

import multimorbid as mm
from benchmarks.harness import show
from benchmarks.sources_data import SOURCES, Writer

READERS = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".xpt": pyreadstat.read_xport,
    ".xlsx": lambda path: fastexcel.read_excel(path).load_sheet(0).to_arrow(),
}


def drain(relation):
    return sum(len(batch) for batch in relation.to_arrow_reader(1_000_000))


def library(needed):
    connection = duckdb.connect(config={"preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false")
    for part in needed:
        if part.startswith("SELECT"):
            drain(connection.sql(part))
        else:
            READERS[Path(part).suffix](part)


def ours(folder):
    records = mm.read(folder, **{"censor_date": "2022-01-01"} if folder.name.startswith("ukb") else {})
    drain(records.people)
    drain(records.periods)
    return drain(records.events)


def clocked(function, *arguments):
    began = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, time.perf_counter() - began[0], time.process_time() - began[1]


def written(name, folder, rows):
    """The needed columns of each file. Files in a folder that is kept are written once."""
    listing = folder / ".needed.json"
    if not listing.exists():
        folder.mkdir(parents=True, exist_ok=True)
        listing.write_text(json.dumps(list(map(str, SOURCES[name][0](Writer(folder, rows))))))
    return json.loads(listing.read_text())


def measure(name, files, rows):
    rows = int(rows * SOURCES[name][1])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(files or scratch) / f"{name} {rows}"
        needed = written(name, folder, rows)
        _, floor, floor_cpu = clocked(library, needed)
        events, seconds, cpu = clocked(ours, folder)
    times = {"library s": floor, "ours s": seconds, "ratio": seconds / floor, "CPU ratio": cpu / floor_cpu}
    return {"source": name, "rows": rows, "events out": events, **times, "M rows/s": rows / seconds / 1e6}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--files", help="Folder in which to keep the files for another run.")
    given = parser.parse_args()
    measure("table (CSV)", None, 1000)  # Imports are charged to no source.
    chosen = [name for name in SOURCES if not given.names or any(word in name for word in given.names)]
    show("Reading", [measure(name, given.files, given.rows) for name in chosen])
