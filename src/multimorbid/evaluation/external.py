"""Judge a model that was fitted on another cohort, as it is."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.evaluation.forecasts import network_risks
from multimorbid.evaluation.landmarks import find_landmarks
from multimorbid.evaluation.results import Evaluation, gather
from multimorbid.evaluation.scores import Judge
from multimorbid.inference import Queries
from multimorbid.network import Network, from_json
from multimorbid.network.design import CLOCKS
from multimorbid.network.factors import as_level
from multimorbid.outputs import first_few, read_model


def judge_saved(
    saved: Queries | str | Path, cohort: Cohort, ages: np.ndarray | None, years: np.ndarray, seed: int
) -> Evaluation:
    network = saved.network_ if isinstance(saved, Queries) else read_model(Path(saved), "progression.json", from_json)
    recorded = set(cohort.conditions["condition"])
    shared = [name for name in network.conditions if name in recorded]
    if not shared:
        raise InputError(
            f"The model has conditions such as {network.conditions[0]}, and the cohort has none of them. "
            "Make both cohorts with the same --conditions."
        )
    clocks = ["age", "entry_age"] * cohort.has_ages + ["year"] * cohort.has_calendar
    if absent := [name for name in network.design.variables if name not in [*cohort.variables, *clocks]]:
        raise InputError(f"The model needs {', '.join(absent)}, which this cohort lacks.")

    landmarks, evaluation = find_landmarks(cohort, ages, shared, years), gather({})
    if len(landmarks):
        judge = Judge(landmarks, cohort.small_count)
        evaluation = gather({"fctbn": judge.judge(network_risks(network, landmarks, seed))})
        evaluation.notes = [*judge.notes, *_beyond_the_model(network, landmarks.profiles(), years[-1])]
    status = dict.fromkeys(network.conditions, "not in the cohort (taken as absent)") | dict.fromkeys(shared, "matched")
    for name in cohort.conditions["condition"][cohort.people_with > cohort.small_count]:
        status.setdefault(name, "not in the model (ignored)")
    evaluation.matches = pd.DataFrame({"condition": list(status), "status": list(status.values())})
    for kind, names in evaluation.matches.query("status != 'matched'").groupby("status")["condition"]:
        evaluation.notes.append(f"Conditions {kind}: {first_few(names.tolist())}.")
    return evaluation


def _beyond_the_model(network: Network, people: pd.DataFrame, years: float) -> Iterator[str]:
    for name, levels in network.design.variables.items():
        values = people[name].dropna()
        if levels and not set(map(as_level, values.unique())) <= set(levels):
            yield f"Levels of {name} that the model lacks were taken as the average."
        elif name in network.design.ranges:
            low, high = network.design.ranges[name]
            if not pd.to_numeric(values, errors="coerce").between(low, high - years * (name in CLOCKS)).all():
                yield f"The model rests on {name} from {low:g} to {high:g}. Beyond that, rates are held level."
