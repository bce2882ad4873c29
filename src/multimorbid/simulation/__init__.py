"""Cohorts with a known answer, as frames in the plain table format."""

from multimorbid.simulation.clusters import SimulatedClusters, simulate_clusters
from multimorbid.simulation.network import (
    planted_network,
    relapsing_network,
    simulate_events,
    simulate_panel,
    true_edges,
)
from multimorbid.simulation.realistic import (
    RealisticWorld,
    SimulatedRealistic,
    draw_realistic,
    realistic_world,
    simulate_realistic,
)
from multimorbid.simulation.veterans import simulate_veterans, veterans_network

__all__ = [
    "RealisticWorld",
    "SimulatedClusters",
    "SimulatedRealistic",
    "draw_realistic",
    "planted_network",
    "realistic_world",
    "relapsing_network",
    "simulate_clusters",
    "simulate_events",
    "simulate_panel",
    "simulate_realistic",
    "simulate_veterans",
    "true_edges",
    "veterans_network",
]
