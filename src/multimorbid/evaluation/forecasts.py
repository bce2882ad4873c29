"""A network's predictions at landmarks."""

import numpy as np

from multimorbid.evaluation.landmarks import Landmarks
from multimorbid.inference import People, risks_of
from multimorbid.network import Network

# Trajectories a landmark × conditions. Fewer conditions make trajectories cheaper, and each one's path matters more.
_TRAJECTORY_BUDGET, _FEWEST_TRAJECTORIES = 2_048, 32
# Whether a condition is still there at a visit is read off the trajectories, and so takes more of them than an onset.
_MORE_FOR_A_PANEL = 4


def network_risks(network: Network, landmarks: Landmarks, seed: int) -> np.ndarray:
    """Times × outcomes × rows, from what was known at each landmark. A condition that it lacks is taken as absent."""
    people = landmarks.profiles()
    profiles = {name: people[name].to_numpy() for name in people if name == "sex" or name in network.design.variables}
    places = [network.conditions.index(name) for name in landmarks.conditions]
    states = np.zeros((len(landmarks), len(network.conditions)), bool)
    states[:, places] = landmarks.have == 1
    size = max(_FEWEST_TRAJECTORIES, _TRAJECTORY_BUDGET // len(network.conditions))
    size *= _MORE_FOR_A_PANEL if landmarks.is_panel else 1
    starts = People.having(profiles, states)
    risks = risks_of(network, starts, landmarks.times, "present" if landmarks.is_panel else "ever", size, seed)
    return risks.transpose(1, 2, 0).take([*places, -1], axis=1)
