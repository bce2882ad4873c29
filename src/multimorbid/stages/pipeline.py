"""Run a study's stages in order."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from multimorbid.errors import InputError
from multimorbid.outputs import Outputs
from multimorbid.progress import log
from multimorbid.settings.base import option, refuse_unknown
from multimorbid.settings.prediction import PredictionSettings
from multimorbid.settings.study import ON_REQUEST, STAGES, VARIANT, VARIANTS, declared, shared_out
from multimorbid.settings.variants import checked_changes, variant_name
from multimorbid.stages.preflight import refuse_misfits, refuse_missing_files
from multimorbid.stages.provenance import new_record
from multimorbid.study import StudyFolder
from multimorbid.study.manifest import Record
from multimorbid.study.writer import Writer, writing

if TYPE_CHECKING:
    from multimorbid.clusters import TemporalNMF
    from multimorbid.progression import FunctionalCTBN

OPTIONAL_STAGES = [stage for stage in STAGES if stage != "cohort"]


class Study(StudyFolder):
    """A study folder: its cohort, results and models, and the stages that make them."""

    @classmethod
    def create(
        cls,
        source: Any,
        out: str | Path,
        *,
        preset: str | None = None,
        skip: Sequence[str] = (),
        notes: Sequence[str] = (),
        variants: Mapping[str, Mapping[str, Any]] | None = None,
        **settings: Any,
    ) -> Self:
        """Run every stage not in `skip`, passing over those whose inputs and settings are unchanged.

        `notes` are sentences about the data, for the report. `follow` and `project` run only if they are given
        settings, as in `follow={"after": "stroke"}`. `variants` has the changes of each by its name.
        """
        skip = [name for item in ([skip] if isinstance(skip, str) else skip) for name in item.split(",")]
        if unknown := set(skip) - set(OPTIONAL_STAGES):
            raise InputError(f"--skip cannot be {min(unknown)!r}. Choose from: {', '.join(OPTIONAL_STAGES)}.")
        skip += [stage for stage in ON_REQUEST if stage not in settings]
        given = shared_out([stage for stage in STAGES if stage not in skip], settings)
        if unused := set(settings) - set(declared(*map(STAGES.__getitem__, given))) - {"seed", *STAGES}:
            log.warning("Not used, since their stages are skipped: %s.", ", ".join(map(option, sorted(unused))))
        sources = list(source) if isinstance(source, list | tuple) else [source]
        _run(Path(out), given, preset, reuse=True, source=sources, notes=list(notes), variants=variants)
        return cls(out)

    def run(self, stage: str, *, preset: str | None = None, **settings: Any) -> Self:
        """Run a stage after the cohort, by the name of its command. Stages that rest on it become stale."""
        refuse_unknown({stage: None}, OPTIONAL_STAGES)
        _run(self.path, {stage: settings}, preset, reuse=False)
        self.records = self.published()
        return self

    def variant(self, name: str | None = None, *, remove: bool = False, **changes: Any) -> pd.DataFrame:
        """Repeat the study's hazard ratios with some settings changed, and return the table that compares them all.

        With only a name, that variant is brought up to date; with no name, they all are.
        """
        from multimorbid.stages.variants import TABLE

        if name is None and (changes or remove):
            raise InputError(f"Name the variant, as in `multimorbid variant {self.path} lagged --lag 1`.")
        if remove and changes:
            raise InputError(f"{option(min(changes))} has no effect beside --remove. Leave it out.")
        with writing(self.path) as writer:
            known = writer.study.variants
            wanted = known if name is None else {variant_name(name): changes or known.get(variant_name(name))}
            if remove and wanted.keys() - known.keys():
                raise InputError(f"{self.path} has no variant {name!r}. It has: {', '.join(known) or 'none'}.")
            if not wanted:
                raise InputError(f"{self.path} has no variants. Give a name and a setting, as in `lagged --lag 1`.")
            if remove:
                del writer.study.records[VARIANT + wanted.popitem()[0]]
            _draft_variants(writer, _checked_variants(wanted))
        _say_what_changed(writer.study, "results")
        self.records = self.published()
        table = self.table(TABLE)
        return pd.DataFrame() if table is None else table

    def predict(self, *, preset: str | None = None, **settings: Any) -> pd.DataFrame:
        """Risks from the saved network, for one profile, a file of people or a cohort."""
        from multimorbid.stages.predict import predict

        return predict(self, PredictionSettings.from_preset(preset, **settings))

    @property
    def clusters(self) -> "TemporalNMF":
        from multimorbid.clusters import TemporalNMF

        return TemporalNMF.from_dict(self._model("clusters"))

    @property
    def progression(self) -> "FunctionalCTBN":
        from multimorbid.stages.progression import loaded

        return loaded(self, self._model("progression"))

    def _model(self, stage: str) -> dict[str, Any]:
        saved = self.saved(f"{stage}.json")
        if saved is None:
            raise InputError(f"{self.path} holds no such model. Run `multimorbid {stage} {self.path}` first.")
        return saved

    def __repr__(self) -> str:
        return f"<study in {self.path}: {', '.join(filter(self.has, STAGES)) or 'no stage'}>"


def _run(
    path: Path,
    given: dict[str, dict[str, Any]],
    preset: str | None,
    *,
    reuse: bool,
    source: Any = None,
    notes: list[str] | None = None,
    variants: Mapping[str, Any] | None = None,
) -> None:
    # Every stage's settings are checked before the first starts, so that a typing error costs no time.
    chosen = {stage: _checked(stage, settings, preset) for stage, settings in given.items()}
    variants = _checked_variants(variants or {})
    refuse_missing_files(chosen)
    untried = len(chosen.keys() - {"cohort"}) > 1
    with writing(path) as writer:
        study = writer.study
        for stage, settings in chosen.items():
            if stage == "report" and variants:
                _draft_variants(writer, variants)
            name = study.record_name(stage, settings)
            record = new_record(study, name, {"source": source} | settings if stage == "cohort" else settings, preset)
            if reuse and writer.is_current(name, record.fingerprint):
                log.info("%s: unchanged.", stage.capitalize())
                continue
            if untried and stage not in ("cohort", "report"):
                refuse_misfits(study.cohort, chosen, variants)
                untried = False
            run = partial(_outputs, study, stage, settings, source, notes or [])
            _draft(writer, name, stage.capitalize(), record, run)
            writer.publish_if_harmless()
        if "report" not in chosen and variants:
            _draft_variants(writer, variants)
    _say_what_changed(study, "report.html" if "report" in chosen else "results")


def _draft(writer: Writer, name: str, title: str, record: Record, run: Callable[[], Outputs]) -> None:
    log.info("%s…", title)
    writer.draft(name, record, run)
    for note in writer.study.notes(name):
        log.info("  %s", note)


def _draft_variants(writer: Writer, variants: Mapping[str, dict[str, Any]]) -> None:
    """Those that are not up to date, and then the table of all that are."""
    from multimorbid.stages.variants import compare, run

    study = writer.study
    for name, changes in variants.items():
        record = new_record(study, VARIANT + name, changes, None)
        if writer.is_current(VARIANT + name, record.fingerprint):
            log.info("Variant %s: unchanged.", name)
        else:
            _draft(writer, VARIANT + name, f"Variant {name}", record, partial(run, study, name, changes))
    record = new_record(study, VARIANTS, {}, None)
    if not writer.is_current(VARIANTS, record.fingerprint):
        _draft(writer, VARIANTS, "Comparing the variants", record, partial(compare, study))


def _say_what_changed(study: StudyFolder, written: str) -> None:
    if stale := [stage for stage in study.records if not study.has(stage)]:
        log.info("Out of date, and set aside in private/stale until run again: %s.", ", ".join(stale))
    log.info("Wrote %s", study.path / written)


def _checked_variants(variants: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    checked = {variant_name(name): checked_changes(name, changes) for name, changes in variants.items()}
    if len(checked) < len(variants):
        raise InputError("Two variants have the same name, but for capitals or hyphens. Rename one.")
    return checked


def _checked(stage: str, given: dict[str, Any], preset: str | None) -> dict[str, Any]:
    # Python may give the people or the measurements as a table, which is data and not a setting.
    tables = {name: given[name] for name in ("people", "measurements") if hasattr(given.get(name), "columns")}
    settings = {name: value for name, value in given.items() if name not in tables}
    return STAGES[stage].from_preset(preset, **settings).checked() | tables


def _outputs(study: StudyFolder, stage: str, settings: dict[str, Any], source: Any, notes: list[str]) -> Outputs:
    run = import_module(f"multimorbid.stages.{stage}").run  # Only now, since some stages' libraries load slowly.
    return run(source, settings, notes) if stage == "cohort" else run(study, STAGES[stage](**settings))
