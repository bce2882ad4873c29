"""What a user says of one person, checked and turned into arrays."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.inference.course import EXACT_CONDITIONS, Profiles, allowed_for, course_of
from multimorbid.network import DEATH, Network
from multimorbid.network.design import CLOCKS
from multimorbid.network.factors import as_level
from multimorbid.progress import log
from multimorbid.settings.base import split_names

Names = str | Iterable[str]
Observations = Mapping[float, Mapping[str, bool]]
"""By years from now, whether the person has each of some conditions, or `death`."""
Evidence = Mapping[int, np.ndarray]
"""By place among the times, 1, 0 or −1 (not said) for each condition and then death."""

_LIKELY_STARTS = 32_768
_SEXES = {"female": "f", "woman": "f", "male": "m", "man": "m"}


class Question(NamedTuple):
    profile: Profiles
    states: np.ndarray
    """The states that the person may be in now × conditions."""
    weights: np.ndarray
    later: dict[float, np.ndarray]
    seed: int

    def timeline(self, years: np.ndarray) -> tuple[np.ndarray, Evidence]:
        """`years` and the times of the evidence in one rising list, and the evidence by its place there."""
        times = np.union1d(years, list(self.later))
        return times, {int(np.searchsorted(times, time)): observed for time, observed in self.later.items()}


def ask(
    network: Network,
    have: Names,
    profile: Mapping[str, Any] | None,
    unknown: Names = (),
    given: Observations | None = None,
    seed: int = 0,
) -> Question:
    person = one_profile(network, profile or {})
    held, open_ = places_of(network, have), places_of(network, unknown)
    if both := set(held) & set(open_):
        raise InputError(f"{network.conditions[min(both)]} cannot be both held and unknown.")
    for place in held:
        if network.sex[place] and "sex" in person and person["sex"][0] == {"F": "M", "M": "F"}[network.sex[place]]:
            raise InputError(f"Only people of sex {network.sex[place]} can have {network.conditions[place]}.")
    state = np.zeros((1, len(network.conditions)), bool)
    state[0, held] = True
    states, weights = _completions(network, person, state, open_, seed) if open_ else (state, np.ones(1))
    return Question(person, states, weights, observed_at(network, given or {}), seed)


def horizons(years: float | Sequence[float]) -> np.ndarray:
    """The distinct years, rising."""
    try:
        values = np.unique(np.asarray(years, float))
    except (TypeError, ValueError):
        values = np.zeros(0)
    if not (len(values) and values[0] >= 0 and values[-1] <= limits.AGE):
        raise InputError(f"Years ahead must be one or more numbers from 0 to {limits.AGE}, not {years!r}.")
    return values


def places_of(network: Network, names: Names, ignore: Collection[str] = ()) -> list[int]:
    """The conditions with these names or labels, in any letter case. `ignore` is in lower case."""
    places: list[int] = []
    exact, spellings = _places(network.conditions), spellings_of(network)

    def add(name: str, separators: str) -> None:
        """A label may hold a separator, so text is split only where it is no name."""
        if name in exact or name.casefold() in spellings:
            places.append(exact[name] if name in exact else spellings[name.casefold()])
        elif name and name.casefold() not in ignore:
            if not separators:
                raise _unknown(network, name)
            for part in split_names(name, [*spellings, *ignore]) if separators == "," else name.split(separators[0]):
                add(part.strip(), separators[1:])

    for name in map(str, [names] if isinstance(names, str) else names):
        add(name.strip(), ";|,")
    return list(dict.fromkeys(places))


def place_of(network: Network, name: str) -> int:
    if name in network.conditions:
        return network.conditions.index(name)
    if name.casefold() not in spellings_of(network):
        raise _unknown(network, name)
    return spellings_of(network)[name.casefold()]


def _unknown(network: Network, name: str) -> InputError:
    spellings = spellings_of(network)
    places = [spellings[close] for close in get_close_matches(name.casefold(), spellings, n=5, cutoff=0)]
    within = [place for spelling, place in spellings.items() if name.casefold() in spelling]
    ranges = [place for place, span in enumerate(network.conditions) if span[:3] <= name.upper()[:3] <= span[4:7]]
    nearest = list(dict.fromkeys(ranges[:2] * any(map(str.isdigit, name)) + within[:3] + places))[:5]
    names = (dict.fromkeys([network.conditions[place], network.labels[place]]) for place in nearest)
    return InputError(f"The model has no condition {name!r}. The nearest are: {'; '.join(map(' '.join, names))}.")


def spellings_of(network: Network) -> dict[str, int]:
    return _spellings(network.labels, network.conditions)


@lru_cache(maxsize=4)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


@lru_cache(maxsize=4)
def _spellings(*lists: tuple[str, ...]) -> dict[str, int]:
    return {name.casefold(): place for names in lists for place, name in enumerate(names)}


def observed_at(network: Network, observations: Observations) -> dict[float, np.ndarray]:
    """Whoever is seen with or without a condition is alive then, unless `death` is given too."""
    later = {}
    for time, values in observations.items():
        observed = np.append(np.full(len(network.conditions), -1), 0)
        for name, value in values.items():
            if value not in (0, 1):
                raise InputError(f"{name} at {time} years must be true or false, not {value!r}.")
            observed[-1 if name.casefold() == DEATH else place_of(network, name)] = value
        if values:
            later[float(horizons(time)[0])] = observed
    return later


def variables_of(network: Network) -> dict[str, tuple[str, ...] | None]:
    """What a profile may hold. Age and sex are welcome even where no rate depends on them."""
    return {"age": None, "sex": ("F", "M")} | network.design.variables


def level_of(value: object, variable: str, levels: tuple[str, ...]) -> str:
    """The level that `value` spells, in any letter case."""
    text = as_level(value).strip()
    if text in levels:
        return text
    spelt = {level.casefold(): level for level in levels}
    for spelling in (text.casefold(), _SEXES.get(text.casefold()), text.removesuffix(".0")):
        if spelling in spelt:
            return spelt[spelling]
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
    profile = completed(network, profile, 1)
    for variable, (low, high) in supported_ranges(network).items():
        if variable in profile and variable != "year" and not low <= profile[variable][0] <= high:
            raise InputError(
                f"The model rests on {variable} from {low:g} to {high:g}, and {profile[variable][0]:g} is outside that."
            )
    return profile


def completed(network: Network, profiles: dict[str, np.ndarray], people: int) -> dict[str, np.ndarray]:
    """With typical values for the variables that were left out, which the user is told of."""
    design = network.design
    if "entry_age" in design.variables and "entry_age" not in profiles and "age" in profiles:
        profiles = profiles | {"entry_age": profiles["age"]}
    absent = [variable for variable in design.variables if variable not in profiles]
    if needed := [variable for variable in absent if variable not in design.typical]:
        raise InputError(f"The model needs a value for: {', '.join(needed)}.")
    if absent:
        assumed = ", ".join(f"{variable}={as_level(design.typical[variable])}" for variable in absent)
        log.warning(f"Not given, so taken as typical of the data: {assumed}.")
    return profiles | {variable: _same_for_all(design.typical[variable], people) for variable in absent}


def supported_ranges(network: Network) -> dict[str, tuple[float, float]]:
    return {"age": (0.0, float(limits.AGE))} | network.design.ranges


def extrapolated(network: Network, profiles: Profiles, people: int, years: np.ndarray) -> np.ndarray:
    """People × years: where age, calendar year or a covariate lies beyond the data. Warns if there is any."""
    beyond = np.zeros((people, len(years)), bool)
    for name, (low, high) in network.design.ranges.items():
        if name in profiles:
            outside = (profiles[name][:, None] < low) | (profiles[name][:, None] + years * (name in CLOCKS) > high)
            if outside.any():
                log.warning(
                    f"The data cover {name} {low:g} to {high:g}. Rows marked `extrapolated` reach beyond that, "
                    f"where rates are held as at the nearest {name}."
                )
            beyond |= outside
    return beyond


def number_of(value: Any, variable: str) -> float:
    try:
        if np.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{variable} must be a number, not {value!r}.")


def _same_for_all(value: str | float, people: int) -> np.ndarray:
    return np.full(people, value, object if isinstance(value, str) else float)


def _completions(
    network: Network, profile: Profiles, state: np.ndarray, unknown: list[int], seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """States that agree with what is known, weighted by the network of the initial state (or equally, without one)."""
    allowed = allowed_for(network, profile, 1)[0]
    unknown = [place for place in unknown if allowed[place]]
    listed = 2 ** len(unknown) <= _LIKELY_STARTS or len(network.conditions) <= EXACT_CONDITIONS
    states = np.repeat(state, 2 ** len(unknown) if listed else _LIKELY_STARTS, axis=0)
    if listed:
        states[:, unknown] = np.arange(len(states))[:, None] >> np.arange(len(unknown)) & 1
    if network.initial is None:
        if not listed:
            states[:, unknown] = np.random.default_rng(seed).random((len(states), len(unknown))) < 0.5
        return states, np.full(len(states), 1 / len(states))
    columns = course_of(network, profile, 1, np.ones(1), np.inf, np.zeros(1)).baseline[0, 0]
    rng, log_weights = np.random.default_rng(seed), np.zeros(len(states))
    for place in network.initial.order:
        chance = network.initial.probability(place, columns, states).clip(1e-12, 1 - 1e-12)
        if place in unknown and not listed:
            states[:, place] = rng.random(len(states)) < chance
        else:
            log_weights += np.log(np.where(states[:, place], chance, 1 - chance))
    weights = np.exp(log_weights - log_weights.max())
    return states, weights / weights.sum()
