"""A cohort that breaks the rate model's assumptions as real records do. It shares no code with that model."""

from multimorbid.simulation.realistic.cohort import SimulatedRealistic, draw_realistic, simulate_realistic
from multimorbid.simulation.realistic.world import RealisticWorld, realistic_world

__all__ = ["RealisticWorld", "SimulatedRealistic", "draw_realistic", "realistic_world", "simulate_realistic"]
