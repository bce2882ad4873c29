"""People's covariates along a grid of time, as they age."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from multimorbid.inference.frames import frame_of
from multimorbid.network import FASTEST_RATE, Network
from multimorbid.network.design import CLOCKS

Profiles = Mapping[str, np.ndarray]
"""A value of each variable for each person."""

EXACT_CONDITIONS = 16
MIDDLE = np.array([0.5])


class Course(NamedTuple):
    widths: np.ndarray
    """Years in each step."""
    marks: np.ndarray
    """For each time asked for, the number of steps before it."""
    baseline: np.ndarray
    """People × steps × points in a step × baseline columns."""
    modifiers: np.ndarray
    possible: np.ndarray
    """People × transitions: those that are modelled and open to the person's sex."""
    row: np.ndarray
    """For each person, their place in those three. People with one profile may share a place."""

    @property
    def times(self) -> np.ndarray:
        """The years to each mark."""
        return np.append(0, self.widths.cumsum())[self.marks]


def course_of(
    network: Network, profiles: Profiles, people: int, times: np.ndarray, longest: float, points: np.ndarray = MIDDLE
) -> Course:
    """Steps of at most `longest` years that end on each of the rising `times`, read at `points` (0 to 1) of each."""
    edges = np.union1d(np.arange(0.0, times[-1], longest) if np.isfinite(longest) else 0.0, times)
    widths = edges[1:] - edges[:-1]
    years_on = (edges[:-1, None] + widths[:, None] * points).ravel()
    shape = (people, len(widths), len(points))
    if network.design.factors:
        columns = {name: np.repeat(values, len(years_on)) for name, values in profiles.items()}
        if "age" in columns:
            columns.setdefault("entry_age", columns["age"])
        columns |= {clock: (profiles[clock][:, None] + years_on).ravel() for clock in CLOCKS if clock in profiles}
        baseline, modifiers = network.design.columns(columns)
    else:
        baseline = modifiers = np.ones((people * len(years_on), 1))
    possible = network.possible[None].repeat(people, axis=0)
    possible[:, : len(network.conditions)] &= allowed_for(network, profiles, people)
    return Course(
        widths,
        np.searchsorted(edges, times),
        baseline.reshape(*shape, baseline.shape[1]),
        modifiers.reshape(*shape, modifiers.shape[1]),
        possible,
        np.arange(people),
    )


def longest_step(network: Network, years: float) -> float:
    """Rates that never change need no steps."""
    return years if network.design.varies_in_time else np.inf


def allowed_for(network: Network, profiles: Profiles, people: int) -> np.ndarray:
    """People × conditions: who can have each."""
    if "sex" in profiles and any(network.sex):
        return network.allowed(frame_of({"sex": profiles["sex"]}))
    return np.ones((people, len(network.conditions)), bool)


def rates_while(network: Network, course: Course, state: np.ndarray) -> np.ndarray:
    """Steps × transitions: the first person's rates if they stayed in `state`, at risk of each or not."""
    log_rates = network.log_rates(course.baseline[0, :, 0], course.modifiers[0, :, 0], state[None])
    return np.minimum(np.exp(log_rates), FASTEST_RATE) * course.possible[0]


def mean_decay(hazard: np.ndarray) -> np.ndarray:
    """The mean of exp(−t) for t from 0 to `hazard`."""
    hazard = np.maximum(hazard, 1e-30)
    return -np.expm1(-hazard) / hazard


class Marginals(NamedTuple):
    """Each is people × times × outcomes, with death last. Its `present` is its `ever`."""

    present: np.ndarray
    ever: np.ndarray
    error: np.ndarray
    """The larger Monte Carlo standard error of the two."""
