"""Whole cohorts drawn from a network."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.inference.course import allowed_for, batch_course, columns_at, course_of, longest_step
from multimorbid.inference.people import People, Profiles
from multimorbid.inference.sampling.sampler import no_tilt, sample, without_deaths
from multimorbid.inference.wiring import wiring_of
from multimorbid.network import Levels, Network

_STEP = 0.25  # Years between changes of age, as for one person's risks.
_CHUNK_CELLS = 4_000_000  # Keeps a thread's arrays to some tens of megabytes.
_WRITTEN_AGES = 40.0, 80.0  # A written network has no data to take ages from.


class Futures(NamedTuple):
    """One trajectory for each person. Nobody dies in it: weight whatever is counted by `alive`."""

    alive: np.ndarray
    """Years × people: the chance of having lived so long on that trajectory."""
    present: np.ndarray
    """Years × people × conditions."""


def typical_people(network: Network, count: int, years: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Ages spread evenly over those of the data, levels in their shares, and other numbers at their typical value."""
    design = network.design
    low, high = design.ranges.get("age", _WRITTEN_AGES)
    age = rng.uniform(low, max(high - years, low), count)
    profiles = {"age": age, "sex": rng.choice(["F", "M"], count).astype(object)}
    for factor in design.inputs:
        if isinstance(factor, Levels):
            shares = np.array(factor.centre[: len(factor.levels) - 1])
            shares = np.append(max(1 - sum(factor.centre), 0), shares) if shares.any() else np.ones(len(shares) + 1)
            profiles[factor.variable] = rng.choice(factor.levels, count, p=shares / shares.sum()).astype(object)
        elif factor.variable == "entry_age":
            profiles["entry_age"] = age
        elif factor.variable != "age":
            profiles[factor.variable] = np.full(count, design.typical.get(factor.variable, 0.0))
    return profiles


def first_states(network: Network, profiles: Profiles, people: int, rng: np.random.Generator) -> np.ndarray:
    """From the network of the initial state. Without one, nobody starts with anything."""
    count = len(network.conditions)
    if network.initial is None:
        return np.zeros((people, count), bool)
    columns = columns_at(network, profiles, np.zeros(people))[0]
    return network.initial.sample(columns, allowed_for(network, profiles, people), rng)


def simulate_cohort(
    network: Network, person: pd.Series, people: People, years: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Events and people in the plain table format. A long-standing condition is recorded at the `start_age`."""
    numbering, profiles = network.numbering, people.profiles
    age = profiles.get("age", np.zeros(len(people)))
    row, time, transition = _events(network, people, years, rng)
    died = transition == numbering.death
    death = np.full(len(people), np.nan)
    death[row[died]] = time[died]

    holder, held = np.nonzero(people.states)
    began = -np.nan_to_num(people.years_since[holder, held], posinf=0.0)
    row, time, transition = (
        np.append(holder, row[~died]),
        np.append(began, time[~died]),
        np.append(held, transition[~died]),
    )
    changes = pd.DataFrame({"row": row, "condition": numbering.node[transition], "age": age[row] + time})
    changes["resolved"] = changes.groupby(["row", "condition"])["age"].shift(-1)
    onsets = changes[~numbering.is_remission[transition]].sort_values(["row", "age"], kind="stable")
    events = pd.DataFrame(
        {
            "person": person.to_numpy()[onsets["row"]],
            "code": np.array(network.conditions)[onsets["condition"]],
            "age": onsets["age"].to_numpy(),
        }
    )
    if network.remits:
        events["resolved"] = onsets["resolved"].to_numpy()
    covariates = {name: values for name, values in profiles.items() if name not in ("age", "entry_age", "year")}
    ages = {"start_age": age, "end_age": age + np.fmin(death, years), "death_age": age + death}
    return events, pd.DataFrame({"person": person} | ages | covariates)


def carry_forward(network: Network, people: People, years: np.ndarray, seed: int | np.ndarray) -> Futures:
    """At each of the rising `years`. With one `seed`, two networks differ by little more than their rates do."""
    wiring, rng = wiring_of(network), np.random.default_rng(seed)
    alive = np.ones((len(years), len(people)), np.float32)
    present = np.repeat(people.states[None], len(years), axis=0)
    later = years > 0
    for rows in _chunks(network, len(people), len(years) + years[-1]):
        course = batch_course(network, people[rows], years)
        thresholds = rng.standard_exponential((len(course.row), 1, len(wiring.columns)), np.float32)
        totals, _ = sample(
            network, wiring, course, people[rows], thresholds, course.row[:, None], without_deaths(course, wiring)
        )
        weights = totals.present[:, 0].swapaxes(0, 1)[later]
        alive[later, rows], present[later, rows] = weights[..., -1], weights[..., network.numbering.onsets] > 0
    return Futures(alive, present)


def _events(
    network: Network, people: People, years: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    wiring, pieces = wiring_of(network), []
    for rows in _chunks(network, len(people), 1 + years / _STEP):
        some = people[rows]
        course = course_of(network, some.profiles, len(some), np.array([years]), longest_step(network, _STEP))
        thresholds = rng.standard_exponential((len(some), 1, len(wiring.columns)), np.float32)
        pools, tilt = course.row[:, None], no_tilt(course, wiring)
        paths = sample(network, wiring, course, some, thresholds, pools, tilt, events=32 * len(some))[1]
        pieces.append((rows.start + paths.trajectory, paths.time, paths.transition))
    row, time, transition = map(np.concatenate, zip(*pieces, strict=True))
    return row, time, transition


def _chunks(network: Network, people: int, steps: float) -> list[slice]:
    size = max(1, int(_CHUNK_CELLS / steps / max(len(network.conditions) * (1 + network.remits) + 1, 32)))
    return [slice(first, first + size) for first in range(0, people, size)]
