"""The Python side of `benchmarks.commands`. It is a script, so that it can run on an earlier version."""

import json
import sys
import time

import pandas as pd

import multimorbid as mm

small, folder, to_predict, condition = sys.argv[1:]


def seconds_of_calls(source):
    began = time.perf_counter()
    cohort = mm.Cohort.from_records(mm.read(source))
    seconds = {"read, Cohort.from_records": time.perf_counter() - began}
    clusters, network = mm.TemporalNMF(), mm.FunctionalCTBN()
    calls = {
        "TemporalNMF.fit": lambda: clusters.fit(cohort),
        "TemporalNMF.transform": lambda: clusters.transform(cohort),
        "TemporalNMF.links": lambda: clusters.links(cohort),
        "FunctionalCTBN.fit": lambda: network.fit(cohort),
        "FunctionalCTBN.risk": lambda: network.risk(profile={"age": 55, "sex": "F"}, years=[1, 2, 5]),
        "FunctionalCTBN.predict": lambda: network.predict(people, only=condition, ignore=rare),
        "evaluate": lambda: mm.evaluate(cohort),
    }
    if hasattr(mm, "describe"):
        calls |= {
            "describe": lambda: mm.describe(cohort),
            "follow": lambda: mm.follow(cohort, condition),
            "project": lambda: mm.project(cohort, network),
        }
    rare = cohort.conditions["condition"][cohort.people_with <= cohort.small_count]
    people = pd.read_csv(to_predict) if source == folder else pd.DataFrame({"age": [60], "sex": "F", "have": ""})
    for name, call in calls.items():
        began = time.perf_counter()
        call()
        seconds[name] = time.perf_counter() - began
    return seconds


seconds_of_calls(small)  # Imports and loading kernels are not what is measured.
print(json.dumps(seconds_of_calls(folder)))
