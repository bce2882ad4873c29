"""Which measurements count, and for how long."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from multimorbid import limits
from multimorbid.settings.base import Settings, setting


def by_name(items: Iterable[str]) -> dict[str, str]:
    """From NAME=VALUE items. A value with no name is filed under ""."""
    parts = (item.rpartition("=") for item in items)
    return {name.strip(): value.strip() for name, _, value in parts}


def range_in(text: str) -> tuple[float, float]:
    low, high = text.split(":")
    return float(low.strip() or -math.inf), float(high.strip() or math.inf)


def _years(item: str) -> None:
    try:
        is_valid = 0 < float(item.rpartition("=")[2]) <= limits.AGE
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError("Give a number of years above 0, as in 2 for every measurement or sbp=2 for one.")


def _range(item: str) -> None:
    name, _, bounds = item.rpartition("=")
    try:
        low, high = range_in(bounds)
    except ValueError:
        low = high = math.nan
    if not (name.strip() and low <= high):
        raise ValueError("Write NAME=LOW:HIGH, as in sbp=60:260. Either end may be left out.")


def named(item: str) -> None:
    if not all(part.strip() for part in item.partition("=")):
        raise ValueError("Write the measurement's name first, then an equals sign.")


@dataclass(kw_only=True, repr=False, eq=False)
class MeasurementSettings(Settings):
    valid_for: tuple[str, ...] = setting(
        (), "Years for which a measurement holds: 2 for all, or sbp=2. Default: until the next.", check=_years
    )
    valid_range: tuple[str, ...] = setting(
        (), "NAME=LOW:HIGH: values of a measurement outside this are impossible, as in sbp=60:260.", check=_range
    )
    units: tuple[str, ...] = setting(
        (), "NAME=UNIT: the unit to keep a measurement in, as in hdl=mmol/L. Default: the commonest.", check=named
    )
