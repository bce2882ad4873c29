"""Age and covariates as users give them, and whether the model's data cover them."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.inference.people import Profiles
from multimorbid.network import Network
from multimorbid.network.design import CLOCKS
from multimorbid.network.factors import as_level, numbers
from multimorbid.progress import log

_SEXES = {"female": "f", "woman": "f", "male": "m", "man": "m"}


def variables_of(network: Network) -> dict[str, tuple[str, ...] | None]:
    """What a profile may hold. Age and sex are welcome even where no rate depends on them."""
    return {"age": None, "sex": ("F", "M")} | network.design.variables


def level_of(value: object, variable: str, levels: tuple[str, ...], ignore: Collection[str] = ()) -> str:
    """The level that `value` spells, in any letter case. One in `ignore`, which is in lower case, stays as it is."""
    text = as_level(value).strip()
    if text in levels:
        return text
    spelt = {level.casefold(): level for level in levels}
    for spelling in (text.casefold(), _SEXES.get(text.casefold()), text.removesuffix(".0")):
        if spelling in spelt:
            return spelt[spelling]
    if text.casefold() in ignore:
        return text
    nearest = get_close_matches(text, levels, n=8, cutoff=0)
    raise InputError(f"The model knows no {variable} {text!r}. The nearest are: {', '.join(nearest)}.")


def one_profile(network: Network, given: Mapping[str, Any]) -> Profiles:
    variables = variables_of(network)
    spelt = {variable.casefold(): variable for variable in variables}
    profile: dict[str, np.ndarray] = {}
    for name, value in given.items():
        variable = name if name in variables else spelt.get(name.strip().casefold())
        if variable is None:
            nearest = ", ".join(get_close_matches(name, variables, n=8, cutoff=0))
            raise InputError(f"The model does not use {name!r}. A profile may give: {nearest}.")
        if value is not None and value == value:
            levels = variables[variable]
            known = level_of(value, variable, levels) if levels else number_of(value, variable)
            profile[variable] = _same_for_all(known, 1)
    profile = with_typical(profile, typical_for(network, profile), 1)
    for variable, (low, high) in supported_ranges(network).items():
        if variable in profile and variable != "year" and not low <= profile[variable][0] <= high:
            raise InputError(
                f"The model rests on {variable} from {low:g} to {high:g}, and {profile[variable][0]:g} is outside that."
            )
    return profile


def typical_for(network: Network, given: Collection[str]) -> dict[str, float | str]:
    """Typical values of the variables that were left out, which the user is told of."""
    design, known = network.design, {*given, *["entry_age"] * ("age" in given)}
    absent = [variable for variable in design.variables if variable not in known]
    if needed := [variable for variable in absent if variable not in design.typical]:
        raise InputError(f"The model needs a value for: {', '.join(needed)}.")
    if absent:
        assumed = ", ".join(f"{variable}={as_level(design.typical[variable])}" for variable in absent)
        log.warning(f"Not given, so taken as typical of the data: {assumed}.")
    if design.changing:
        log.warning(f"These are held fixed for the whole prediction, though they change: {', '.join(design.changing)}.")
    return {variable: design.typical[variable] for variable in absent}


def with_typical(profiles: Profiles, typical: Mapping[str, float | str], people: int) -> dict[str, np.ndarray]:
    entering = {"entry_age": profiles["age"]} if "age" in profiles else {}
    return {**entering, **profiles, **{variable: _same_for_all(value, people) for variable, value in typical.items()}}


def supported_ranges(network: Network) -> dict[str, tuple[float, float]]:
    return {"age": (0.0, float(limits.AGE))} | network.design.ranges


def extrapolated(network: Network, profiles: Profiles, people: int, years: np.ndarray) -> np.ndarray:
    """People × years: where age, calendar year or a covariate lies beyond the data. Warns if there is any."""
    beyond = beyond_the_data(network, profiles, years)
    warn_of_extrapolation(network, beyond)
    return np.any([np.zeros((people, len(years)), bool), *beyond.values()], axis=0)


def beyond_the_data(network: Network, profiles: Profiles, years: np.ndarray) -> dict[str, np.ndarray]:
    """People × years, for each variable that lies outside the data for anyone."""
    beyond = {}
    for name, (low, high) in network.design.ranges.items():
        if name in profiles:
            values = numbers(dict(profiles), name)[:, None]
            if (outside := (values < low) | (values + years * (name in CLOCKS) > high)).any():
                beyond[name] = outside
    return beyond


def warn_of_extrapolation(network: Network, variables: Iterable[str]) -> None:
    for name in variables:
        low, high = network.design.ranges[name]
        log.warning(
            f"The data cover {name} {low:g} to {high:g}. Rows marked `extrapolated` reach beyond that, "
            f"where rates are held as at the nearest {name}."
        )


def number_of(value: Any, variable: str) -> float:
    try:
        if np.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{variable} must be a number, not {value!r}.")


def _same_for_all(value: str | float, people: int) -> np.ndarray:
    return np.full(people, value, object if isinstance(value, str) else float)
