"""The settings of a whole study, shared out among its stages, and the file that may hold them."""

import glob
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, fields
from pathlib import Path
from typing import Any

import msgspec

from multimorbid.errors import InputError
from multimorbid.settings.base import Settings, refuse_unknown
from multimorbid.settings.clusters import ClusterSettings
from multimorbid.settings.cohort import CohortSettings
from multimorbid.settings.compute import ComputeSettings
from multimorbid.settings.description import DescriptionSettings
from multimorbid.settings.evaluation import EvaluationSettings
from multimorbid.settings.prognosis import PrognosisSettings
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.projection import ProjectionSettings
from multimorbid.settings.report import ReportSettings
from multimorbid.settings.source import SourceSettings


@dataclass(kw_only=True, repr=False, eq=False)
class CohortStageSettings(CohortSettings, SourceSettings):
    """Reading a source and applying the rules are one stage."""


STAGES: dict[str, type[Settings]] = {
    "cohort": CohortStageSettings,
    "clusters": ClusterSettings,
    "describe": DescriptionSettings,
    "progression": ProgressionSettings,
    "follow": PrognosisSettings,
    "evaluate": EvaluationSettings,
    "project": ProjectionSettings,
    "report": ReportSettings,
}
ON_REQUEST = ("follow", "project")
"""Stages that a whole run includes only if it is given a table of their settings."""
AMONG_CLUSTERS = "cluster_progression"
"""The record of a network among clusters, where it stands beside the network of conditions."""
VARIANTS = "variants"
"""The record of the table that compares variants, and the table of a settings file that holds theirs."""
VARIANT = "variant_"
"""Put before a variant's name to make that of its record."""
_RUN_KEYS: dict[str, Any] = {"source": str | list[str], "out": str, "preset": str | None, "skip": str | list[str]}


def declared(*groups: type[Settings]) -> dict[str, Field[Any]]:
    return {field.name: field for group in groups for field in fields(group)}


def own(group: type[Settings], given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name in group.names()}


def shared_out(stages: list[str], given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each stage's given settings: those in a table under its name, then those given for all."""
    refuse_unknown(given, [*declared(*STAGES.values()), *STAGES])
    if "by" in given and given["by"] is None:  # The clusters' way to say "none", which the other stages must read too.
        given = {**given, "by": "none"}
    return {stage: {**given.get(stage, {}), **own(STAGES[stage], given)} for stage in stages}


def read_settings_file(path: Path) -> dict[str, Any]:
    """What `multimorbid run` would be given. Paths in the file are relative to it."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        document = _spelt_alike(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    if not all(isinstance(document.get(name, {}), dict) for name in (*STAGES, VARIANTS, "record")):
        raise InputError(f"In {path}, the name of a stage must head a table, such as [clusters].")
    if document.pop("format_version", None) is not None:  # A study's own file, which runs it again in place.
        records = document.pop("record", {})
        document.pop(AMONG_CLUSTERS, None)
        stages = [stage for stage in STAGES if stage not in records and stage != "report"]
        document = {"skip": stages, "preset": records.get("cohort", {}).get("preset")} | document | {"out": "."}
    if "source" in document.get("cohort", {}):
        document["source"] = document["cohort"].pop("source")
    refuse_unknown(document, [*declared(*STAGES.values(), ComputeSettings), *STAGES, VARIANTS, *_RUN_KEYS])
    _refuse_wrong_types(document, path)

    def beside_file(name: str) -> str:
        is_there = (path.parent / name).exists() or glob.glob(name, root_dir=path.parent, recursive=True)  # noqa: PTH207
        return os.path.normpath(path.parent / name) if is_there else name

    # A stage's own value outranks the file's value for all. Only an option on the command line outranks that.
    wanted = [stage for stage in STAGES if stage in document or stage not in ON_REQUEST]
    tables = {stage: own(STAGES[stage], document) | document.pop(stage, {}) for stage in wanted}
    document = {name: value for name, value in document.items() if name not in declared(*STAGES.values())}
    if "out" in document:
        document["out"] = os.path.normpath(path.parent / document["out"])
    tables = {stage: table | with_paths(table, beside_file) for stage, table in tables.items()}
    return document | with_paths(document, beside_file) | tables


def _refuse_wrong_types(document: dict[str, Any], path: Path) -> None:
    for name in _RUN_KEYS.keys() & document.keys():
        try:
            msgspec.convert(document[name], _RUN_KEYS[name])
        except msgspec.ValidationError:
            raise InputError(f"In {path}, {name} cannot be {document[name]!r}. Write it as text in quotes.") from None


def with_paths(settings: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """The settings that may name files, each name passed through `change`."""
    paths = {"source", *(name for name, field in declared(*STAGES.values()).items() if field.metadata["path"])}

    def changed(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [changed(item) for item in value]
        return change(value) if isinstance(value, str) else value

    return {name: changed(value) for name, value in settings.items() if name in paths}


def _spelt_alike(table: dict[str, Any]) -> dict[str, Any]:
    """Keys as typed on the command line, or in capitals, mean the same."""
    return {
        key.strip().lower().replace("-", "_"): _spelt_alike(value) if isinstance(value, dict) else value
        for key, value in table.items()
    }
