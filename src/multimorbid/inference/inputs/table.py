"""A table with a row for each person, checked and turned into arrays."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimorbid import limits
from multimorbid.cohort import counting
from multimorbid.errors import InputError
from multimorbid.inference.course import allowed_for
from multimorbid.inference.inputs.names import SEPARATORS, held_in, place_of, spellings_of, years_since_of
from multimorbid.inference.inputs.profiles import level_of, number_of, typical_for, variables_of, with_typical
from multimorbid.inference.people import People
from multimorbid.network import Network
from multimorbid.network.factors import as_level
from multimorbid.progress import log

LISTS = ("have", "conditions")
SINCE = "years_since_"
"""Put before a condition's name, for a column of the years since it began."""
ANSWERS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True)
ANSWERS |= dict.fromkeys(["0", "0.0", "false", "f", "no", "n"], False)


def as_frame(table: Any) -> pd.DataFrame:
    """From a pandas, Polars or Arrow table."""
    if not isinstance(table, pd.DataFrame) and not hasattr(table, "to_pandas"):
        raise InputError(f"People are given as a table or a cohort, not as {type(table).__name__}.")
    frame = table if isinstance(table, pd.DataFrame) else table.to_pandas()
    if frame.empty:
        raise InputError("The table of people has no rows.")
    return frame


class TableReader:
    """Settles what each column of a table means, once, and then reads any run of its rows.

    `ignore` has conditions to pass over, and levels to count as the average.
    """

    def __init__(self, network: Network, table: pd.DataFrame, ignore: Iterable[str] = ()) -> None:
        self._network, self._levels = network, variables_of(network)
        self._ignore = set(map(str.casefold, [ignore] if isinstance(ignore, str) else ignore))
        conditions, spelt = spellings_of(network), {variable.casefold(): variable for variable in self._levels}
        self._person: int | None = None
        self._variables: dict[int, str] = {}
        self._flags: dict[int, int] = {}
        self._times: dict[int, int] = {}
        self._lists: list[int] = []
        self._understood: dict[str, dict[int, float]] = {}
        self.unused: list[str] = []
        for column, name in enumerate(str(name).strip() for name in table.columns):
            key = name.casefold()
            if key == "person":
                self._person = column
            elif key in spelt:
                self._variables[column] = spelt[key]
            elif key in conditions:
                self._flags[column] = place_of(network, name)
            elif key in LISTS:
                self._lists.append(column)
            elif key.startswith(SINCE) and key.removeprefix(SINCE) not in self._ignore:
                self._times[column] = place_of(network, name[len(SINCE) :])
            else:
                close = get_close_matches(key, [*conditions, *spelt], n=1, cutoff=0.8)
                self.unused.append(name + (f" (is it {close[0]}?)" if close else ""))
        if self.unused:
            log.warning(f"The model does not use these columns: {', '.join(self.unused)}.")
        self._typical = typical_for(network, self._variables.values())
        self.lists_conditions = bool(self._flags or self._times or self._lists)

    def read(self, table: pd.DataFrame, first_row: int = 0) -> tuple[pd.Series, People]:
        """Identifiers, from the index if no column is called `person`, and people."""
        columns = [column for _, column in table.items()]
        profiles = {name: self._variable(columns[column], name, first_row) for column, name in self._variables.items()}
        years_since = np.full((len(table), len(self._network.conditions)), np.nan, np.float32)
        for column in self._lists:
            rows, indices, years = self._listed(columns[column], first_row)
            np.fmin.at(years_since.reshape(-1), rows * years_since.shape[1] + indices, years.astype(np.float32))
        for column, place in self._flags.items():
            years_since[_read(columns[column], _flag, False, first_row) & np.isnan(years_since[:, place]), place] = (
                np.inf
            )
        for column, place in self._times.items():
            years_since[:, place] = np.fmin(years_since[:, place], self._time(columns[column], place, first_row))
        people = People(with_typical(profiles, self._typical, len(table)), years_since)
        self._refuse_other_sex(people, first_row)
        return pd.Series(table.index) if self._person is None else columns[self._person].reset_index(drop=True), people

    def _variable(self, column: pd.Series, variable: str, first_row: int) -> np.ndarray:
        if not (levels := self._levels[variable]):
            if pd.api.types.is_numeric_dtype(column) and not np.isinf(column).any():
                return column.to_numpy(float, na_value=np.nan)
            return _read(column, partial(number_of, variable=variable), np.nan, first_row)
        return _read(column, partial(level_of, variable=variable, levels=levels, ignore=self._ignore), None, first_row)

    def _time(self, column: pd.Series, place: int, first_row: int) -> np.ndarray:
        if pd.api.types.is_float_dtype(column) and column.dropna().between(0, limits.AGE).all():
            return column.to_numpy(float, na_value=np.nan)
        return _read(column, partial(years_since_of, name=self._network.conditions[place]), np.nan, first_row)

    def _listed(self, column: pd.Series, first_row: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, condition and years since onset of each entry. Arrow cuts the text up, so few pieces differ."""
        names = "".join([*spellings_of(self._network), *self._ignore])
        if not isinstance(column.dtype, pd.StringDtype):
            column = pd.Series([_as_text(value) for value in column], name=column.name, dtype="str")
        items, rows = pa.table({"": column})[0].cast(pa.string()).combine_chunks(), np.arange(len(column))
        for separator in SEPARATORS:
            if separator not in names:
                parts = pc.split_pattern(items, separator)
                items, rows = pc.list_flatten(parts), rows[pc.list_parent_indices(parts).to_numpy()]
        years = np.zeros(len(items))
        if "@" not in names and pc.any(pc.match_substring(items, "@")).as_py():
            items, years = _times_taken_out(items)
        codes, distinct = pd.factorize(items.to_pandas())
        held: list[dict[int, float]] = [*_parsed(column.name, distinct, codes, first_row + rows, self._held), {}]
        lengths = np.array([len(each) for each in held])
        entry = np.repeat((lengths.cumsum() - lengths)[codes], lengths[codes]) + counting(lengths[codes])
        indices = np.array([place for each in held for place in each], int)
        since = np.array([since for each in held for since in each.values()], float)
        return rows.repeat(lengths[codes]), indices[entry], since[entry] + years.repeat(lengths[codes])

    def _held(self, text: str) -> dict[int, float]:
        """Each part of a table repeats the same few texts, a plain and a dated one for each spelling."""
        held = self._understood.get(text) or held_in(self._network, text, self._ignore)
        if len(self._understood) < 4 * len(self._network.conditions):
            self._understood[text] = held
        return held

    def _refuse_other_sex(self, people: People, first_row: int) -> None:
        network = self._network
        barred = people.states & ~allowed_for(network, people.profiles, len(people))
        if barred.any():
            row, place = np.argwhere(barred)[0]
            raise InputError(
                f"Row {first_row + row + 1}: only people of sex {network.sex[place]} can have "
                f"{network.conditions[place]}."
            )


def _times_taken_out(items: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """`b@0.5` as `b@0` and 0.5. Anything less plain is left as it is, with 0."""
    parts = pc.split_pattern(items.fill_null(""), "@")
    firsts, lasts = parts.offsets.to_numpy()[:-1], parts.offsets.to_numpy()[1:] - 1
    times = parts.values.take(lasts)
    plain = pc.and_(pc.match_substring_regex(times, r"^\d\d?(\.\d*)?$"), pa.array(lasts == firsts + 1))
    dated = pc.binary_join_element_wise(parts.values.take(firsts), "0", "@")
    return pc.if_else(plain, dated, items), pc.if_else(plain, times, "0").cast(pa.float64()).to_numpy()


def _as_text(value: Any) -> str | None:
    if isinstance(value, dict):
        return ";".join(name if pd.isna(since) else f"{name}@{since}" for name, since in value.items())
    if pd.api.types.is_list_like(value):
        return ";".join(map(as_level, value))
    return None if pd.isna(value) else as_level(value)


def _read(column: pd.Series, parse: Callable[[Any], Any], missing: Any, first_row: int) -> np.ndarray:
    codes, values = pd.factorize(column)
    rows = first_row + np.arange(len(column))
    parsed = _parsed(column.name, values, codes, rows, lambda value: parse(value) if str(value).strip() else missing)
    return np.array([*parsed, missing], type(missing))[codes]


def _parsed(
    name: Any, values: Iterable[Any], codes: np.ndarray, rows: np.ndarray, parse: Callable[[Any], Any]
) -> list[Any]:
    parsed = []
    for code, value in enumerate(values):
        try:
            parsed.append(parse(value))
        except InputError as error:
            raise InputError(f"Column {name}, row {rows[np.argmax(codes == code)] + 1}: {error}") from None
    return parsed


def _flag(value: Any) -> bool:
    text = as_level(value).strip().casefold()
    if text not in ANSWERS:
        raise InputError(f"a condition is 1 or 0 (or yes or no), not {value!r}.")
    return ANSWERS[text]
