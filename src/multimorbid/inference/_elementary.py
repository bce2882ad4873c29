"""Functions for the kernels that vectorise, which the C library's do not."""

import numpy as np

from multimorbid.compute import kernel
from multimorbid.network import FASTEST_RATE

_LARGEST = np.float32(np.log(FASTEST_RATE))
_LEAST = np.float32(-60)
_TAYLOR = tuple(np.float32(1 / np.prod(np.arange(1.0, power + 1))) for power in range(7))


@kernel(vectorise=True, inline=True)
def exp(value: np.float32) -> np.float32:
    """The Taylor series at a 64th of `value`, squared six times. Good to 10⁻⁵ of the result from −20 to 20."""
    small = (value if value > _LEAST else _LEAST) * np.float32(1 / 64)
    result = _TAYLOR[6]
    for power in range(5, -1, -1):
        result = result * small + _TAYLOR[power]
    for _ in range(6):
        result *= result
    return result


@kernel(vectorise=True, inline=True)
def rate_from(log_rate: np.float32) -> np.float32:
    """As `network.rates_from`."""
    return exp(log_rate if log_rate < _LARGEST else _LARGEST)
