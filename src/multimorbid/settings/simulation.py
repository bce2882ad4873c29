"""What kind of cohort is simulated."""

from dataclasses import dataclass
from typing import Literal

from multimorbid import limits
from multimorbid.settings.base import Seeded, setting


@dataclass(kw_only=True, repr=False, eq=False)
class SimulationSettings(Seeded):
    people: int = setting(10_000, "People to simulate.", low=1, high=100_000_000)
    kind: Literal["clusters", "demo", "network", "realistic", "veterans"] = setting(
        "clusters",
        "What is planted: clusters, the demo's groups, a network, a network with the faults of real records, or the "
        "second paper's cohort.",
    )
    conditions: int | None = setting(
        None, "Conditions, for clusters, network and realistic.", low=2, high=limits.CONDITIONS
    )
    rank: int | None = setting(None, "Clusters to plant.", low=0, high=limits.RANK)
    onsets: float | None = setting(None, "Mean onsets a person, for clusters.", low=0.1, high=200)
    skew: float | None = setting(None, "Spread of the conditions' log frequencies, for clusters.", low=0, high=5)
    frailty: float | None = setting(None, "Spread of an unseen log rate of all illness, for realistic.", low=0, high=2)
    habits: float | None = setting(None, "Spread of three narrower unseen traits, for realistic.", low=0, high=2)
    fading: float | None = setting(None, "Share of edges that fade, for realistic.", low=0, high=1)
    visits: float | None = setting(
        None, "Visits a year, for realistic. With 0, onsets are dated exactly.", low=0, high=12
    )
    calendar: float | None = setting(None, "Largest yearly rise in recording, for realistic.", low=0, high=0.5)
    hub: int | None = setting(None, "Further children of one condition, for realistic.", low=0, high=limits.CONDITIONS)
    file_type: Literal["csv", "parquet"] = setting("csv", "How the tables are written.")
