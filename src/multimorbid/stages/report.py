"""The report stage: the page, each figure with its numbers, and the statement for an output checker."""

import json
from functools import partial
from pathlib import Path

from multimorbid import progress
from multimorbid.errors import InputError
from multimorbid.outputs import Outputs
from multimorbid.report.drawing import drawing
from multimorbid.report.figure import Figure
from multimorbid.report.page import page
from multimorbid.report.results import Results
from multimorbid.report.sections import figures_of, sections
from multimorbid.report.statement import FIGURES, SETTINGS, STATEMENT, statement
from multimorbid.settings.disclosure import DisclosureSettings
from multimorbid.settings.report import ReportSettings
from multimorbid.study import StudyFolder
from multimorbid.study.disclosure import in_parts, write_csv
from multimorbid.study.paths import MANIFEST, PAGE


def run(study: StudyFolder, settings: ReportSettings) -> Outputs:
    if not study.has("cohort"):
        raise InputError(f"{study.path} holds no cohort. Run `multimorbid cohort SOURCE --out {study.path}` first.")
    results = Results(study)
    scripts = study.rule.regime.allows_scripts and not settings.static
    content = []
    with drawing() as drawings:
        for section in sections(results, settings.seed):
            content.append(section)
            drawings.begin(figures_of([section]).values())
        text = page(results, content, drawings, settings.title, scripts)
    figures = list(figures_of(content).values())
    outputs = Outputs(notes=list(results.certificate.warnings))
    outputs.files[FIGURES] = partial(_export, figures, settings.figures, study.rule)
    outputs.files[PAGE] = lambda path: path.write_text(text, "utf-8")
    if not study.rule.regime.accepts(MANIFEST):
        outputs.files[SETTINGS] = lambda path: path.write_text(_settings_text(study), "utf-8")
    outputs.files[STATEMENT] = lambda path: path.write_text(statement(results, figures, path.parent, scripts), "utf-8")
    return outputs


def _settings_text(study: StudyFolder) -> str:
    """What a reader needs of study.toml, where that cannot leave."""
    stages = {stage: record for stage, record in study.records.items() if study.has(stage) and stage != "report"}
    fields = ("settings", "preset", "resolved", "notes", "versions")
    content = {stage: {name: getattr(record, name) for name in fields} for stage, record in stages.items()}
    return json.dumps(content, indent=1, default=str)


def _export(figures: list[Figure], formats: tuple[str, ...], rule: DisclosureSettings, folder: Path) -> None:
    folder.mkdir()
    with progress.bar("Writing figures", len(figures)) as advance:
        for figure in figures:
            for ending in [*dict.fromkeys(formats), *(["graphml"] if figure.network else [])]:
                figure.save(folder / f"{figure.name}.{ending}")
            for ending, rows in in_parts(figure.data, rule).items():
                write_csv(rows, folder / f"{figure.name}.{ending}")
            advance(1)
