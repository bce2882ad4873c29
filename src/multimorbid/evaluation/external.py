"""Judge a model that was fitted on another cohort."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.evaluation.holding_out import first_people, split
from multimorbid.evaluation.judging import judge_models, shared_conditions
from multimorbid.evaluation.landmarks import find_landmarks
from multimorbid.evaluation.recalibration import COLUMNS, adjusted, recalibrate
from multimorbid.evaluation.results import Evaluation
from multimorbid.evaluation.schedule import Schedule, schedule_for
from multimorbid.evaluation.subgroups import groupings_for
from multimorbid.inference import Queries
from multimorbid.network import Network, from_json
from multimorbid.network.design import CLOCKS
from multimorbid.outputs import first_few, read_model
from multimorbid.progression import FunctionalCTBN
from multimorbid.settings.evaluation import EvaluationSettings

Saved = Queries | str | Path
FITTED_HERE = (
    "That model was fitted on this cohort, so judging it here would flatter it. Leave out --saved-model, and it is "
    "fitted again without the people that it is judged on."
)


def open_saved(saved: Saved, cohort: Cohort) -> Network:
    """Refuses a model that cannot be judged on this cohort."""
    network = saved.network_ if isinstance(saved, Queries) else read_model(Path(saved), "progression.json", from_json)
    if _digest_of_its_cohort(saved) == cohort.digest:
        raise InputError(FITTED_HERE)
    if not shared_conditions(network, cohort):
        raise InputError(
            f"The model has conditions such as {network.conditions[0]}, and the cohort has none of them. "
            "Make both cohorts with the same --conditions."
        )
    clocks = ["age", "entry_age"] * cohort.has_ages + ["year"] * cohort.has_calendar
    if absent := [name for name in network.design.variables if name not in [*cohort.variables, *clocks]]:
        raise InputError(f"The model needs {', '.join(absent)}, which this cohort lacks.")
    return network


def judge_saved(saved: Saved, cohort: Cohort, settings: EvaluationSettings) -> tuple[Evaluation, Schedule]:
    network, groupings = open_saved(saved, cohort), groupings_for(cohort, settings.by)
    shared, models = shared_conditions(network, cohort), {"fctbn": network}
    if settings.recalibrate:
        train, test = split(cohort, settings)
        changes = _recalibration(network, train, settings)
        models["recalibrated"] = adjusted(network, changes)
    else:
        test = first_people(cohort, settings.evaluation_people)
    schedule = schedule_for(test, settings)
    evaluation = judge_models(models, network, test, schedule, groupings, settings)
    if settings.recalibrate:
        evaluation.recalibration, evaluation.recalibrated = changes, FunctionalCTBN.holding(models["recalibrated"])
    if len(evaluation.scores):
        evaluation.notes += _beyond_the_ranges(network, test, schedule)

    status = dict.fromkeys(network.conditions, "not in the cohort (taken as absent)") | dict.fromkeys(shared, "matched")
    for name in cohort.conditions["condition"][cohort.common]:
        status.setdefault(name, "not in the model (ignored)")
    evaluation.matches = pd.DataFrame({"condition": list(status), "status": list(status.values())})
    for kind, names in evaluation.matches.query("status != 'matched'").groupby("status")["condition"]:
        evaluation.notes.append(f"Conditions {kind}: {first_few(names.tolist())}.")
    return evaluation, schedule


def _digest_of_its_cohort(saved: Saved) -> str | None:
    """A saved model says nothing of its people, but the study that holds it may still have them."""
    if isinstance(saved, Queries):
        return getattr(saved, "cohort_digest_", None)
    path = Path(saved).resolve()
    folder = (path if path.is_dir() else path.parent.parent) / "private" / "cohort"
    try:
        return Cohort.open(folder).digest if path.is_dir() or path.name == "progression.json" else None
    except OSError:
        return None


def _recalibration(network: Network, train: Cohort, settings: EvaluationSettings) -> pd.DataFrame:
    """At the longest horizon, which has the most cases."""
    schedule = schedule_for(train, settings)
    if len(schedule.years):
        landmarks = find_landmarks(train, schedule.at, shared_conditions(network, train), schedule.years[-1:], 0.5)
        if len(landmarks):
            return recalibrate(network, landmarks, settings.min_cases, settings.seed)
    return pd.DataFrame(columns=COLUMNS)


def _beyond_the_ranges(network: Network, test: Cohort, schedule: Schedule) -> Iterator[str]:
    people = find_landmarks(test, schedule.at, (), schedule.years[-1:]).profiles
    for name, (low, high) in network.design.ranges.items():
        if network.design.variables.get(name, ()) is None:
            values = pd.to_numeric(people[name].dropna(), errors="coerce")
            if not values.between(low, high - schedule.years[-1] * (name in CLOCKS)).all():
                yield f"The model rests on {name} from {low:g} to {high:g}. Beyond that, rates are held level."
