"""The report as one HTML file that asks nothing of the network."""

import re
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from multimorbid.report import words
from multimorbid.report.figure import Figure
from multimorbid.report.methods import methods
from multimorbid.report.renderer import ID
from multimorbid.report.results import Results
from multimorbid.report.sections import SIMULATED, Section, figures_of
from multimorbid.report.statement import STATEMENT

_HALF_PAGE = 490


class _Picture(NamedTuple):
    svg: Markup
    width: float
    is_wide: bool


def page(results: Results, sections: list[Section], title: str | None, scripts: bool) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("assets")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["inline"] = _inline
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    banners = [note for note in results.study.notes("cohort") if note.startswith(SIMULATED)]
    size = f" in {words.counted(results.people, 'person', 'people')}" if results.people > 0 else ""
    return environment.get_template("report.html").render(
        title=title or f"Patterns of multimorbidity{size}",
        byline=f"Made with multimorbid {version('multimorbid')}. {results.certificate.claim}",
        banners=banners + results.certificate.warnings,
        sections=sections,
        numbers={name: number for number, name in enumerate(figures_of(sections), start=1)},
        methods=methods(results),
        statement=STATEMENT,
        scripts=scripts,
    )


def _inline(figure: Figure) -> _Picture:
    """Vega has escaped the text. Its ids start afresh in each picture, so on one page they need a prefix."""
    svg = ID.sub(rf"\g<1>{figure.name}-\g<2>", figure.svg)
    width = float(re.findall(r' width="([\d.]+)"', svg[: svg.index(">")])[0])
    return _Picture(Markup(svg), width, width > _HALF_PAGE)
