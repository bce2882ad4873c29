"""Put a question to a study's saved model."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from multimorbid.errors import InputError
from multimorbid.inference import Predictor
from multimorbid.inference.inputs.table import ANSWERS, LISTS
from multimorbid.inference.queries import DRAWS
from multimorbid.inference.tables import outcomes_of
from multimorbid.network import DEATH, Network, from_json
from multimorbid.outputs import first_few
from multimorbid.progress import log
from multimorbid.settings.base import option, split_names
from multimorbid.settings.prediction import PredictionSettings
from multimorbid.sources import read_profiles
from multimorbid.study import StudyFolder
from multimorbid.study.disclosure import SPREADSHEET_ROWS
from multimorbid.study.folder import COHORT

_DRAWS_FOR_A_FILE = 20


def saved_predictor(study: StudyFolder) -> Predictor:
    saved = study.saved("progression.json")
    if saved is None and study.has("progression"):
        raise InputError(f"{study.path} has no model to predict from: its cohort held too little to fit one.")
    if saved is None:
        raise InputError(
            f"{study.path} has no model to predict from. Run `multimorbid progression {study.path}` first."
        )
    return Predictor(from_json(saved))


def predict(study: StudyFolder, settings: PredictionSettings) -> pd.DataFrame:
    model = saved_predictor(study)
    if settings.people:
        return _for_file(study, model, settings.people, settings)
    names = [(*model.network_.conditions, DEATH)[outcome] for outcome in outcomes_of(model.network_, settings.only)]
    table = _for_profile(model, settings)
    return table[table["condition"].isin(names)].reset_index(drop=True)


def _for_profile(model: Predictor, settings: PredictionSettings) -> pd.DataFrame:
    _refuse_with("a single profile, only with --people", settings, "samples", "encoding")
    names = [*model.network_.conditions, *model.network_.labels]
    levels = [level for levels in model.network_.design.variables.values() for level in levels or ()]
    profile = {}
    for name, value in _pairs(split_names(settings.profile, levels), "profile"):
        if name in profile:
            raise InputError(f"--profile gives {name} twice. To compare values, use --compare.")
        profile[name] = value
    person = split_names(settings.have, names), profile
    options: dict[str, Any] = {"draws": DRAWS if settings.draws is None else settings.draws, "seed": settings.seed}
    if settings.query == "contributions":
        _refuse_with("--query contributions", settings, "unknown", "given", "compare")
        return model.contributions(*person, settings.years, **options)
    options |= {
        "unknown": split_names(settings.unknown, names),
        "given": _observations(split_names(settings.given, names)),
    }
    last = max(settings.years, default=0.0)
    if settings.query in ("next", "years-with"):
        _refuse_with(f"--query {settings.query}", settings, "compare")
        if settings.query == "next":
            return model.next_conditions(*person, last, **options)
        return model.expected_years(*person, settings.years, **options)
    if settings.query == "trajectory" or settings.compare:
        by: dict[str, list[str]] = {}
        for name, value in _pairs(split_names(settings.compare, levels), "compare"):
            by.setdefault(name, []).append(value)
        return model.trajectories(*person, math.ceil(last * 12), by, **options)
    return model.risk(*person, settings.years, **options)


def _for_file(study: StudyFolder, model: Predictor, path: str, settings: PredictionSettings) -> pd.DataFrame:
    _refuse_with("--people", settings, "have", "unknown", "profile", "given", "compare", "query")
    people = pd.concat(_people_in_file(study, model.network_, settings))
    draws = _DRAWS_FOR_A_FILE if settings.draws is None else settings.draws
    options: dict[str, Any] = {
        "only": settings.only,
        "draws": draws,
        "samples": settings.samples,
        "seed": settings.seed,
    }
    try:
        risks = model.predict(people, settings.years, ignore=_too_rare(study), **options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    as_text = len(risks) <= SPREADSHEET_ROWS
    written = study.write_private("predictions.csv" if as_text else "predictions.parquet", risks)
    written.with_suffix(".parquet" if as_text else ".csv").unlink(missing_ok=True)
    log.info("Wrote %s. Its rows are of people, so they are not for export.", written)
    return risks


def _too_rare(study: StudyFolder) -> list[str]:
    """The cohort's conditions that no model has. A saved model may not name them, so this needs private/."""
    if not study.file("cohort", COHORT).exists():
        return []
    rare = study.cohort.conditions[study.cohort.people_with <= study.cohort.small_count]
    if len(rare):
        log.info(
            "These are too rare for the model, so having them changes no risk: %s.", first_few(list(rare["condition"]))
        )
    return [*rare["condition"], *rare["label"]]


def _people_in_file(study: StudyFolder, network: Network, settings: PredictionSettings) -> Iterator[pd.DataFrame]:
    variables = ({"sex": ("F", "M")} if any(network.sex) else {}) | network.design.variables
    conditions, column = [*LISTS, *network.conditions, *network.labels], study.settings("cohort").get("column", ())
    return read_profiles(settings.people, variables, conditions, column=column, encoding=settings.encoding)


def _pairs(items: Sequence[str], name: str) -> list[tuple[str, str]]:
    """`age=30,50,sex=F` gives age twice and then sex."""
    pairs: list[tuple[str, str]] = []
    for item in items:
        left, equals, value = map(str.strip, item.partition("="))
        if not (left and value if equals else pairs and name == "compare"):
            raise InputError(f"{option(name)} takes NAME=VALUE, such as age=50, not {item!r}.")
        pairs.append((left, value) if equals else (pairs[-1][0], left))
    return pairs


def _observations(items: Sequence[str]) -> dict[float, dict[str, bool]]:
    observations: dict[float, dict[str, bool]] = {}
    for when, answer in _pairs(items, "given"):
        match = re.fullmatch(r"(.+?)\s*@\s*(\d*\.?\d+)", when)
        if not match or answer.lower() not in ANSWERS:
            raise InputError(f"--given takes CONDITION@YEARS=yes or no, such as death@5=no, not {when}={answer}.")
        observations.setdefault(float(match[2]), {})[match[1]] = ANSWERS[answer.lower()]
    return observations


def _refuse_with(choice: str, settings: PredictionSettings, *names: str) -> None:
    for name in names:
        if getattr(settings, name) != getattr(PredictionSettings, name):
            raise InputError(f"{option(name)} does not go with {choice}.")
