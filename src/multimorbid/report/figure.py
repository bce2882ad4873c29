"""A figure: one definition that gives SVG, PNG, PDF, an Altair chart, and the numbers behind it."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import vl_convert

from multimorbid.compute import current, map_tasks
from multimorbid.errors import InputError
from multimorbid.report import renderer
from multimorbid.report.marks import THEME, Spec
from multimorbid.report.words import printable
from multimorbid.study.disclosure import write_csv

if TYPE_CHECKING:
    from multimorbid.report.network import NetworkDiagram

_PNG_SCALE = 3
_MOST_RENDERERS = 4
_FIGURES_WORTH_A_PROCESS = 5


@dataclass(frozen=True, eq=False)
class Figure:
    name: str
    """Its key in `figures`, and the stem of its files."""
    title: str
    caption: str
    data: pd.DataFrame = field(repr=False)
    """The numbers that are drawn."""
    spec: Spec = field(repr=False)
    """Vega-Lite."""
    network: "NetworkDiagram | None" = field(default=None, repr=False)

    @cached_property
    def svg(self) -> str:
        return renderer.to_svg(self._json)

    @property
    def chart(self) -> Any:
        """The figure as an Altair chart, to restyle or combine."""
        import altair

        return altair.Chart.from_json(self._json)

    def save(self, path: str | Path) -> None:
        """Write the picture (.svg, .png, .pdf), its numbers (.csv) or, for a network, its graph (.graphml)."""
        path = Path(path)
        match path.suffix.lower():
            case ".svg":
                path.write_text(self.svg, encoding="utf-8")
            case ".png":
                path.write_bytes(vl_convert.svg_to_png(self.svg, scale=_PNG_SCALE))
            case ".pdf":
                path.write_bytes(vl_convert.svg_to_pdf(self.svg))
            case ".csv":
                write_csv(self.data, path)
            case ".graphml" if self.network:
                self.network.write_graphml(path)
            case _:
                raise InputError(f"Cannot write {path.name}. Use .svg, .png, .pdf, .csv or, for a network, .graphml.")

    @property
    def _json(self) -> str:
        # A control character in a label would abort the renderer, and the process with it.
        return json.dumps(printable(self.spec) | {"config": THEME})

    def _repr_svg_(self) -> str:
        return self.svg


def draw_together(figures: list[Figure]) -> None:
    """Fill in each figure's `svg` on several cores. The renderer holds the GIL, so that takes processes."""
    workers = min(current().threads, _MOST_RENDERERS, len(figures) // _FIGURES_WORTH_A_PROCESS)
    if workers > 1:
        list(map_tasks(_draw_apart, [figures[start::workers] for start in range(workers)], label="Drawing figures"))


def _draw_apart(figures: list[Figure]) -> None:
    specs = json.dumps([figure._json for figure in figures])
    drawn = subprocess.check_output([sys.executable, "-P", renderer.__file__], input=specs, text=True)
    for figure, svg in zip(figures, json.loads(drawn), strict=True):
        vars(figure)["svg"] = svg
