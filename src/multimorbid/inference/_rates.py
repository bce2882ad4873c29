"""A rate from its logarithm, for the kernels."""

from typing import Any

import numpy as np

from multimorbid.compute.vectors import exp, inlined
from multimorbid.network import FASTEST_RATE

_LARGEST = np.float32(np.log(FASTEST_RATE))


@inlined
def rate_from(log_rate: Any) -> Any:
    """As `network.rates_from`, of a float32 or a `Vector`."""
    return exp(min(log_rate, _LARGEST))
