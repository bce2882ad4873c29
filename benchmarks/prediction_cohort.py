"""Everyone's risks of 142 conditions: speed beside the first release, and accuracy against many trajectories.

    python -m benchmarks.prediction_cohort --people 1000000 --released PATH

PATH is a checkout of commit f19985e. Each version fits its own model to one simulated cohort, and then predicts for the
same people: that cohort's survivors at the end of their records, repeated with other ages to make up the number.
The release refuses more than 50 million rows, so it would need the people in equal parts. One part is timed, and
multiplied by their number. The fitted models are kept for the next run: delete their folders to fit them again.
"""

import argparse
import json
import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import multimorbid as mm
from benchmarks.cohorts import WORK
from benchmarks.harness import environment_of, show, timed_command
from multimorbid.compute import map_tasks
from multimorbid.inference import People, people_at
from multimorbid.inference.course import Marginals, course_of
from multimorbid.inference.inputs.table import TableReader
from multimorbid.inference.sampling.hazards import sampled_marginals
from multimorbid.inference.sampling.sampler import stratified_thresholds
from multimorbid.inference.wiring import wiring_of

MOST_FOR_THE_RELEASE = 300_000
TRAJECTORIES = 100_000
FIT = """
import sys, multimorbid as mm
mm.Study.create(sys.argv[1], sys.argv[2], stability_draws=0, skip="clusters,evaluate,report")
"""
PREDICT = """
import json, sys, time, pandas as pd, multimorbid as mm
model, years, people = mm.Study(sys.argv[1]).progression, json.loads(sys.argv[2]), pd.read_csv(sys.argv[3])
model.predict(people.head(5_000), years)
began = time.perf_counter()
model.predict(people, years)
print(time.perf_counter() - began)
"""


def python(tree, script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, env=environment_of(tree), text=True, stderr=subprocess.DEVNULL)


def fitted(tree, name, size):
    source, study = WORK / f"realistic-{size}", WORK / f"realistic-{size}-{name}"
    if not source.exists():
        made = mm.simulation.simulate_realistic(size, conditions=142, seed=3, visit_rows=False)
        source.mkdir(parents=True)
        made.events.to_csv(source / "events.csv", index=False)
        made.people.to_csv(source / "people.csv", index=False)
    if not (study / "results" / "progression.json").exists():
        python(tree, FIT, source, study)
    return study


def people_of(study, count, seed=0):
    """A table with the time since each diagnosis. Ages are moved by up to a year, so that no two rows are alike."""
    cohort, network, groups = study.cohort, study.progression.network_, []
    for shard in (part.load() for part in cohort.shards):
        rows = np.flatnonzero(~shard.died & (np.diff(shard.periods.offsets) > 0))
        ages = shard.periods.end[shard.periods.offsets[rows + 1] - 1]
        groups.append(people_at(shard, rows, ages, cohort, network.conditions))
    people, rng = People.joined(groups), np.random.default_rng(seed)
    row, place = np.nonzero(people.states)
    names = [network.conditions[each] for each in place]
    items = [
        f"{name}@{since:.2f}".removesuffix("@inf")
        for name, since in zip(names, people.years_since[row, place], strict=True)
    ]
    table = pd.DataFrame({name: people.profiles[name] for name in network.design.variables})
    table["have"] = pd.Series(items).groupby(row).agg(";".join)
    table = table[table["age"].between(*network.design.ranges["age"] + np.array([1, 0]))]
    table = table.iloc[rng.integers(len(table), size=count)].reset_index(drop=True)
    return table.assign(person=table.index, age=(table["age"] - rng.random(count)).round(4))


def speed(trees, studies, people, years):
    parts = -(-len(people) * len(years) // MOST_FOR_THE_RELEASE)
    part = people.head(len(people) // parts)
    tables = {"now": people, "released": part.assign(have=part["have"].str.replace(r"@[\d.]+", "", regex=True))}
    rows = []
    for name, tree in trees.items():
        path, scale = WORK / f"people-{name}.csv", len(people) / len(tables[name])
        tables[name].to_csv(path, index=False)
        seconds = float(python(tree, PREDICT, studies[name], json.dumps(years), path))
        timed = {"version": name, "people_timed": len(tables[name])}
        rows.append({"call": "Python", **timed, "seconds": seconds * scale})
        options = "--people", path, "--years", ",".join(map(str, years))
        seconds, memory = timed_command("predict", studies[name], *options, checkout=tree)
        rows.append({"call": "command", **timed, "seconds": seconds * scale, "GiB": memory})
        (studies[name] / "private" / "predictions.parquet").unlink(missing_ok=True)
    table = pd.DataFrame(rows)
    table["times_as_fast"] = table.groupby("call")["seconds"].transform("last") / table["seconds"]
    show(f"Risks at {years} years for {len(people):,} people (the command gives intervals too)", table)


def accuracy(model, people):
    """Against trajectories whose rates change every quarter. Conditions that someone has already do not count."""
    network, years, rows = model.network_, np.array([1.0, 5, 10]), []
    starts, wiring = TableReader(network, people).read(people)[1], wiring_of(network)

    def sampled(half):
        course = course_of(network, half.profiles, len(half), years, 0.25)
        rounds = (stratified_thresholds(20, 500, len(wiring.columns), seed) for seed in range(TRAJECTORIES // 10_000))
        return sampled_marginals(network, wiring, course, half, rounds, np.tile(np.arange(20), (len(half), 1)))

    halves = [starts[rows] for rows in np.array_split(np.arange(len(starts)), 2)]
    true = Marginals(*map(np.concatenate, zip(*map_tasks(sampled, halves), strict=True)))
    for mark, horizon in enumerate(years):
        found = model.predict(people, horizon)
        cell = found["person"].cat.codes, mark, pd.Index([*network.conditions, "death"]).get_indexer(found["condition"])
        new, row = true.ever[cell] < 1, {"years": horizon}
        for name in ("ever", "present"):
            expected = getattr(true, name)[cell]
            gaps = ((found[name] - expected).abs() / np.maximum(expected, 0.0005 / 0.03))[new]
            row |= {f"{name}_within": (gaps <= 0.03).mean(), f"{name}_99th_centile": gaps.quantile(0.99)}
        death = found["condition"] == "death"
        rows.append(row | {"death_worst": (found["ever"] / true.ever[cell] - 1)[death].abs().max()})
    show(f"Share of the risks of {len(people)} people within 3% or 0.0005 of {TRAJECTORIES:,} trajectories", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1_000_000, help="How many are timed.")
    parser.add_argument("--checked", type=int, default=50, help="How many are compared with trajectories.")
    parser.add_argument("--fitted", type=int, default=30_000, help="How many the models are fitted to.")
    parser.add_argument("--years", type=float, nargs="+", default=[5])
    parser.add_argument("--released", type=Path)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    trees = {"now": Path(__file__).parents[1]} | ({"released": arguments.released} if arguments.released else {})
    studies = {name: fitted(tree, name, arguments.fitted) for name, tree in trees.items()}
    study = mm.Study(studies["now"])
    show(
        "Models",
        [{"version": name, "network": repr(mm.Study(path).progression.network_)} for name, path in studies.items()],
    )
    if arguments.people:
        speed(trees, studies, people_of(study, arguments.people), arguments.years)
    if arguments.checked:
        accuracy(study.progression, people_of(study, arguments.checked, seed=1))
