"""Answers as data frames."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.inference.batch import estimates_of
from multimorbid.inference.inputs.names import Names, places_of
from multimorbid.inference.inputs.profiles import extrapolated, supported_ranges
from multimorbid.inference.inputs.question import Question
from multimorbid.inference.people import People
from multimorbid.network import DEATH, Network
from multimorbid.outputs import first_few
from multimorbid.progress import log
from multimorbid.settings.base import split_names

_MOST_ROWS = 50_000_000
_ORDER = ("present", "present_low", "present_high", "ever", "ever_low", "ever_high", "error")


def outcomes_of(network: Network, only: Names = ()) -> list[int]:
    """The conditions, and death if it is modelled, or those of them in `only`."""
    count = len(network.conditions)
    names = split_names(only, (*network.conditions, *network.labels))
    if not names:
        return list(range(count + network.possible[-1]))
    conditions = [name for name in names if name.strip().casefold() != DEATH or not network.possible[-1]]
    return places_of(network, conditions) + [count] * (len(conditions) < len(names))


def rows_of(
    network: Network,
    question: Question,
    years: np.ndarray,
    columns: Mapping[str, np.ndarray],
    held: Sequence[str] | None = None,
) -> pd.DataFrame:
    """A row for each outcome and year, from `columns` of years × outcomes, or of `held` × years × outcomes."""
    count, repeats = len(network.conditions) + network.possible[-1], len(held) if held else 1
    beyond = extrapolated(network, question.profile, 1, question.timeline(years)[0] if question.later else years)[0]
    if question.later:
        beyond = np.full(len(years), beyond.any())
    table = {"condition": np.tile(np.repeat((*network.conditions, DEATH)[:count], len(years)), repeats)}
    if held:
        table["held"] = np.repeat(held, count * len(years))
    table["years"] = np.tile(years, count * repeats)
    table |= {name: values[..., :count].swapaxes(-1, -2).flatten() for name, values in columns.items()}
    table["extrapolated"] = np.tile(beyond, count * repeats)
    if not (silent := _without_a_rate(network, range(count))):
        return pd.DataFrame(table, copy=False)
    known = np.append(question.states.all(axis=0), False)[:count] | ~np.isin(range(count), silent)
    return pd.DataFrame(table, copy=False)[np.tile(known.repeat(len(years)), repeats)].reset_index(drop=True)


def people_table(
    network: Network,
    person: pd.Series,
    people: People,
    years: np.ndarray,
    outcomes: list[int],
    draws: int,
    samples: int,
    seed: int,
) -> pd.DataFrame:
    """A row for each person, outcome and year. Those whom the data do not support keep their rows, with no risks."""
    count, each = len(people), len(outcomes) * len(years)
    advice = "Ask for fewer years, name some conditions with --only, or split the file."
    limits.refuse_above(_MOST_ROWS, count * each, "rows to predict", advice)
    if samples < 1:
        raise InputError("Give at least one sample a person.")
    states = people.states
    unsupported = _unsupported(network, people)
    columns = estimates_of(network, people, years, outcomes, draws, samples, seed)
    for values in columns.values():
        values[unsupported] = np.nan
    beyond = extrapolated(network, people.profiles, count, years) | unsupported[:, None]
    codes, identifiers = pd.factorize(person)
    names = [(*network.conditions, DEATH)[outcome] for outcome in outcomes]
    table = {
        "person": pd.Categorical.from_codes(codes.astype(np.int32).repeat(each), identifiers),
        "condition": pd.Categorical.from_codes(
            np.tile(np.arange(len(names), dtype=np.int16).repeat(len(years)), count), names
        ),
        "years": np.tile(years, count * len(outcomes)),
        **{name: columns[name].ravel() for name in _ORDER if name in columns},
        "extrapolated": np.repeat(beyond, len(outcomes), axis=0).ravel(),
    }
    risks = pd.DataFrame(table, copy=False)
    if not (silent := _without_a_rate(network, outcomes)):
        return risks
    known = np.column_stack([states, np.zeros(count, bool)])[:, outcomes] | ~np.isin(outcomes, silent)
    return risks[known.ravel().repeat(len(years))].reset_index(drop=True)


def _without_a_rate(network: Network, outcomes: Sequence[int]) -> list[int]:
    """Conditions whose rate a fit could not estimate. That is no risk of 0, so only their holders get a row."""
    if not network.uncertainty:  # A written network means its zeros.
        return []
    places = [place for place in outcomes if place < len(network.conditions) and not network.possible[place]]
    if places:
        names = first_few([network.conditions[place] for place in places])
        log.warning(f"These had too few onsets for a rate, so no risk of getting them is given: {names}.")
    return places


def _unsupported(network: Network, people: People) -> np.ndarray:
    """Who has no age, or one outside the data, where the model needs it."""
    if "age" not in network.design.variables:
        return np.zeros(len(people), bool)
    age, (low, high) = people.profiles["age"], supported_ranges(network)["age"]
    outside = ~((low <= age) & (age <= high))
    if outside.any():
        log.warning(
            f"No risks are given for {outside.sum():,} of the people, first in row {outside.argmax() + 1}: "
            f"their age is missing or outside the model's {low:g} to {high:g}."
        )
    return outside
