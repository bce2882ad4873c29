"""A figure: one definition that gives SVG, PNG, PDF, an Altair chart, and the numbers behind it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import vl_convert

from multimorbid.errors import InputError
from multimorbid.report import renderer
from multimorbid.report.marks import THEME, Spec
from multimorbid.report.words import printable
from multimorbid.study.disclosure import write_csv

if TYPE_CHECKING:
    from multimorbid.report.network import NetworkDiagram

_PNG_SCALE = 3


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
        return renderer.to_svg(self.vega_lite)

    @property
    def chart(self) -> Any:
        """The figure as an Altair chart, to restyle or combine."""
        import altair

        return altair.Chart.from_json(self.vega_lite)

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

    @cached_property
    def vega_lite(self) -> str:
        """The specification with the house style, as JSON."""
        # A control character in a label would abort the renderer, and the process with it.
        return json.dumps(printable(self.spec) | {"config": THEME})

    def _repr_svg_(self) -> str:
        return self.svg
