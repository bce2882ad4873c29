"""Every command and main Python call with default settings, on the realistic simulator, beside the first release.

    python -m benchmarks.commands CHECKOUT [PEOPLE]... [--only run,progression,python]

CHECKOUT is a checkout of commit f19985e.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb

from benchmarks.cohorts import REALISTIC, WORK, extract
from benchmarks.harness import environment_of, show, timed_command

SIZES = 1_000, 100_000, 2_200_000
MOST_TO_PREDICT = 100_000
CONDITION = "E10-E14"
NEW = "simulate", "describe", "follow", "project", "predict --cohort"
"""What the release cannot do."""
STUDY, PEOPLE = WORK / "study", WORK / "to-predict.csv"


def write_people(folder):
    """Some of those with a condition, at an age from 45 to 79, and what they had by then."""
    onsets = duckdb.read_parquet(str(STUDY / "private/onsets/*.parquet"))
    known = onsets.project("person::BIGINT AS person, condition, age AS onset")
    known = known.join(duckdb.read_csv(str(folder / "people.csv")), "person").filter(f"person <= {MOST_TO_PREDICT}")
    have = "string_agg(condition, ';' ORDER BY condition) FILTER (onset < 45 + person % 35)"
    known.aggregate(f"person, sex, 45 + person % 35 AS age, {have} AS have", "person, sex").write_csv(str(PEOPLE))


def command_line(people, checkout, only):
    folder = extract(people, **REALISTIC)
    commands = {
        "simulate": ["--people", people, *(f"--{name}={value}" for name, value in REALISTIC.items()), "--out", STUDY],
        "check": [folder],
        "run": [folder, "--out", STUDY],
        "cohort": [folder, "--out", STUDY],
        "clusters": [STUDY],
        "describe": [STUDY],
        "progression": [STUDY],
        "follow": [STUDY, "--after", CONDITION],
        "project": [STUDY],
        "predict": [STUDY, "--profile", "age=55,sex=F"],
        "predict --people": [PEOPLE, STUDY, "--only", CONDITION],
        "predict --cohort": [STUDY, STUDY, "--only", CONDITION],
        "evaluate": [STUDY],
        "report": [STUDY],
    }
    for name, arguments in commands.items():
        if (checkout and name in NEW) or (only and name not in only):
            continue
        if "--out" in arguments:
            shutil.rmtree(STUDY, ignore_errors=True)
        if PEOPLE in arguments:
            write_people(folder)
        yield f"multimorbid {name}", timed_command(*name.split(), *arguments, checkout=checkout)


def python(people, checkout):
    script, folder = Path(__file__).with_name("commands_python.py"), extract(people, **REALISTIC)
    command = [sys.executable, script, extract(SIZES[0], **REALISTIC), folder, PEOPLE, CONDITION]
    printed = subprocess.check_output(command, env=environment_of(checkout), stderr=subprocess.DEVNULL)
    return {name: (seconds, None) for name, seconds in json.loads(printed).items()}


def timings(people, checkout, only):
    found = dict(command_line(people, checkout, only))
    return found | (python(people, checkout) if not only or "python" in only else {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout")
    parser.add_argument("people", type=int, nargs="*", default=SIZES)
    parser.add_argument("--only", type=lambda text: text.split(","), help="commands, or python for the calls")
    chosen = parser.parse_args()
    for checkout in (chosen.checkout, None):  # Compilation is not what is measured.
        list(command_line(SIZES[0], checkout, chosen.only))
    for people in chosen.people:
        then, now = (timings(people, checkout, chosen.only) for checkout in (chosen.checkout, None))
        columns = "seconds", "GiB", "release seconds", "release GiB"
        rows = [{"what": name} | dict(zip(columns, now[name] + then.get(name, ()), strict=False)) for name in now]
        show(f"{people:,} people", rows)
