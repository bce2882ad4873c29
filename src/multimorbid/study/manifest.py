"""study.toml: the settings of each stage, and a record of what it read and wrote."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from multimorbid.errors import InputError, refuse_newer

MANIFEST = "study.toml"
FORMAT_VERSION = 1


class Listed(msgspec.Struct, omit_defaults=True):
    """A file in results/, and how each of its controlled columns was treated."""

    about: str
    counts: list[str] = []
    support: list[str] = []
    shares: list[str] = []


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
    stages = document.get("record", {})
    try:
        return {
            stage: msgspec.convert(record | {"settings": document.get(stage, {})}, Record)
            for stage, record in stages.items()
        }
    except msgspec.ValidationError as error:
        raise InputError(f"{path} has a damaged record: {error}. Run the study into a new folder.") from None


def manifest_text(records: dict[str, Record]) -> str:
    """The settings come first, a table for each stage, so that the file can be given to `multimorbid run`."""
    plain = _without_none(msgspec.to_builtins(records, str_keys=True, enc_hook=lambda value: value.tolist()))
    settings = {stage: record.pop("settings", {}) for stage, record in plain.items()}
    return tomli_w.dumps({"format_version": FORMAT_VERSION, **settings, "record": plain})


def _without_none(value: Any) -> Any:
    """TOML has no null: a setting that is absent has its automatic value."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return value
