"""Which numbers cannot be real, where the user has not said."""

import numpy as np

from multimorbid.cohort.measurements.catalogue import BINS, PLACEHOLDERS
from multimorbid.tables import key

ANYTHING = (-np.inf, np.inf)
# Well outside anything seen in a living adult or child. What comes in several units need only be above zero.
_RANGES = {
    "sbp sysbp bpsys systolic systolicbp systolicpressure systolicbloodpressure": (30.0, 350.0),
    "dbp diabp bpdia diastolic diastolicbp diastolicpressure diastolicbloodpressure": (10.0, 250.0),
    "bmi bodymassindex": (8.0, 200.0),
    "pulse heartrate": (10.0, 350.0),
    "weight height waist chol cholesterol totalcholesterol hdl ldl triglycerides glucose hba1c creatinine": (
        1e-9,
        np.inf,
    ),
}
_MOST = 0.8  # A standardised or logged variable of the same name has half its values outside, or more.
_NEXT_TO_NONE = 0.001  # A few mistyped values must not make a code such as 999 look real.


def usual_range(name: str, histogram: np.ndarray) -> tuple[float, float]:
    """That of a well-known measurement, if its values show it to be in the usual unit."""
    low, high = next((bounds for names, bounds in _RANGES.items() if key(name) in names.split()), ANYTHING)
    return (low, high) if histogram[(low <= BINS) & (high >= BINS)].sum() >= _MOST * histogram.sum() else ANYTHING


def placeholders(histogram: np.ndarray) -> list[float]:
    """Those of the usual codes for "not known" that lie twice as far from zero as nearly all the other values."""
    return [code for code in PLACEHOLDERS if histogram[BINS / code > 0.5].sum() < _NEXT_TO_NONE * histogram.sum()]


def median(histogram: np.ndarray) -> float:
    order = np.argsort(BINS)
    return float(BINS[order[np.searchsorted(np.cumsum(histogram[order]), histogram.sum() / 2)]])
