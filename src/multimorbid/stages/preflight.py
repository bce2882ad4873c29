"""Refuses, before the first model is fitted, what a later stage would refuse only when its turn came."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.settings.base import option
from multimorbid.settings.evaluation import EvaluationSettings
from multimorbid.settings.prognosis import PrognosisSettings
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.study import STAGES, declared, own
from multimorbid.settings.variants import NarrowingSettings

Chosen = Mapping[str, Mapping[str, Any]]
"""The checked settings of each stage that is to run."""


def refuse_missing_files(chosen: Chosen) -> None:
    for stage, settings in chosen.items():
        for name, field in declared(STAGES[stage]).items():
            # `conditions` may be a word, and the others a pattern or a table. The cohort stage opens them at once.
            if field.metadata["path"] and name not in ("conditions", "people", "measurements"):
                given = settings[name] or ()
                for path in map(Path, [given] if isinstance(given, str) else given):
                    if not path.expanduser().exists():
                        raise InputError(f"{option(name)} names {path}, and there is no such file.")


def try_network(cohort: Cohort, settings: ProgressionSettings) -> None:
    if settings.nodes == "conditions":  # Clusters have no names yet.
        settings.refuse_for(cohort.conditions, cohort.is_panel)
    if settings.covariates is not None or settings.modifiers is not None:
        from multimorbid.progression.design.fitting import fit_design

        fit_design(cohort, settings, [])


def refuse_misfits(cohort: Cohort, chosen: Chosen, variants: Chosen) -> None:
    for changes in variants.values():
        from multimorbid.variants.narrowing import narrowed

        narrowed(cohort, NarrowingSettings(**own(NarrowingSettings, changes)), chosen["cohort"])
        try_network(cohort, ProgressionSettings(**own(ProgressionSettings, changes)))
    if "describe" in chosen:
        from multimorbid.description.groups import groupings_of

        groupings_of(cohort, chosen["describe"]["by"], chosen["describe"]["reference"])
    if "follow" in chosen:
        from multimorbid.prognosis.following import names_in

        names_in(cohort, PrognosisSettings(**chosen["follow"]))
    if chosen.keys() & {"progression", "evaluate"}:
        cohort.require_follow_up()
    learning = ProgressionSettings(**chosen.get("progression", {}))
    try_network(cohort, learning)
    if "evaluate" in chosen:
        from multimorbid.evaluation.comparison import model_names
        from multimorbid.evaluation.external import open_saved
        from multimorbid.evaluation.holding_out import split
        from multimorbid.evaluation.schedule import parse_at
        from multimorbid.evaluation.subgroups import groupings_for

        judging = EvaluationSettings(**chosen["evaluate"])
        parse_at(judging.at, cohort)
        groupings_for(cohort, judging.by)
        if judging.hold_out:
            split(cohort, judging)
        if judging.saved_model:
            open_saved(judging.saved_model, cohort)
        elif learning.nodes == "conditions":
            model_names(cohort, judging, [])
