"""The statement for an output checker: each file that may leave, and the rule that was applied to it."""

import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

from multimorbid.report import words
from multimorbid.report.figure import Figure
from multimorbid.report.results import Results
from multimorbid.settings.disclosure import ROUND_TO
from multimorbid.study import StudyFolder
from multimorbid.study.disclosure import in_parts
from multimorbid.study.folder import WITHHELD
from multimorbid.study.paths import MANIFEST, PAGE

STATEMENT = "results/disclosure.txt"
SETTINGS = "results/settings.json"
FIGURES = "results/figures"


def statement(results: Results, figures: list[Figure], folder: Path, scripts: bool) -> str:
    """`folder` is the results/ that the figures have been written to."""
    study = results.study
    entries = dict(_entry(results, listed) for listed in study.listing() if not _is_withheld(study, listed))
    drawn = sorted(path.name for path in (folder / "figures").iterdir())
    for figure in figures:
        numbers = list(in_parts(figure.data, study.rule))
        pictures = [name.rpartition(".")[2] for name in drawn if name.rpartition(".")[0] == figure.name]
        endings = list(dict.fromkeys(pictures + numbers))
        entries[_files(f"figures/{figure.name}", endings)] = f"{figure.title}. {_rows(results, figure.data)}"
    if study.rule.regime.accepts(PAGE):
        entries[PAGE] = (
            "The figures above, text and small charts made from the same files, and risks of imagined people, computed"
            " from progression.json if there is one. "
        ) + (
            "Its scripts work the controls. It embeds each figure's CSV, and the explorer's risks packed as base64."
            " `multimorbid report --static` writes it without these or scripts."
            if scripts
            else "It has no scripts."
        )
    if study.rule.regime.accepts(MANIFEST):
        entries[MANIFEST] = "Settings as they were given, notes, versions, and the paths and checksums of the inputs."
    else:
        entries[SETTINGS] = "Settings as they were given, the paths of the inputs, notes and versions."
    rules = (textwrap.fill(rule, 100, initial_indent="- ", subsequent_indent="  ") for rule in _rules(results))
    listing = (f"{name}\n{textwrap.indent(textwrap.fill(about, 96), '    ')}" for name, about in entries.items())
    return "\n".join(["STATEMENT FOR THE OUTPUT CHECKER", "", "Rules", *rules, "", "Files", *listing, ""])


def _is_withheld(study: StudyFolder, listed: dict[str, Any]) -> bool:
    return f"{WITHHELD}/{listed['file']}" in study.records[listed["stage"]].paths


def _files(stem: str, endings: list[str]) -> str:
    return f"results/{stem}." + (endings[0] if len(endings) == 1 else f"{{{','.join(endings)}}}")


def _rules(results: Results) -> list[str]:
    rule, certificate = results.study.rule, results.certificate
    largest, regime = rule.largest_hidden, rule.regime
    scope = ["Nothing in private/ is for export: it holds person-level and unsuppressed data."]
    if kept_back := [name for name in (PAGE, MANIFEST) if not regime.accepts(name)]:
        scope.append(f"Submit results/ alone: {regime.title} does not accept {' or '.join(kept_back)}.")
    scope.append("A file that is not listed below was not made by multimorbid, and is not covered.")
    if not certificate.holds:
        return [f"{certificate.claim} These files are not ready for export.", *certificate.warnings, *scope]
    return [
        *certificate.warnings,
        f"{certificate.claim} A hidden count is an empty cell. No count is rounded down into the hidden range.",
        f"A condition that 1 to {largest} people have is not named, and is left out of the models.",
        "The first row of flow.csv is the sum of the cells shown below it, so subtraction gives no hidden count.",
        f"In characteristics.csv rare levels are pooled as Other. If that is still {largest} people or fewer, they"
        " are counted with the commonest level. Bands have round edges and open ends.",
        f"Shares and rates are divided after their counts are rounded to {ROUND_TO}. No minimum or maximum is given.",
        "Figures and the report are drawn from the tables and models in results/ alone, after these rules.",
        *scope,
    ]


def _entry(results: Results, listed: dict[str, Any]) -> tuple[str, str]:
    """The files of a table or model, and how it was treated."""
    stem, _, ending = listed["file"].rpartition(".")
    largest, holds = results.study.rule.largest_hidden, results.certificate.holds
    if ending != "csv":
        return _files(stem, [ending]), listed["about"] + " A fitted model, with no row of data." * holds
    treatments = {
        "counts": "Hidden or rounded: {}.",
        "shares": "Made from rounded counts: {}.",
        "support": f"A row is left out if it rests on 1 to {largest} people ({{}}).",
        "estimates": f"Blank where they rest on 1 to {largest}: {{}}.",
        "sums": "Where one part of a sum is hidden, so is the smallest of the others ({}).",
        "running": f"A row is left out if it adds 1 to {largest} to the row before ({{}}).",
    }
    applied = [text.format(", ".join(listed[kind])) for kind, text in treatments.items() if listed[kind]]
    parts = [listed["about"], _rows(results, results[stem])]
    parts += (applied or ["It holds estimates, and no count of people."]) * holds
    return _files(stem, list(in_parts(results[stem], results.study.rule))), " ".join(parts)


def _rows(results: Results, table: pd.DataFrame) -> str:
    rule, rows = results.study.rule, words.counted(len(table), "row")
    if (parts := len(in_parts(table, rule))) == 1:
        return f"{rows}."
    return f"One table of {rows} in {parts} files, as {rule.regime.title} allows {rule.regime.most_rows:,} a file."
