"""Fewer digits for estimates that are no closed form of counts, so that counts cannot be worked back from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from multimorbid.compute import to_digits

Derived = dict[str, Callable[[pd.DataFrame], pd.Series]]
_LEAST_BOUND = 1e-6  # A smaller p-value tells a reader nothing more, and its exponent would follow the counts.
_FURTHER_DIGIT_FROM = (100, 10_000)  # Counts whose own relative errors are 10% and 1%.


@dataclass(frozen=True)
class Precision:
    """Makes entries for `Table.derived`, which change nothing where control is off."""

    largest_hidden: int

    def digits(self, digits: int, *columns: str) -> Derived:
        return self._each(partial(to_digits, digits=digits), columns)

    def suited_to(self, count: str, *columns: str) -> Derived:
        """As many digits as a count's own error leaves meaningful. One person more or fewer seldom changes them."""

        def changed(name: str, table: pd.DataFrame) -> pd.Series:
            digits = 2 + np.searchsorted(_FURTHER_DIGIT_FROM, table[count].fillna(0), side="right")
            return pd.Series(to_digits(table[name], digits), table.index)

        return {name: partial(changed, name) for name in columns if self.largest_hidden}

    def decimals(self, decimals: int, *columns: str) -> Derived:
        return self._each(lambda values: values.round(decimals) + 0.0, columns)  # Never minus zero.

    def upper_bound(self, *columns: str) -> Derived:
        """For a p-value or q-value: rounded up to one digit."""

        def raised(values: np.ndarray) -> np.ndarray:
            values = np.maximum(values, _LEAST_BOUND)
            unit = 10 ** np.floor(np.log10(values))
            return (np.ceil((values / unit).round(9)) * unit).round(9)

        return self._each(raised, columns)

    def _each(self, change: Callable[[np.ndarray], np.ndarray], columns: tuple[str, ...]) -> Derived:
        def changed(name: str, table: pd.DataFrame) -> pd.Series:
            return pd.Series(change(table[name].to_numpy(float)), table.index)

        return {name: partial(changed, name) for name in columns if self.largest_hidden}
