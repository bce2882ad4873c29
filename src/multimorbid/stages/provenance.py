"""What decides a stage's outputs: its settings, its input files, the stages before it and our version."""

import glob
import hashlib
import json
import os
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from multimorbid.compute import map_tasks
from multimorbid.settings.source import SourceSettings
from multimorbid.settings.study import AMONG_CLUSTERS, VARIANT, VARIANTS, own, with_paths
from multimorbid.sources import redact, source_files
from multimorbid.study import StudyFolder
from multimorbid.study.manifest import Record
from multimorbid.study.paths import MANIFEST

_LIBRARIES = ("multimorbid", "duckdb", "numba", "numpy", "scipy", "scikit-learn")
_FOUND = "files found in the source"
_IN_MEMORY = "a table in memory"


def new_record(study: StudyFolder, stage: str, settings: dict[str, Any], preset: str | None) -> Record:
    """For the cohort, `settings` has the `source` too."""
    named: list[Path] = []

    def from_study(name: str) -> str:
        if not Path(name).exists() and ("://" in name or not glob.has_magic(name)):
            return redact(name)
        named.append(Path(name))
        return _relative(Path(name), study.path)

    plain = {name: _without_tables(value) for name, value in settings.items()}
    recorded = plain | with_paths(plain, from_study)
    files = [file for path in named for file in _files_behind(path)] if stage != "cohort" else named
    files += Path(settings["conditions"]).rglob("*") if settings.get("conditions") else ()  # A folder of code lists.
    verifiable = _IN_MEMORY not in json.dumps(plain)
    checksums = _checksums({path for path in files if path.is_file()}, study.path)
    if stage == "cohort" and verifiable:
        read = source_files(settings["source"], SourceSettings(**own(SourceSettings, settings)))
        # Files in a folder may be named after patients, so they share one checksum and their names are not recorded.
        if found := _checksums(set(read) - set(files), study.path):
            checksums[_FOUND] = "sha256:" + _digest(found)
        verifiable = "://" not in json.dumps(plain["source"])
    follows = {earlier: study.fingerprint(earlier) for earlier in _earlier_stages(study, stage, settings)}
    # A table in memory or a live database may have changed unseen, so its stage is never skipped.
    decisive: list[Any] = [recorded, preset, checksums, follows, _versions()["multimorbid"], verifiable or uuid4().hex]
    if stage == "report":  # It says whether the results are as disclosure control left them.
        decisive.append([study.altered(earlier) for earlier in follows])
    return Record(_digest(decisive)[:16], follows, recorded, preset, checksums=checksums, versions=_versions())


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _files_behind(path: Path) -> list[Path]:
    """Another study is known by its record, which covers all that went into it."""
    if not path.is_dir():
        return [path]
    return [path / MANIFEST] if (path / MANIFEST).exists() else list(path.iterdir())


def _earlier_stages(study: StudyFolder, stage: str, settings: dict[str, Any]) -> list[str]:
    main_analysis = ["cohort", "progression", "follow"]
    if stage.startswith(VARIANT):
        return main_analysis
    return {
        "cohort": [],
        "clusters": ["cohort"],
        "describe": ["cohort", "clusters"] if study.has("clusters") else ["cohort"],
        "progression": ["cohort", "clusters"] if settings.get("nodes") == "clusters" else ["cohort"],
        "follow": ["cohort"],
        "project": ["cohort", "progression"],
        AMONG_CLUSTERS: ["cohort", "clusters"],
        "evaluate": ["cohort", "progression", *["clusters", AMONG_CLUSTERS] * (settings.get("nodes") == "clusters")],
        VARIANTS: [*main_analysis, *(VARIANT + name for name in study.variants)],
        "report": [*main_analysis, "clusters", "describe", AMONG_CLUSTERS, "evaluate", "project", VARIANTS],
    }[stage]


def _without_tables(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_without_tables(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value if value is None or isinstance(value, str | int | float) else _IN_MEMORY


def _checksums(files: Iterable[Path], study: Path) -> dict[str, str]:
    def checksum(path: Path) -> tuple[str, str]:
        with path.open("rb") as file:
            return _relative(path, study), "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()

    return dict(map_tasks(checksum, sorted(files)))


def _relative(path: Path, study: Path) -> str:
    """So that study.toml runs from anywhere, and shows no more of the file system than it must."""
    path, study = path.resolve(), study.resolve()
    return Path(os.path.relpath(path, study)).as_posix() if path.drive == study.drive else str(path)


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
