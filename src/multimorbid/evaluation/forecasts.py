"""A network's predictions at landmarks, and what it cannot say of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimorbid.evaluation.landmarks import Landmarks
from multimorbid.inference import People, risks_of
from multimorbid.network import Network
from multimorbid.network.factors import as_level
from multimorbid.outputs import first_few

# Trajectories a landmark × conditions. Fewer conditions make trajectories cheaper, and each one's path matters more.
_TRAJECTORY_BUDGET, _FEWEST_TRAJECTORIES = 2_048, 32
# Whether a condition is still there at a visit is read off the trajectories, and so takes more of them than an onset.
_MORE_FOR_A_PANEL = 4


def network_risks(network: Network, landmarks: Landmarks, seed: int) -> np.ndarray:
    """Times × outcomes × rows, from what was known at each landmark. A condition that it lacks is taken as absent."""
    known = landmarks.profiles
    profiles = {name: known[name].to_numpy() for name in known if name == "sex" or name in network.design.variables}
    places = [network.conditions.index(name) for name in landmarks.conditions]
    years_since = np.full((len(landmarks), len(network.conditions)), np.nan, np.float32)
    years_since[:, places] = landmarks.years_since
    size = max(_FEWEST_TRAJECTORIES, _TRAJECTORY_BUDGET // len(network.conditions))
    size *= _MORE_FOR_A_PANEL if landmarks.is_panel else 1
    starts = People(profiles, years_since)
    risks = risks_of(network, starts, landmarks.times, "present" if landmarks.is_panel else "ever", size, seed)
    return risks.transpose(1, 2, 0).take([*places, -1], axis=1)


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
