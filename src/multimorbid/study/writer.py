"""Changing a study folder: stages are drafted in private/, and published together or not at all."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from multimorbid.compute import checkpoints_in, using
from multimorbid.errors import InputError
from multimorbid.outputs import Outputs, Table, first_few
from multimorbid.settings.disclosure import DisclosureSettings
from multimorbid.study import journal
from multimorbid.study.disclosure import write_table
from multimorbid.study.folder import WITHHELD, StudyFolder
from multimorbid.study.manifest import Listed, Record, Rule, manifest_text, read_manifest
from multimorbid.study.paths import MANIFEST, refuse_foreign, refuse_links
from multimorbid.study.seals import seal

_DRAFTS = "private/drafts"
_SCRATCH = "private/scratch"
_STALE = "private/stale"


@contextmanager
def writing(path: Path) -> Iterator["Writer"]:
    """Open a study for change, making it if the folder is new or empty."""
    refuse_links(path)
    made = _make_if_new(path)
    study = StudyFolder(path)
    with study.locked():
        study.records = study.published()  # Another run may have ended since the study was opened.
        scratch = path / _SCRATCH
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            with using(scratch=scratch.resolve()):
                writer = Writer(study)
                yield writer
                writer.publish()
        except InputError:
            if made and not study.records:
                shutil.rmtree(path, ignore_errors=True)
            raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _make_if_new(path: Path) -> bool:
    """Returns whether the folder itself was made here."""
    if read_manifest(path / MANIFEST) is not None:
        return False
    existed = path.exists()
    if existed and (path.is_file() or any(entry.name != MANIFEST + ".partial" for entry in path.iterdir())):
        raise InputError(f"{path} exists and is not a study, so nothing was written. Give --out a new folder.")
    path.mkdir(parents=True, exist_ok=True)
    journal.write_whole(path / MANIFEST, manifest_text({}))
    return not existed


class Writer:
    def __init__(self, study: StudyFolder) -> None:
        self.study = study

    def is_current(self, stage: str, fingerprint: str) -> bool:
        study = self.study
        if study.fingerprint(stage) != fingerprint or study.altered(stage):
            return False
        return all(study.file(stage, name).exists() for name in study.records[stage].paths)

    def draft(self, stage: str, record: Record, run: Callable[[], Outputs]) -> None:
        """Run a stage and write its outputs, or take up what an interrupted run with this fingerprint left."""
        study = self.study
        folder = study.path / _DRAFTS / stage / record.fingerprint
        for other in folder.parent.glob("*"):
            if other != folder:
                shutil.rmtree(other)
        finished, files = folder / "record.json", folder / "files"
        if not _is_whole(finished, files):
            finished.unlink(missing_ok=True)
            shutil.rmtree(files, ignore_errors=True)
            with checkpoints_in(folder / "checkpoints"):
                outputs = run()
            record.rule = _rule_asked_for(record) if stage == "cohort" else study.recorded_rule
            study.records[stage] = record
            self._write(outputs, record, files)
            journal.write_whole(finished, msgspec.json.encode(record, enc_hook=lambda value: value.tolist()).decode())
        study.records[stage], study.drafts[stage] = msgspec.json.decode(finished.read_bytes(), type=Record), files

    def publish_if_harmless(self) -> None:
        """Publish at once unless that displaces results, which stay whole until the run has succeeded."""
        if not self._displaced():
            self.publish()

    def publish(self) -> None:
        study = self.study
        if not study.drafts:
            return
        moves = []
        for stage, record in self._displaced().items():
            # A stale stage's files no longer agree with the rest, so they must not be exported with it.
            aside = journal.TRASH if stage in study.drafts else f"{_STALE}/{stage}"
            moves += [(name, f"{aside}/{name}") for name in record.paths]
        for stage, files in study.drafts.items():
            drafted = files.relative_to(study.path).as_posix()
            taken = {source for source, _ in moves}
            for name in study.records[stage].paths:
                if name not in taken and (study.path / name).exists():
                    moves.append((name, f"{journal.TRASH}/{name}"))
                moves.append((f"{drafted}/{name}", name))
            if (study.path / _STALE / stage).exists():
                moves.append((f"{_STALE}/{stage}", f"{journal.TRASH}/stale-{stage}"))
        for stage, record in study.records.items():
            record.stale = not study.has(stage)
        journal.apply(study.path, moves, manifest_text(study.records))
        for stage in study.drafts:
            shutil.rmtree(study.path / _DRAFTS / stage)
        study.drafts = {}

    def _displaced(self) -> dict[str, Record]:
        study = self.study
        live = {stage: record for stage, record in study.published().items() if not record.stale}
        return {stage: record for stage, record in live.items() if stage in study.drafts or not study.has(stage)}

    def _write(self, outputs: Outputs, record: Record, files: Path) -> None:
        record.notes, record.resolved, record.paths, record.results = outputs.notes, outputs.resolved, [], {}

        def place(name: str) -> Path:
            record.paths.append(name)
            (files / name).parent.mkdir(parents=True, exist_ok=True)
            return files / name

        for name, result in outputs.results.items():
            if isinstance(result, Table):
                write_table(name, result, self.study.rule, place)
                record.results[name] = _listed(result)
            else:
                place(f"results/{name}").write_text(json.dumps(result.content, allow_nan=False), encoding="utf-8")
                record.results[name] = Listed(result.about)
        withheld = self._withhold(record, files)
        for name, write in outputs.files.items():
            write(place(name))
            withheld += self._withhold(record, files)  # At once, since the statement lists the files before it.
        if withheld:
            title = self.study.rule.regime.title
            record.notes.append(
                f"{title} accepts no file of the type or size of {first_few(withheld, 3)}. They are in {WITHHELD}/."
            )
        results = [name for name in record.paths if name.startswith("results/") and (files / name).is_file()]
        record.seals = {name: seal(files / name, self.study.recorded_rule) for name in results}
        for path in files.glob("private/**/*"):
            path.chmod(0o700 if path.is_dir() else 0o600)

    def _withhold(self, record: Record, files: Path) -> list[str]:
        """Move out of results/ what the regime would refuse, and return its names."""
        regime, results = self.study.rule.regime, files / "results"
        written = [path for path in sorted(results.rglob("*")) if path.is_file()]
        refused = [path for path in written if not regime.accepts(path.name, path.stat().st_size)]
        names = [path.relative_to(results).as_posix() for path in refused]
        for name in names:
            (files / WITHHELD / name).parent.mkdir(parents=True, exist_ok=True)
            (results / name).rename(files / WITHHELD / name)
            record.paths = [*(path for path in record.paths if path != f"results/{name}"), f"{WITHHELD}/{name}"]
        return names


def _is_whole(finished: Path, files: Path) -> bool:
    """Whether an interrupted run left all of a stage."""
    try:
        record = msgspec.json.decode(finished.read_bytes(), type=Record)
    except (FileNotFoundError, msgspec.DecodeError):
        return False
    for name in record.paths:
        refuse_foreign(name, finished)
    return record.rule is not None and all((files / name).exists() for name in record.paths)


def _rule_asked_for(cohort: Record) -> Rule:
    asked = DisclosureSettings(**{name: cohort.settings.get(name) for name in DisclosureSettings.names()})
    return Rule(asked.largest_hidden, asked.disclosure)


def _listed(table: Table) -> Listed:
    return Listed(
        table.about,
        counts=[*table.counts, *table.amounts],
        support=[*table.support],
        shares=[*table.shares, *table.derived],
        estimates=[name for estimates in table.rests_on for name in estimates],
        sums=[*table.sums],
        running=[*table.running],
    )
