"""Numbers and lists as a reader would say them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

_NOT_IN_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")
_SEXES = {"F": "women", "M": "men", "all": "everyone"}


def count(value: Any) -> str:
    return "hidden" if pd.isna(value) else f"{value:,.0f}"


def counted(value: Any, one: str, many: str | None = None) -> str:
    if pd.isna(value):
        return f"a few {many or one + 's'}"
    return f"{count(value)} {one if value == 1 else many or one + 's'}"


def percent(share: Any) -> str:
    if pd.isna(share):
        return "–"
    if 0 < share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"


def interval(value: float, low: float, high: float, named: str = "95% CI ") -> str:
    return ratio(value) if pd.isna(low) or pd.isna(high) else f"{ratio(value)} ({named}{ratio(low)} to {ratio(high)})"


def chance(risk: float) -> str:
    """To two significant digits, as explorer.js gives it."""
    if risk < 1e-5 or risk >= 0.995:
        return "under 0.001%" if risk < 0.5 else "over 99%"
    return f"{100 * risk:.2g}%"


def chances(risk: float, low: float, high: float, named: str = "") -> str:
    return f"{chance(risk)} ({named}{chance(low)} to {chance(high)})"


@lru_cache
def window(since: float, until: float) -> str:
    """A span of the time since a diagnosis."""
    start, end = (counted(12 * at, "month") if 0 < at < 1 and 12 * at % 1 == 0 else years(at) for at in (since, until))
    if pd.isna(until):
        return f"After {start}" if since else "At any time"
    return f"{start} to {end}" if since else f"Up to {end}"


def years(value: float) -> str:
    return f"{value:g} year" if value == 1 else f"{value:g} years"


def listed(items: Iterable[str]) -> str:
    """Semicolons part the items if any has a comma or an "and" of its own."""
    *most, last = parts = list(items)
    if len(parts) > 1 and any("," in part or " and " in part for part in parts):
        return f"{'; '.join(most)}; and {last}"
    return f"{', '.join(most)} and {last}" if most else last


def in_sentence(label: str) -> str:
    """Without the capital that only began it: "Diabetes", but not "HIV" or "Parkinson's disease"."""
    first = label.split(" ")[0].rstrip(",")
    return label[0].lower() + label[1:] if first.replace("-", "").isalpha() and first[1:].islower() else label


def shortened(text: str, pixels: float, font_size: float = 11) -> str:
    """Cut to fit a width, going by the rough widths of letters in Helvetica."""
    ems = (
        0.28 if c in " ,.'fijlrtI" else 0.56 if c.isascii() and not c.isupper() and c not in "mw" else 0.8 for c in text
    )
    fitting = sum(width * font_size <= pixels for width in accumulate(ems))
    return text if fitting == len(text) else text[: fitting - 2].rstrip() + "…"


def printable(value: Any) -> Any:
    """Text, or a structure that holds some, in built-in types and with spaces for control characters."""
    if isinstance(value, str):
        return _NOT_IN_XML.sub(" ", value)
    if isinstance(value, dict):
        return {key: printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [printable(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def slugs(names: Iterable[str]) -> dict[str, str]:
    """For each name, a part of a file's name that is safe anywhere: numbers, if the names would be confused."""
    made = {name: re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] for name in names}
    are_distinct = len({slug.lower() for slug in made.values() if slug}) == len(made)
    return made if are_distinct else {name: str(place) for place, name in enumerate(made, start=1)}


def stratum(level: str) -> str:
    return _SEXES.get(level, level)
