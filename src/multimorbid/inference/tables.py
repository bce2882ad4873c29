"""One person's answers as data frames, and which outcomes have rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from multimorbid.inference.inputs.names import Names, places_of
from multimorbid.inference.inputs.profiles import extrapolated
from multimorbid.inference.inputs.question import Question
from multimorbid.network import DEATH, Network
from multimorbid.outputs import first_few
from multimorbid.progress import log
from multimorbid.settings.base import split_names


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
    if not (silent := without_a_rate(network, range(count))):
        return pd.DataFrame(table, copy=False)
    known = np.append(question.states.all(axis=0), False)[:count] | ~np.isin(range(count), silent)
    return pd.DataFrame(table, copy=False)[np.tile(known.repeat(len(years)), repeats)].reset_index(drop=True)


def without_a_rate(network: Network, outcomes: Sequence[int]) -> list[int]:
    """Conditions whose rate a fit could not estimate. That is no risk of 0, so only their holders get a row."""
    if not network.uncertainty:  # A written network means its zeros.
        return []
    indices = [place for place in outcomes if place < len(network.conditions) and not network.possible[place]]
    if indices:
        names = first_few([network.conditions[place] for place in indices])
        log.warning(f"These had too few onsets for a rate, so no risk of getting them is given: {names}.")
    return indices
