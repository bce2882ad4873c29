"""Every command and main Python call, with default settings, on cohorts that nothing was tuned to.

python -m benchmarks.commands [PEOPLE]...
"""

import shutil
import sys
from itertools import chain

import duckdb
import pandas as pd

import multimorbid as mm
from benchmarks.cohorts import WORK, extract
from benchmarks.harness import timed, timed_command

SIZES = 1_000, 100_000, 2_200_000
SHAPE = {"onsets": 18, "skew": 1.5, "rank": 20, "seed": 7}  # Many onsets a person, and very skewed prevalence.
PROFILE = {"age": 55, "sex": "F"}
OUTCOME = "I60-I69"
STUDY, PEOPLE = WORK / "study", WORK / "to-predict.csv"


def write_people(folder):
    """Everyone with a condition, at an age from 40 to 79, and what they had by then."""
    onsets, people = (
        duckdb.read_parquet(str(STUDY / "private/onsets/*.parquet")),
        duckdb.read_csv(str(folder / "people.csv")),
    )
    known = onsets.project("person::BIGINT AS person, condition, age AS onset").join(people, "person")
    have = "string_agg(condition, ';' ORDER BY condition) FILTER (onset < 40 + person % 40)"
    known.aggregate(f"person, sex, 40 + person % 40 AS age, {have} AS have", "person, sex").write_csv(str(PEOPLE))


def command_line(folder, people):
    shape = chain.from_iterable((f"--{name}", value) for name, value in SHAPE.items())
    commands = {
        "simulate": ["--people", people, *shape, "--out", STUDY],
        "check": [folder],
        "run": [folder, "--out", STUDY],
        "cohort": [folder, "--out", STUDY],
        "clusters": [STUDY],
        "progression": [STUDY],
        "predict": [STUDY, "--profile", "age=55,sex=F"],
        "predict --people": [PEOPLE, STUDY, "--only", OUTCOME],
        "evaluate": [STUDY],
        "report": [STUDY],
    }
    for name, arguments in commands.items():
        if "--out" in arguments:
            shutil.rmtree(STUDY, ignore_errors=True)
        if PEOPLE in arguments:
            write_people(folder)
        yield f"multimorbid {name}", *timed_command(*name.split(), *arguments)


def python(folder, _):
    cohort, seconds = timed(lambda: mm.Cohort.from_records(mm.read(folder)))
    yield "read, Cohort.from_records", seconds, None
    clusters, network, people = mm.TemporalNMF(), mm.FunctionalCTBN(), pd.read_csv(PEOPLE)
    rare = cohort.conditions["condition"][cohort.people_with <= cohort.small_count]
    calls = {
        "TemporalNMF.fit": lambda: clusters.fit(cohort),
        "TemporalNMF.transform": lambda: clusters.transform(cohort),
        "TemporalNMF.links": lambda: clusters.links(cohort),
        "FunctionalCTBN.fit": lambda: network.fit(cohort),
        "FunctionalCTBN.risk": lambda: network.risk(profile=PROFILE, years=[1, 2, 5]),
        "FunctionalCTBN.predict": lambda: network.predict(people, only=OUTCOME, ignore=rare),
        "evaluate": lambda: mm.evaluate(cohort),
    }
    for name, call in calls.items():
        yield name, timed(call)[1], None


if __name__ == "__main__":
    for way in (command_line, python):  # Compilation and imports are not what is measured in the first size.
        list(way(extract(SIZES[0], **SHAPE), SIZES[0]))
    for people in map(int, sys.argv[1:] or SIZES):
        folder = extract(people, **SHAPE)
        print(f"\n{people:,} people")
        for what, seconds, peak in chain(command_line(folder, people), python(folder, people)):
            print(f"{what:30}{seconds:8.2f} s" + (f"{peak:6.2f} GiB" if peak else ""), flush=True)
