"""Reading a study folder."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.settings.disclosure import REGIMES, DisclosureSettings
from multimorbid.settings.study import AMONG_CLUSTERS, VARIANT
from multimorbid.study import journal
from multimorbid.study.disclosure import read_csv, whole_name
from multimorbid.study.manifest import Record, Rule, read_manifest
from multimorbid.study.paths import MANIFEST, refuse_links
from multimorbid.study.seals import broken_seals

COHORT = "private/cohort"
WITHHELD = "private/withheld"
"""Results of a type or size that the regime does not accept."""


class StudyFolder:
    """The results of the stages that have been run and are not stale. Only `cohort` needs private/."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.drafts: dict[str, Path] = {}
        """Stages that are finished and not yet published, and the folder that holds their files."""
        self._cohort: tuple[tuple[Path, str], Cohort] | None = None
        refuse_links(self.path)
        if os.access(self.path / journal.JOURNAL, os.F_OK):
            with self.locked():
                journal.finish(self.path)
        self.records = self.published()

    def published(self) -> dict[str, Record]:
        records = read_manifest(self.path / MANIFEST)
        if records is None:
            raise InputError(
                f"{self.path} is not a study. Make one with `multimorbid cohort SOURCE --out {self.path}`."
            )
        return records

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held while the study changes. The system frees it if the process is killed."""
        refuse_links(self.path)
        lock = FileLock(self.private() / "lock", mode=0o600)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}. Wait for it, or use another folder.") from None
        try:
            yield
        finally:
            lock.release()

    def private(self) -> Path:
        folder = self.path / "private"
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def has(self, stage: str) -> bool:
        record = self.records.get(stage)
        if record is None or record.stale:
            return False
        return all(self.fingerprint(earlier) == seen for earlier, seen in record.follows.items())

    def record_name(self, stage: str, settings: Mapping[str, Any]) -> str:
        """That under which a stage is kept. A network among clusters never displaces one of conditions."""
        has_conditions = self.has("progression") and self.settings("progression").get("nodes") != "clusters"
        is_beside = stage == "progression" and settings.get("nodes") == "clusters" and has_conditions
        return AMONG_CLUSTERS if is_beside else stage

    @property
    def variants(self) -> dict[str, dict[str, Any]]:
        """The settings that each variant changes, whether or not it is up to date."""
        records = ((stage, record) for stage, record in self.records.items() if stage.startswith(VARIANT))
        return {stage.removeprefix(VARIANT): dict(record.settings) for stage, record in records}

    def fingerprint(self, stage: str) -> str:
        return self.records[stage].fingerprint if self.has(stage) else ""

    def file(self, stage: str, name: str) -> Path:
        return self.drafts.get(stage, self.path) / name

    @property
    def cohort(self) -> Cohort:
        folder = self.file("cohort", COHORT)
        if not self.has("cohort") or not folder.exists():
            raise InputError(f"{self.path} holds no cohort. Run `multimorbid cohort SOURCE --out {self.path}` first.")
        version = folder, self.fingerprint("cohort")
        if self._cohort is None or self._cohort[0] != version:
            self._cohort = version, Cohort.open(folder)
        return self._cohort[1]

    @property
    def rule(self) -> DisclosureSettings:
        """The rule that the cohort was made under, whatever the settings in study.toml now say."""
        rule = self.recorded_rule
        return DisclosureSettings.from_preset(None, disclosure=rule.regime, small_count=rule.largest_hidden)

    @property
    def recorded_rule(self) -> Rule:
        record = self._record("cohort")
        if record.rule:
            return record.rule
        largest, regime = record.resolved.get("small_count", 0), record.settings.get("disclosure")
        was_met = regime in REGIMES and REGIMES[regime].largest_hidden <= largest
        return Rule(largest, regime if was_met else None)

    def altered(self, stage: str) -> list[str]:
        """Its files in results/ that are not known to be what the study's rule let through."""
        return broken_seals(self._record(stage), self.file(stage, ""), self.recorded_rule)

    def table(self, name: str) -> pd.DataFrame | None:
        """A table in results/, as disclosed."""
        paths = self._result(name)
        return read_csv(*paths) if paths else None

    def saved(self, name: str) -> dict[str, Any] | None:
        """A model in results/."""
        paths = self._result(name)
        return json.loads(paths[0].read_text(encoding="utf-8")) if paths else None

    def settings(self, stage: str) -> dict[str, Any]:
        """Those that the stage ran with. One that is absent was `None`. Paths are relative to the study."""
        return dict(self._record(stage).settings)

    def resolved(self, stage: str) -> dict[str, Any]:
        return dict(self._record(stage).resolved)

    def notes(self, stage: str) -> list[str]:
        return list(self._record(stage).notes)

    def preset(self, stage: str) -> str | None:
        return self._record(stage).preset

    def listing(self) -> list[dict[str, Any]]:
        """The file, the stage and the fields of `Listed`, for each table and model in results/."""
        return [
            {"file": name, "stage": stage, **{key: getattr(listed, key) for key in listed.__struct_fields__}}
            for stage in self.records
            for name, listed in self._record(stage).results.items()
        ]

    @contextmanager
    def writing_private(self, name: str) -> Iterator[Path]:
        """A place to write person-level rows, which takes this name in private/ once they are whole."""
        partial = self.private() / f"{name}.partial"
        partial.unlink(missing_ok=True)
        partial.touch(mode=0o600)
        try:
            yield partial
            partial.replace(partial.with_name(name))
        finally:
            partial.unlink(missing_ok=True)

    def _record(self, stage: str) -> Record:
        return self.records[stage] if self.has(stage) else Record("", {})

    def _result(self, name: str) -> list[Path]:
        """Its file, or the parts that a long table was written in."""
        stages = (stage for stage in self.records if name in self._record(stage).results)
        paths = ((stage, path) for stage in stages for path in self.records[stage].paths)
        indices = f"results/{name}", f"{WITHHELD}/{name}"
        return [self.file(stage, path) for stage, path in paths if whole_name(path) in indices]
