"""Who was studied."""

import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimorbid.report import words
from multimorbid.report.figure import Figure
from multimorbid.report.marks import GREY, HALF, INK, PALE, SOFT, Spec, category, cut_at, mark, number, plot, raw
from multimorbid.report.results import Results

_COMMONEST = 15
_MOST_LEVELS = 10
_LINE = 15


def cohort_figures(results: Results) -> Iterator[Figure]:
    yield _flow(results["flow"])
    if len(results["conditions"]):
        yield _commonest(results)
    if len(results["characteristics"]):
        yield _characteristics(results["characteristics"])


def _flow(flow: pd.DataFrame) -> Figure:
    boxes, lines, top = [], [], 0.0
    for place, row in enumerate(flow.itertuples()):
        is_end = place in (0, len(flow) - 1)
        sizes = [(row.people, "person", "people"), (row.events, "record")]
        if getattr(row, "deaths", 0) != 0:  # Study format 1 did not count them.
            sizes.append((row.deaths, "death"))
        if not is_end and all(size[0] == 0 for size in sizes):
            continue
        amounts = words.capital(", ".join(words.counted(*size) for size in sizes if is_end or size[0] != 0))
        left, text = 0 if is_end else 50, textwrap.wrap(words.capital(row.step), 56)
        height = _LINE * (len(text) + 1) + 14
        boxes.append({"left": left, "top": top, "bottom": top + height, "fill": "#e8f1f8" if is_end else "#ffffff"})
        for line, content in enumerate([*text, amounts]):
            lines.append({"x": left + 10, "y": top + 15 + _LINE * line, "text": content, "bold": line == len(text)})
        top += height + (10 if len(flow) > 2 else 30)
    frames = pd.DataFrame(boxes).assign(middle=lambda box: (box["top"] + box["bottom"]) / 2)
    spine = pd.DataFrame({"top": [frames["bottom"].iloc[0]], "bottom": [frames["top"].iloc[-1]]})
    span = {"y": raw("top"), "y2": {"field": "bottom"}}
    font = {"type": "text", "align": "left", "fontSize": 12, "fontWeight": {"expr": "datum.bold ? 'bold' : 'normal'"}}
    head = {"type": "point", "shape": "triangle-down", "color": GREY, "size": 70, "x": 25, "yOffset": -4, "aria": False}
    layers = [
        mark({"type": "rule", "x": 25, "aria": False}, spine, **span),
        mark(head, spine, y=raw("bottom")),
        mark({"type": "rule", "x": 25, "x2": 50, "aria": False}, frames[1:-1], y=raw("middle")),
        mark(
            {"type": "rect", "stroke": PALE, "cornerRadius": 5, "x2": HALF + 60, "aria": False},
            frames,
            x=raw("left"),
            fill=raw("fill", "nominal"),
            **span,
        ),
        mark(font, pd.DataFrame(lines).eval("detail = text"), x=raw("x"), y=raw("y"), text={"field": "text"}),
    ]
    caption = "What was read, what was left out and why, and what was kept."
    if flow.isna().any(axis=None):
        caption += " “A few” stands for a hidden count, which the first box leaves out."
    spec = plot(*layers, width=HALF + 60, height=float(frames["bottom"].max()))
    return Figure("flow", "From the source to the cohort", caption, flow, spec)


def _commonest(results: Results) -> Figure:
    conditions = results["conditions"]
    rows = conditions.sort_values("people", ascending=False, kind="stable").head(_COMMONEST)
    spec = _share_bars(rows.assign(level=rows["condition"].map(results.label)), width=250)
    title = "The commonest conditions" if len(conditions) > _COMMONEST else "The conditions"
    return Figure("conditions", title, "People who ever have each, from before or during observation.", rows, spec)


def _characteristics(table: pd.DataFrame) -> Figure:
    table = table.astype({"level": "str"})
    size = table.groupby("characteristic")["people"].rank(method="first", ascending=False)
    rows = table[size <= _MOST_LEVELS]
    bars = [
        _share_bars(levels, width=190, largest=rows["share"].max(), title=words.capital(str(name)))
        for name, levels in rows.groupby("characteristic", sort=False)
    ]
    columns = [{"vconcat": bars[start::3], "spacing": 16} for start in range(min(3, len(bars)))]
    caption = "People at each level. Disclosure control pools rare levels, and shares may not add up to 100%."
    if len(rows) < len(table):
        caption += f" Only the {_MOST_LEVELS} commonest levels of each are drawn."
    return Figure("characteristics", "Who is in the cohort", caption, rows, {"hconcat": columns, "spacing": 20})


def _share_bars(rows: pd.DataFrame, width: int, largest: float | None = None, title: str | None = None) -> Spec:
    text = rows["people"].map(words.count) + " (" + rows["share"].map(words.percent) + ")"
    drawn = rows[["level", "share"]].assign(text=text, detail=rows["level"] + ": " + text)
    top = np.nan_to_num(largest or rows["share"].max(), nan=1) * width / (width - 90)
    at = {
        "y": category("level", axis=cut_at(18) | {"minExtent": 100} if title else cut_at(38)),
        "x": number("share", axis=None, stack=None, scale={"domain": [0, top]}),
    }
    label = {"type": "text", "align": "left", "dx": 5, "color": SOFT, "aria": False}
    bars = mark({"type": "bar", "height": 11}, drawn, **at), mark(label, drawn, **at, text={"field": "text"})
    heading = {
        "text": words.shortened(title or "", width, 13),
        "anchor": "start",
        "frame": "group",
        "fontSize": 12,
        "color": INK,
    }
    return plot(*bars, width=width, height={"step": 18}) | ({"title": heading} if title else {})
