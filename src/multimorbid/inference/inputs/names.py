"""Conditions as users name them, with the time since each began."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import numpy as np

from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.network import Network
from multimorbid.settings.base import split_names

Names = str | Iterable[str]
Held = Names | Mapping[str, float | None]
"""Such as `"a,b@0.5"`, `["a", "b@0.5"]` or `{"a": None, "b": 0.5}`."""

SEPARATORS = ";|,"


def held_in(network: Network, have: Held, ignore: Collection[str] = ()) -> dict[int, float]:
    """By its place, the years since each condition began. Names and labels count in any case; `ignore` is in lower."""
    held: dict[int, float] = {}
    spellings = spellings_of(network)

    def is_name(text: str) -> bool:
        return text.casefold() in spellings or text.casefold() in ignore

    def add(name: str, since: Any) -> None:
        if name.casefold() in spellings or name.casefold() not in ignore:
            place, years = place_of(network, name), years_since_of(since, name)
            if held.setdefault(place, years) != years:
                raise InputError(f"{name} is given twice, with different times. Give only the time since it began.")

    def add_all(text: str, separators: str) -> None:
        """A label may hold a separator, so text is split only where it is no name."""
        name, at, since = map(str.strip, text.rpartition("@"))
        if is_name(text):
            add(text, None)
        elif at and is_name(name) and not any(separator in since for separator in separators):
            add(name, since)
        elif separators:
            for part in split_names(text, [*spellings, *ignore]) if separators == "," else text.split(separators[0]):
                add_all(part.strip(), separators[1:])
        elif text:
            raise _unknown(network, name or text)

    if isinstance(have, Mapping):
        for name, since in have.items():
            add(str(name).strip(), since)
    else:
        for text in map(str, [have] if isinstance(have, str) else have):
            add_all(text.strip(), SEPARATORS)
    return held


def years_since_of(value: Any, name: str) -> float:
    """Infinite where no time is given."""
    try:
        years = np.inf if value is None or value != value else float(value)
    except (TypeError, ValueError):
        years = np.nan
    if isinstance(value, bool | np.bool_) or not (0 <= years <= limits.AGE or years == np.inf):
        raise InputError(
            f"The time of {name} is the years since it began, such as 0 for today or 0.5, and cannot be {value!r}."
        )
    return years


def places_of(network: Network, names: Names) -> list[int]:
    held = held_in(network, names)
    if dated := [network.conditions[place] for place, since in held.items() if since < np.inf]:
        raise InputError(f"Only a condition that the person has takes a time. Give {dated[0]} without one here.")
    return list(held)


def place_of(network: Network, name: str) -> int:
    if name in network.conditions:
        return network.conditions.index(name)
    if name.casefold() not in spellings_of(network):
        raise _unknown(network, name)
    return spellings_of(network)[name.casefold()]


def _unknown(network: Network, name: str) -> InputError:
    spellings = spellings_of(network)
    indices = [spellings[close] for close in get_close_matches(name.casefold(), spellings, n=5, cutoff=0)]
    within = [place for spelling, place in spellings.items() if name.casefold() in spelling]
    ranges = [place for place, span in enumerate(network.conditions) if span[:3] <= name.upper()[:3] <= span[4:7]]
    nearest = list(dict.fromkeys(ranges[:2] * any(map(str.isdigit, name)) + within[:3] + indices))[:5]
    names = (dict.fromkeys([network.conditions[place], network.labels[place]]) for place in nearest)
    return InputError(f"The model has no condition {name!r}. The nearest are: {'; '.join(map(' '.join, names))}.")


def spellings_of(network: Network) -> dict[str, int]:
    return _spellings(network.labels, network.conditions)


@lru_cache(maxsize=4)
def _spellings(*lists: tuple[str, ...]) -> dict[str, int]:
    return {name.casefold(): place for names in lists for place, name in enumerate(names)}
