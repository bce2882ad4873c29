"""Sums for kernels to call. They only read, so the order in which they add depends on the length alone."""

from typing import Any

import numpy as np

from multimorbid.compute.jit import kernel


@kernel(vectorise=True, inline=True)
def total(values: np.ndarray) -> Any:
    running = values.dtype.type(0)
    for at in range(len(values)):
        running += values[at]
    return running


@kernel(vectorise=True, inline=True)
def dot(first: np.ndarray, second: np.ndarray) -> Any:
    running = first.dtype.type(0)
    for at in range(len(first)):
        running += first[at] * second[at]
    return running
