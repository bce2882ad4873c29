"""A named sensitivity analysis, whose own tables stay in private/, and the one table that compares them all."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.outputs import Outputs
from multimorbid.prognosis import follow
from multimorbid.progression.problem import TooLittleData
from multimorbid.release import follow as follow_release
from multimorbid.release import progression as network_release
from multimorbid.release.describe import unnamed_conditions
from multimorbid.release.tables import disclose
from multimorbid.release.variants import Analysis, compared, paired
from multimorbid.settings.base import option, shown
from multimorbid.settings.prognosis import PrognosisSettings
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.study import VARIANT, own
from multimorbid.settings.variants import MAIN, NarrowingSettings
from multimorbid.stages.progression import nodes_of
from multimorbid.study import StudyFolder
from multimorbid.study.disclosure import read_csv, write_csv
from multimorbid.variants.narrowing import axes_of, narrowed
from multimorbid.variants.ratios import MATCHED, NETWORK, events_of, ratio_rows

TABLE = "variants.csv"
_FOLDER = "private/variants"
_RATIOS = "ratios.csv"
_NETWORK_TABLES = ("edges.csv", "edge_timing.csv", "edge_modifiers.csv", "covariate_effects.csv")
_CHOOSE_EDGES = {
    *("penalty", "penalties", "false_edges", "folds", "group_norm", "exact_path", "mixture_stop", "max_parents"),
    *("require", "forbid", "liabilities", "negligible", "predict_with"),
}


def run(study: StudyFolder, name: str, changes: Mapping[str, Any]) -> Outputs:
    narrowing = NarrowingSettings(**own(NarrowingSettings, changes))
    narrow = partial(narrowed, settings=narrowing, made_with=study.settings("cohort"))
    stages, largest_hidden = _stages_changed(study, changes), study.rule.largest_hidden
    tables: dict[str, Any] = {}
    notes, events = [], {}
    if "progression" in stages:
        settings = _network_settings(study, own(ProgressionSettings, changes))
        cohort = narrow(nodes_of(study, settings))
        try:
            fit = network_release.released(cohort, settings, largest_hidden)
        except TooLittleData as reason:
            fit_tables, notes = network_release.empty_tables(), [str(reason)]
        else:
            fit_tables, notes = fit.tables, [note for note in fit.notes if note not in study.notes("progression")]
        tables, events[NETWORK] = {file: fit_tables[file] for file in _NETWORK_TABLES}, events_of(cohort, settings)
    if "follow" in stages:
        cohort = narrow(study.cohort)
        tables |= _followed(study, cohort, own(PrognosisSettings, changes))
        events[MATCHED] = events_of(cohort)
    if not tables:
        raise InputError(f"The variant {name} leaves too few people with the diagnosis to follow.")
    exact = {file: table.exact_rows for file, table in tables.items()}
    released = {file: disclose(table, study.rule) for file, table in tables.items()}
    exact[_RATIOS] = paired(ratio_rows(exact.get), ratio_rows(released.get), events)
    return Outputs(files={f"{_FOLDER}/{name}": partial(_write, exact)}, notes=notes)


def compare(study: StudyFolder) -> Outputs:
    variants = []
    for name, changes in study.variants.items():
        if study.has(VARIANT + name):
            rows = read_csv(study.file(VARIANT + name, f"{_FOLDER}/{name}/{_RATIOS}"))
            words = "; ".join(f"{key}: {shown(value)}" for key, value in changes.items())
            variants.append(Analysis(name, words, axes_of(NarrowingSettings(**own(NarrowingSettings, changes))), rows))
    if not variants:
        return Outputs()
    events = {MATCHED: events_of(study.cohort)}
    if study.has("progression"):
        events[NETWORK] = events_of(nodes_of(study, _main_settings(study)), _main_settings(study))
    rows = paired(ratio_rows(_unsuppressed(study)), ratio_rows(study.table), events)
    table, notes = compared(Analysis(MAIN, "", frozenset(), rows), variants, study.rule.largest_hidden)
    return Outputs({TABLE: table}, notes=notes)


def _stages_changed(study: StudyFolder, changes: Mapping[str, Any]) -> list[str]:
    taken = {"progression": ProgressionSettings.names(), "follow": PrognosisSettings.names()}
    changed: list[str] = []
    for name in changes:
        stages = [stage for stage, names in taken.items() if name in names] or list(taken)
        if not any(map(study.has, stages)):
            commands = " or ".join(f"`multimorbid {stage}`" for stage in stages)
            raise InputError(f"A variant repeats an analysis, and {option(name)} has none to change. Run {commands}.")
        changed += filter(study.has, stages)
    return changed


def _main_settings(study: StudyFolder) -> ProgressionSettings:
    return ProgressionSettings.from_preset(None, **own(ProgressionSettings, study.settings("progression")))


def _network_settings(study: StudyFolder, changes: Mapping[str, Any]) -> ProgressionSettings:
    """Unless the variant is about how edges are chosen, it has the main ones, so that each has a ratio to compare."""
    values = _main_settings(study).checked() | dict(changes) | {"stability_draws": 0}
    if not _CHOOSE_EDGES & changes.keys() and (edges := study.table("edges.csv")) is not None:
        kept = dict.fromkeys(
            f"{parent}->{child}" for parent, child in zip(edges["parent"], edges["child"], strict=True)
        )
        values |= {"require": tuple(kept), "forbid": ("*->*",), "liabilities": 0}
    idle = {name for names in ProgressionSettings.without_effect(values).values() for name in names} - changes.keys()
    return ProgressionSettings.from_preset(None, **{name: values[name] for name in values.keys() - idle})


def _followed(study: StudyFolder, cohort: Cohort, changes: Mapping[str, Any]) -> dict[str, Any]:
    largest_hidden, main = study.rule.largest_hidden, study.table("follow_ratios.csv")
    frequent = cohort.conditions["condition"][cohort.onsets_of > largest_hidden]
    if main is None or not (after := [name for name in main["after"].unique() if name in set(frequent)]):
        return {}
    exact = follow(cohort, **study.settings("follow") | dict(changes) | {"after": after})
    return follow_release.released(exact, unnamed_conditions(cohort, largest_hidden), largest_hidden)


def _unsuppressed(study: StudyFolder) -> Callable[[str], pd.DataFrame | None]:
    stages = {listed["file"]: listed["stage"] for listed in study.listing()}
    return lambda name: read_csv(study.file(stages[name], f"private/unsuppressed/{name}")) if name in stages else None


def _write(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    folder.mkdir()
    for name, rows in tables.items():
        write_csv(rows, folder / name)
