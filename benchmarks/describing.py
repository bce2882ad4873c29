"""Times and memory of describe, follow and project, against the floor of reading the events.

python -m benchmarks.describing [PEOPLE] [STUDY]

A STUDY that already has a cohort, clusters and a network is used as it is, which saves making them.
"""

import sys
from pathlib import Path

import multimorbid as mm
from benchmarks.cohorts import WORK, extract
from benchmarks.harness import show, timed_command
from benchmarks.scale import floor


def commands(study):
    onsets = mm.Study(study).table("conditions.csv").sort_values("onsets", ascending=False)["condition"].tolist()
    commonest, middling = onsets[0], onsets[len(onsets) // 2]
    return {
        "describe": ["describe"],
        "follow, the commonest condition": ["follow", "--after", commonest],
        "follow, a middling condition": ["follow", "--after", middling],
        "project": ["project"],
        "project --scale": ["project", "--scale", f"{commonest}=0.8"],
    }


def study_of(folder, study):
    if not study.exists():
        timed_command("run", folder, "--out", study, "--rank", 34, "--skip", "describe,evaluate,report")
    return study


if __name__ == "__main__":
    people = int(sys.argv[1]) if len(sys.argv) > 1 else 2_200_000
    folder = extract(people)
    study = study_of(folder, Path(sys.argv[2]) if len(sys.argv) > 2 else WORK / f"describing-{people}")
    small = study_of(extract(5_000), WORK / "describing-5000")
    for command, *options in commands(small).values():  # Compilation is not what is measured.
        timed_command(command, small, *options)
    least = floor(folder)
    rows = []
    for name, (command, *options) in commands(study).items():
        seconds, peak = timed_command(command, study, *options)
        rows.append({"command": name, "seconds": seconds, "floors": seconds / least, "GiB": peak})
    show(f"{people:,} people; the floor is {least:.1f} s", rows)
