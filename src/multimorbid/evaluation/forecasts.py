"""A network's predictions at landmarks, and what it cannot say of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimorbid.compute import map_tasks
from multimorbid.evaluation.landmarks import Landmarks
from multimorbid.inference import People, risks_of
from multimorbid.inference.exact.independent import is_independent
from multimorbid.network import Network
from multimorbid.network.factors import as_level
from multimorbid.outputs import first_few

# Trajectories a landmark × conditions. Fewer conditions make trajectories cheaper, and each one's path matters more.
_TRAJECTORY_BUDGET, _FEWEST_TRAJECTORIES = 2_048, 32
# Whether a condition is still there at a visit is read off the trajectories, and so takes more of them than an onset.
_MORE_FOR_A_PANEL = 4
# In half a week, a rate that doubles every seven years of age moves by a thousandth.
_WEEKS = 52
_TURNED_AT_ONCE = 256  # Rows that stay in the cache.


def network_risks(network: Network, landmarks: Landmarks, seed: int) -> np.ndarray:
    """Times × outcomes × rows, from what was known at each landmark. A condition that it lacks is taken as absent."""
    known = landmarks.profiles
    profiles = {name: known[name].to_numpy() for name in known if name == "sex" or name in network.design.variables}
    places = [network.conditions.index(name) for name in landmarks.conditions]
    if not landmarks.is_panel and set(profiles) <= {"age", "sex"} and is_independent(network):
        risks = _by_age_and_sex(network, known[list(profiles)], landmarks.times, [*places, -1])
        np.maximum(risks[:, :-1], landmarks.have.T == 1, out=risks[:, :-1])
        return risks
    years_since = np.full((len(landmarks), len(network.conditions)), np.nan, np.float32)
    years_since[:, places] = landmarks.years_since
    size = max(_FEWEST_TRAJECTORIES, _TRAJECTORY_BUDGET // len(network.conditions))
    size *= _MORE_FOR_A_PANEL if landmarks.is_panel else 1
    starts = People(profiles, years_since)
    risks = risks_of(network, starts, landmarks.times, "present" if landmarks.is_panel else "ever", size, seed)
    turned = np.empty((len(landmarks.times), len(places) + 1, len(risks)), risks.dtype)

    def turn(first: int) -> None:
        rows = slice(first, first + _TURNED_AT_ONCE)
        turned[..., rows] = risks[rows].take([*places, -1], axis=2).transpose(1, 2, 0)

    list(map_tasks(turn, range(0, len(risks), _TURNED_AT_ONCE)))
    return turned


def _by_age_and_sex(network: Network, profiles: pd.DataFrame, times: np.ndarray, outcomes: list[int]) -> np.ndarray:
    """Times × outcomes × rows, for people with no conditions. Those of one sex and week of age are worked out once."""
    if "age" in profiles:
        profiles = profiles.assign(age=(profiles["age"] * _WEEKS).round() / _WEEKS)
    keys = pd.util.hash_pandas_object(profiles.assign(anyone=0), index=False)
    _, first, twin = np.unique(keys, return_index=True, return_inverse=True)
    nothing = np.full((len(first), len(network.conditions)), np.nan, np.float32)
    distinct = People({name: profiles[name].to_numpy()[first] for name in profiles}, nothing)
    return risks_of(network, distinct, times).transpose(1, 2, 0).take(outcomes, axis=1).take(twin, axis=2)


def transitions_to(network: Network, conditions: tuple[str, ...]) -> np.ndarray:
    """The transition that leads to each of these conditions, and last to death."""
    onsets = np.arange(len(network.possible))[network.numbering.onsets]
    return np.append(onsets[[network.conditions.index(name) for name in conditions]], network.numbering.death)


def unknown_levels(network: Network, landmarks: Landmarks) -> list[tuple[str, str, int]]:
    """The variable, the level and its people, for each level that the model has no coefficient for."""
    found = []
    for name, levels in network.design.variables.items():
        if levels:
            people = landmarks.rows["person"].groupby(landmarks.profiles[name], observed=True).nunique()
            found += [
                (name, as_level(level), count) for level, count in people.items() if as_level(level) not in levels
            ]
    return found


def notes_on_levels(unknown: pd.DataFrame) -> Iterator[str]:
    for name, levels in unknown.groupby("variable", sort=False)["level"]:
        yield f"The model lacks these levels of {name}, and takes them as the average: {first_few(levels.tolist())}."
