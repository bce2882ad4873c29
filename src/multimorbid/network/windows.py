"""Time since a condition began, cut into windows."""

from typing import Any

import numpy as np

ABSENT, LONG_STANDING, FIRST_WINDOW = 0, 1, 2
"""The stages of a condition. The later windows follow the first, and a true or false is a stage too."""


def stage_count(windows: tuple[float, ...]) -> int:
    return FIRST_WINDOW + len(windows)


def stages_of(present: Any, years_since: Any, windows: tuple[float, ...]) -> np.ndarray:
    """`windows` holds the years at which each ends. An unknown time since onset is long-standing."""
    window = np.searchsorted(windows, years_since, side="right")
    return (np.where(window < len(windows), FIRST_WINDOW + window, LONG_STANDING) * present).astype(np.int8)
