"""Rounding to significant digits."""

import numpy as np
from numpy.typing import ArrayLike

_EXACT_POWERS = 22  # Of ten, in double precision.


def to_digits(values: ArrayLike, digits: ArrayLike) -> np.ndarray:
    """Each is the number that its digits would be read as, so that it is written with no more."""
    values, digits = np.broadcast_arrays(np.asarray(values, float), digits)
    with np.errstate(all="ignore"):
        decimals = digits - 1 - np.floor(np.log10(np.abs(values)))
        unit = 10.0 ** np.abs(decimals)
        rounded = np.where(decimals > 0, np.rint(values * unit) / unit, np.rint(values / unit) * unit)
    extreme = ~(np.abs(decimals) <= _EXACT_POWERS)
    rounded[extreme] = [
        float(f"{value:.{kept}g}") for value, kept in zip(values[extreme], digits[extreme], strict=True)
    ]
    return rounded
