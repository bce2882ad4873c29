"""Small charts that the page's template draws. There are hundreds, and Vega would take minutes over them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from multimorbid.report.marks import COLOURS

_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 340, 24, 190


class Point(NamedTuple):
    x: float
    y: float
    low: float
    high: float
    detail: str


class Series(NamedTuple):
    name: str
    colour: str
    points: list[Point]


class Sketch(NamedTuple):
    """All positions are in pixels."""

    title: str
    caption: str
    x_title: str
    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[int, str]]
    series: list[Series]
    is_calibration: bool
    """Its points are not joined, and both axes have one scale, with a diagonal."""


def sketch(
    title: str, caption: str, x_title: str, series: dict[str, list[Point]], is_calibration: bool = False
) -> Sketch:
    points = [point for own in series.values() for point in own]
    across = [point.x for point in points]
    y_ticks = _ticks(0, max([point.high for point in points] + across * is_calibration))
    x_ticks = y_ticks if is_calibration else _ticks(min(across) - 1, max(across) + 1)
    x, y = _scale(x_ticks, _LEFT, _RIGHT), _scale(y_ticks, _BOTTOM, _TOP)
    placed = [
        Series(name, colour, [Point(x(at.x), y(at.y), y(at.low), y(at.high), at.detail) for at in own])
        for (name, own), colour in zip(series.items(), COLOURS, strict=False)
    ]
    x_axis, y_axis = (
        [(place(tick), f"{100 * tick:g}%" if is_calibration else f"{tick:g}") for tick in ticks]
        for place, ticks in ((x, x_ticks), (y, y_ticks))
    )
    return Sketch(title, caption, x_title, x_axis, y_axis, placed, is_calibration)


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that reach past both ends."""
    span = high - low or 1
    power = 10 ** np.floor(np.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 5.5)
    return (np.arange(np.floor(low / step), np.ceil((low + span) / step) + 1) * step).tolist()


def _scale(ticks: list[float], start: int, end: int) -> Callable[[float], int]:
    return lambda value: round(start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0]))
