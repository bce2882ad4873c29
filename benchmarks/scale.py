"""How time grows with people, conditions and threads.

python -m benchmarks.scale [tenfold] [categories] [threads]
"""

import shutil
import sys

import duckdb

import multimorbid as mm
from benchmarks.cohorts import REALISTIC, WORK, extract
from benchmarks.harness import show, timed, timed_command
from multimorbid.compute import one_blas_thread
from multimorbid.progression.problem import Problem
from multimorbid.progression.selection.candidates import candidates
from multimorbid.settings.progression import ProgressionSettings

NATIONAL = 2_200_000
STUDY = WORK / "study"


def floor(folder):
    """DuckDB reading the events and writing first occurrences."""

    def first_occurrences():
        duckdb.execute("SET enable_progress_bar = false")
        events = duckdb.read_csv(str(folder / "events.csv"))  # Identifiers as integers: DuckDB at its fastest.
        first = events.aggregate("person, code, min(date) AS date").order("person, date")
        first.write_parquet(str(WORK / "floor.parquet"))

    return timed(first_occurrences, repeats=3)[1]


def stages(title, folder, commands, options=()):
    shutil.rmtree(STUDY, ignore_errors=True)
    rows = []
    for command in [("cohort", folder, "--out", STUDY, *options), *((name, STUDY, *more) for name, *more in commands)]:
        seconds, peak = timed_command(*command)
        rows.append({"command": command[0], "seconds": seconds, "GiB": peak})
    study = mm.Study(STUDY)
    show(f"{title}: {study.cohort}, {study.cohort.flow['events'][0]:,} rows", rows)


def tenfold():
    for people in (NATIONAL, 10 * NATIONAL):
        stages("Growth with people", extract(people, **REALISTIC), [("clusters",), ("progression",)])


def categories():
    for conditions, grouping in ((142, "blocks"), (1_200, "categories")):
        folder = extract(500_000, conditions=conditions)
        commands = [("clusters", "--rank", 34), ("progression",)]
        stages("Growth with conditions", folder, commands, options=("--conditions", grouping))


def threads():
    cohort = mm.Cohort.from_records(mm.read(extract(NATIONAL, **REALISTIC)))
    clusters = mm.TemporalNMF(rank=34, by="none").fit(cohort)
    problem = Problem.of(cohort, ProgressionSettings())
    structure = candidates(problem, problem.crude(problem.edgeless)).structure
    likelihood, start, every = problem.exact.on(structure), problem.crude(structure), range(len(structure.transitions))
    jobs = {
        "Time courses and links": lambda: clusters.links(cohort),
        "Gradient of the network": lambda: likelihood.score(start, every),
        "Curvature of the network": lambda: likelihood.information(start, every),
    }
    rows = []
    for name, job in jobs.items():
        seconds = []
        for count in (1, 2):
            with mm.using(threads=count), one_blas_thread():
                seconds.append(timed(job, repeats=3)[1])
        rows.append({"pass": name, "1 thread": seconds[0], "2 threads": seconds[1], "ratio": seconds[0] / seconds[1]})
    show(f"Threads: {cohort}", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tenfold, categories, threads)}
    timed_command("run", extract(2_000), "--out", WORK / "warm-up")  # Compilation is not what is measured.
    shutil.rmtree(WORK / "warm-up")
    for name in sys.argv[1:] or parts:
        parts[name]()
