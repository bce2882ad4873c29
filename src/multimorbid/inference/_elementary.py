"""Functions for the kernels that vectorise, which the C library's do not. They take a float32 or a `Vector`."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from multimorbid.network import FASTEST_RATE

_LARGEST = np.float32(np.log(FASTEST_RATE))
_LEAST = np.float32(-60)  # The series fails below this, where the result is as good as 0.
_TAYLOR = tuple(np.float32(1 / np.prod(np.arange(1.0, power + 1))) for power in range(7))


@register_jitable(forceinline=True, fastmath={"contract"})
def exp(value: Any) -> Any:
    """The Taylor series at a 64th of `value`, squared six times. Good to 10⁻⁵ of the result from −20 to 20."""
    small = max(value, _LEAST) * np.float32(1 / 64)
    result = _TAYLOR[6] * small + _TAYLOR[5]
    for power in range(4, -1, -1):
        result = result * small + _TAYLOR[power]
    for _ in range(6):
        result *= result
    return result


@register_jitable(forceinline=True, fastmath={"contract"})
def rate_from(log_rate: Any) -> Any:
    """As `network.rates_from`."""
    return exp(min(log_rate, _LARGEST))
