"""The report as one HTML file that asks nothing of the network."""

import io
import re
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from multimorbid.report import words
from multimorbid.report.checklists import checklists
from multimorbid.report.drawing import Drawings
from multimorbid.report.figure import Figure
from multimorbid.report.methods import methods
from multimorbid.report.renderer import ID
from multimorbid.report.results import Results
from multimorbid.report.search import search_terms
from multimorbid.report.sections import SIMULATED, Section, figures_of
from multimorbid.report.statement import STATEMENT
from multimorbid.study.disclosure import write_csv

_HALF_PAGE = 490  # In pixels. A wider figure has a row to itself.


class _Picture(NamedTuple):
    svg: Markup
    width: float
    is_wide: bool


def page(results: Results, sections: list[Section], drawings: Drawings, title: str | None, scripts: bool) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("assets")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["inline"] = partial(_inline, drawings)
    environment.filters["csv"] = partial(_csv, results)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    banners = [note for note in results.study.notes("cohort") if note.startswith(SIMULATED)]
    size = f" in {words.counted(results.people, 'person', 'people')}" if results.people > 0 else ""
    numbers = {name: number for number, name in enumerate(figures_of(sections), start=1)}
    places = {name: f"Figure {number}" for name, number in numbers.items()} | {"methods": "Methods", "limits": "Limits"}
    places |= {section.anchor: section.title for section in sections if section.parts or section.views}
    return environment.get_template("report.html").render(
        title=title or f"Patterns of multimorbidity{size}",
        byline=f"Made with multimorbid {version('multimorbid')}. {results.certificate.claim}",
        banners=banners + results.certificate.warnings,
        sections=sections,
        places=places,
        evidence={section.anchor: _evidence(section) for section in sections},
        labels=results.labels,
        anchors={name: f"condition-{place}" for place, name in enumerate(results.subjects, start=1)},
        terms={name: search_terms(name, results.label(name)) for name in results.subjects},
        checklists=checklists(set(places), predicts="risks" in places or "auc_summary" in places),
        methods=methods(results),
        statement=STATEMENT,
        scripts=scripts,
    )


def _evidence(section: Section) -> list[str]:
    """The figures that a finding leads to."""
    drawn = list(figures_of([section]))
    return [name for name in section.shown_in if name in drawn] or drawn[:1]


def _csv(results: Results, figure: Figure) -> str:
    text = io.StringIO()
    write_csv(results.with_labels(figure.data), text)
    return text.getvalue()


def _inline(drawings: Drawings, figure: Figure) -> _Picture:
    """Vega has escaped the text. Its ids start afresh in each picture, so on one page they need a prefix."""
    svg = ID.sub(rf"\g<1>{figure.name}-\g<2>", drawings.svg(figure))
    width = float(re.findall(r' width="([\d.]+)"', svg[: svg.index(">")])[0])
    return _Picture(Markup(svg), width, width > _HALF_PAGE)
