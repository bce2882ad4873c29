"""People's covariates along a grid of time, as they age."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.inference.people import People, Profiles
from multimorbid.network import Network, rates_from
from multimorbid.network.design import CLOCKS, multiply

MIDDLE = np.array([0.5])
GAUSS_POINTS = 0.5 + np.array([-1.0, 1.0]) * np.sqrt(3) / 6
_NO_BREAKS = np.zeros(0)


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

    @property
    def middles(self) -> np.ndarray:
        """The years to the middle of each step."""
        return self.widths.cumsum() - self.widths / 2


def course_of(
    network: Network,
    profiles: Profiles,
    people: int,
    times: np.ndarray,
    longest: float,
    points: np.ndarray = MIDDLE,
    breaks: np.ndarray = _NO_BREAKS,
) -> Course:
    """Steps of at most `longest` years that end on each of the rising `times`, read at `points` (0 to 1) of each.

    No step lies across any of the `breaks`.
    """
    regular = np.arange(0.0, times[-1], longest) if np.isfinite(longest) else _NO_BREAKS
    edges = np.unique(np.concatenate([[0.0], regular, times, breaks[breaks < times[-1]]]))
    widths = edges[1:] - edges[:-1]
    years_on = np.broadcast_to(edges[:-1, None] + widths[:, None] * points, (people, len(widths), len(points)))
    baseline, modifiers = columns_at(network, profiles, years_on)
    possible = possible_for(network, profiles, people)
    return Course(widths, np.searchsorted(edges, times), baseline, modifiers, possible, np.arange(people))


def batch_course(network: Network, people: People, years: np.ndarray) -> Course:
    """Yearly steps, and shorter ones at first where much may happen in a diagnosis's first window."""
    breaks = np.array(network.windows[:1] if network.design.varies_in_time and network.timed.any() else ())
    return course_of(network, people.profiles, len(people), years, longest_step(network, 1.0), breaks=breaks)


def columns_at(
    network: Network, profiles: Profiles, years_on: np.ndarray, person: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The baseline and modifier columns, along a last axis, at so many years from now.

    `person` says whose each time is. Without it, people lie along the first axis.
    """
    design, now = network.design, dict(profiles)
    if "age" in now:
        now.setdefault("entry_age", now["age"])
    rows, values = (np.indices(years_on.shape)[0] if person is None else person).ravel(), {}
    for place, factor in enumerate(design.factors):
        variables = {each.variable for each in getattr(factor, "factors", [factor])}
        if variables.isdisjoint(CLOCKS):  # It is worked out once for each person.
            values[place] = factor.columns(now).take(rows, axis=0)
        else:
            later = {name: now[name][rows] for name in variables}
            values[place] = factor.columns(
                later | {name: later[name] + years_on.ravel() for name in variables & {*CLOCKS}}
            )
    baseline, modifiers = (
        multiply(columns, values, len(rows)).reshape(*years_on.shape, len(columns))
        for columns in map(design.expand, (design.baseline_terms, design.modifier_terms))
    )
    return baseline, modifiers


def longest_step(network: Network, years: float) -> float:
    """Rates that never change need no steps."""
    return years if network.design.varies_in_time else np.inf


def window_ends(network: Network, years_since: np.ndarray) -> np.ndarray:
    """The years from now at which the conditions of one person pass from one window to the next."""
    ends = np.subtract.outer(network.windows, years_since[network.timed])
    return ends[ends > 0]


def allowed_for(network: Network, profiles: Profiles, people: int) -> np.ndarray:
    """People × conditions: who can have each."""
    if "sex" in profiles and any(network.sex):
        codes, sexes = pd.factorize(profiles["sex"], use_na_sentinel=False)
        return network.allowed(pd.DataFrame({"sex": sexes})).take(codes, axis=0)
    return np.ones((people, len(network.conditions)), bool)


def possible_for(network: Network, profiles: Profiles, people: int) -> np.ndarray:
    possible = network.possible[None].repeat(people, axis=0)
    possible[:, network.numbering.onsets] &= allowed_for(network, profiles, people)
    return possible


def rates_while(network: Network, course: Course, person: People) -> np.ndarray:
    """Steps × transitions: one person's rates if nothing began or ended, at risk of each or not."""
    stages = person.stages(network, course.middles[:, None])
    return (
        rates_from(network.log_rates(course.baseline[0, :, 0], course.modifiers[0, :, 0], stages)) * course.possible[0]
    )


def mean_decay(hazard: np.ndarray) -> np.ndarray:
    """The mean of exp(−t) for t from 0 to `hazard`."""
    hazard = np.maximum(hazard, 1e-30)
    return -np.expm1(-hazard) / hazard


class Marginals(NamedTuple):
    """Each is people × times × outcomes, with death last. Its `present` is its `ever`."""

    present: np.ndarray
    ever: np.ndarray
    error: np.ndarray
    """The larger standard error of the two, from sampling or from approximate equations."""
