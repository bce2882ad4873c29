"""What a user says of one person, checked and turned into arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.inference.course import allowed_for, columns_at
from multimorbid.inference.exact.joint import EXACT_CONDITIONS, Evidence
from multimorbid.inference.inputs.names import Held, Names, held_in, place_of, places_of
from multimorbid.inference.inputs.profiles import one_profile
from multimorbid.inference.people import People, Profiles
from multimorbid.network import DEATH, Network

Observations = Mapping[float, Mapping[str, bool]]
"""By years from now, whether the person has each of some conditions, or `death`."""

_LIKELY_STARTS = 32_768  # Combinations of unknown conditions are listed up to this many, and beyond that are drawn.


class Question(NamedTuple):
    profile: Profiles
    states: np.ndarray
    """The states that the person may be in now × conditions."""
    weights: np.ndarray
    years_since: np.ndarray
    """For each condition, if the person has it. Infinite where no time was given."""
    later: dict[float, np.ndarray]
    seed: int

    @property
    def likeliest(self) -> People:
        return People.having(self.profile, self.states[[self.weights.argmax()]], self.years_since)

    def timeline(self, years: np.ndarray) -> tuple[np.ndarray, Evidence]:
        """`years` and the times of the evidence in one rising list, and the evidence by its place there."""
        times = np.union1d(years, list(self.later))
        return times, {int(np.searchsorted(times, time)): observed for time, observed in self.later.items()}


def ask(
    network: Network,
    have: Held,
    profile: Mapping[str, Any] | None,
    unknown: Names = (),
    given: Observations | None = None,
    seed: int = 0,
) -> Question:
    person = one_profile(network, profile or {})
    held, open_ = held_in(network, have), places_of(network, unknown)
    if both := set(held) & set(open_):
        raise InputError(f"{network.conditions[min(both)]} cannot be both held and unknown.")
    state, years_since = np.zeros((1, len(network.conditions)), bool), np.full(len(network.conditions), np.inf)
    state[0, list(held)], years_since[list(held)] = True, list(held.values())
    if len(barred := np.flatnonzero(state & ~allowed_for(network, person, 1))):
        raise InputError(f"Only people of sex {network.sex[barred[0]]} can have {network.conditions[barred[0]]}.")
    states, weights = _completions(network, person, state, open_, seed) if open_ else (state, np.ones(1))
    return Question(person, states, weights, years_since, observed_at(network, given or {}), seed)


def horizons(years: float | Sequence[float]) -> np.ndarray:
    """The distinct years, rising."""
    try:
        values = np.unique(np.asarray(years, float))
    except (TypeError, ValueError):
        values = np.zeros(0)
    if not (len(values) and values[0] >= 0 and values[-1] <= limits.AGE):
        raise InputError(f"Years ahead must be one or more numbers from 0 to {limits.AGE}, not {years!r}.")
    return values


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
    columns = columns_at(network, profile, np.zeros(1))[0]
    rng, log_weights = np.random.default_rng(seed), np.zeros(len(states))
    for place in network.initial.order:
        chance = network.initial.probability(place, columns, states).clip(1e-12, 1 - 1e-12)
        if place in unknown and not listed:
            states[:, place] = rng.random(len(states)) < chance
        else:
            log_weights += np.log(np.where(states[:, place], chance, 1 - chance))
    weights = np.exp(log_weights - log_weights.max())
    return states, weights / weights.sum()
