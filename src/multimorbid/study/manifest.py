"""study.toml: the settings of each stage, and a record of what it read and wrote."""

import re
import tomllib
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli_w

from multimorbid.errors import InputError, refuse_newer
from multimorbid.settings.disclosure import REGIMES
from multimorbid.settings.study import VARIANT, VARIANTS
from multimorbid.study.paths import refuse_foreign

FORMAT_VERSION = 2


class Listed(msgspec.Struct, omit_defaults=True):
    """A file in results/, and how each of its controlled columns was treated."""

    about: str
    counts: list[str] = []
    support: list[str] = []
    shares: list[str] = []
    """And every other column that is made from rounded counts."""
    estimates: list[str] = []
    """Those that are blank where they rest on few."""
    sums: list[str] = []
    running: list[str] = []


class Rule(msgspec.Struct, omit_defaults=True, frozen=True):
    """The disclosure rule that a stage's results passed through."""

    largest_hidden: Annotated[int, msgspec.Meta(ge=0)]
    regime: str | None = None

    def __post_init__(self) -> None:
        if self.regime is not None and self.regime not in REGIMES:
            raise ValueError(f"{self.regime!r} is not a disclosure regime")


class Record(msgspec.Struct, omit_defaults=True):
    """One run of a stage."""

    fingerprint: str
    """A hash of all that decides the outputs: settings, inputs, earlier stages and our version."""
    follows: dict[str, str]
    """The fingerprint of each stage that this one reads, or "" if that stage had not been run."""
    settings: dict[str, Any] = {}
    preset: str | None = None
    stale: bool = False
    checksums: dict[str, str] = {}
    versions: dict[str, str] = {}
    resolved: dict[str, Any] = {}
    notes: list[str] = []
    paths: list[str] = []
    results: dict[str, Listed] = {}
    rule: Rule | None = None
    """Version 0.1.0 recorded none, and no seals."""
    seals: dict[str, str] = {}


def read_manifest(path: Path) -> dict[str, Record] | None:
    """The records by stage, or `None` if the file is not a study's."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}. Mend it, or run the study into a new folder.") from None
    if "format_version" not in document:
        return None
    refuse_newer(path, document["format_version"], FORMAT_VERSION)
    try:
        stages = msgspec.convert(document.get("record", {}), dict[str, dict[str, Any]])
        variants = msgspec.convert(document.pop(VARIANTS, {}), dict[str, Any])
        document |= {VARIANT + name: changes for name, changes in variants.items()}
        records = {
            stage: msgspec.convert(record | {"settings": document.get(stage, {})}, Record)
            for stage, record in stages.items()
        }
        TopologicalSorter({stage: record.follows for stage, record in records.items()}).prepare()
    except (msgspec.ValidationError, CycleError) as error:
        raise InputError(f"{path} has a damaged record: {error.args[0]}. Run the study into a new folder.") from None
    for stage, record in records.items():
        if not re.fullmatch(r"\w+", stage):  # It becomes the name of a folder.
            raise InputError(f"{path} has a record of {stage!r}, which is no stage. Run the study into a new folder.")
        for name in record.paths:
            refuse_foreign(name, path)
    return records


def manifest_text(records: dict[str, Record]) -> str:
    """The settings come first, a table for each stage, so that the file can be given to `multimorbid run`."""
    plain = _without_none(msgspec.to_builtins(records, str_keys=True, enc_hook=lambda value: value.tolist()))
    settings = {stage: record.pop("settings", {}) for stage, record in plain.items()}
    if variants := [stage for stage in settings if stage.startswith(VARIANT)]:
        settings[VARIANTS] = {stage.removeprefix(VARIANT): settings.pop(stage) for stage in variants}
    return tomli_w.dumps({"format_version": FORMAT_VERSION, **settings, "record": plain})


def _without_none(value: Any) -> Any:
    """TOML has no null: a setting that is absent has its automatic value."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return value
