"""A table with a row for each person, checked and turned into arrays."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multimorbid.errors import InputError
from multimorbid.inference.course import allowed_for
from multimorbid.inference.question import completed, level_of, number_of, places_of, spellings_of, variables_of
from multimorbid.network import Network
from multimorbid.network.factors import as_level
from multimorbid.progress import log

LISTS = ("have", "conditions")
ANSWERS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True)
ANSWERS |= dict.fromkeys(["0", "0.0", "false", "f", "no", "n"], False)


class People(NamedTuple):
    person: pd.Series
    profiles: dict[str, np.ndarray]
    states: np.ndarray | None
    """People × conditions, or `None` if the table says nothing of conditions."""


def people_in(network: Network, table: Any, ignore: Iterable[str] = ()) -> People:
    """`table` is a pandas, Polars or Arrow table. Without a `person` column, its index identifies the rows."""
    table = table if isinstance(table, pd.DataFrame) else table.to_pandas()
    if table.empty:
        raise InputError("The table of people has no rows.")
    variables, conditions = variables_of(network), spellings_of(network)
    spelt = {variable.casefold(): variable for variable in variables}
    person, ignored = pd.Series(table.index), set(map(str.casefold, [ignore] if isinstance(ignore, str) else ignore))
    profiles, states, unused, listed = {}, np.zeros((len(table), len(network.conditions)), bool), [], False
    for name, column in table.items():
        key = str(name).strip().casefold()
        if key == "person":
            person = column.reset_index(drop=True)
        elif variable := spelt.get(key):
            if levels := variables[variable]:
                profiles[variable] = _read(column, partial(level_of, variable=variable, levels=levels), None, object)
            else:
                profiles[variable] = _read(column, partial(number_of, variable=variable), np.nan, float)
        elif key in conditions:
            place = network.conditions.index(str(name)) if name in network.conditions else conditions[key]
            states[:, place] |= _read(column, _flag, False, bool)
            listed = True
        elif key in LISTS:
            states |= _listed(network, column, ignored)
            listed = True
        else:
            close = get_close_matches(key, [*conditions, *spelt], n=1, cutoff=0.8)
            unused.append(f"{name}" + (f" (is it {close[0]}?)" if close else ""))
    if unused:
        log.warning(f"The model does not use these columns: {', '.join(unused)}.")
    _refuse_other_sex(network, profiles, states)
    return People(person, completed(network, profiles, len(table)), states if listed else None)


def _read(column: pd.Series, parse: Callable[[Any], Any], missing: Any, kind: type) -> np.ndarray:
    if kind is float and pd.api.types.is_numeric_dtype(column) and not np.isinf(column).any():
        return column.to_numpy(float, na_value=np.nan)
    codes, values = pd.factorize(column)
    parsed = []
    for code, value in enumerate(values):
        try:
            parsed.append(parse(value) if str(value).strip() else missing)
        except InputError as error:
            raise InputError(f"Column {column.name}, row {np.argmax(codes == code) + 1}: {error}") from None
    return np.array([*parsed, missing], kind)[codes]


def _flag(value: Any) -> bool:
    text = as_level(value).strip().casefold()
    if text not in ANSWERS:
        raise InputError(f"a condition is 1 or 0 (or yes or no), not {value!r}.")
    return ANSWERS[text]


def _listed(network: Network, column: pd.Series, ignore: set[str]) -> np.ndarray:
    def state(names: Any) -> np.ndarray:
        flags = np.zeros(len(network.conditions), bool)
        flags[places_of(network, names if isinstance(names, tuple) else as_level(names), ignore)] = True
        return flags

    hashable = column.map(lambda names: tuple(names) if pd.api.types.is_list_like(names) else names)
    return _read(hashable, state, state(()), bool)


def _refuse_other_sex(network: Network, profiles: dict[str, np.ndarray], states: np.ndarray) -> None:
    barred = states & ~allowed_for(network, profiles, len(states))
    if barred.any():
        row, place = np.argwhere(barred)[0]
        raise InputError(
            f"Row {row + 1}: only people of sex {network.sex[place]} can have {network.conditions[place]}."
        )
