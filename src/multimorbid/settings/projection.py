"""How the cohort is carried into the future."""

import math
from dataclasses import dataclass

from multimorbid.settings.base import Seeded, setting


def scaling(text: str) -> tuple[str, float]:
    """The condition and factor of CONDITION=FACTOR."""
    name, _, number = text.rpartition("=")
    try:
        factor = float(number)
    except ValueError:
        factor = math.nan
    if not name.strip() or not 0 <= factor <= 100:
        raise ValueError("Give CONDITION=FACTOR, with a factor from 0 to 100: diabetes=0.8 lowers its rate by a fifth.")
    return name.strip(), factor


@dataclass(kw_only=True, repr=False, eq=False)
class ProjectionSettings(Seeded):
    years: tuple[float, ...] = setting(
        (5.0, 10.0), "Years after the end of the study to project to.", low=0.01, high=50
    )
    scale: tuple[str, ...] = setting((), "Rates of onset to multiply in a second scenario, such as diabetes=0.8.")
    by: tuple[str, ...] = setting((), "Columns to project groups by, besides age and sex.")
    together: tuple[str, ...] = setting((), "Combinations to count people with, such as diabetes+stroke.")
    entrants: int = setting(0, "People who join each year, like those who joined last.", low=0, high=10**9)
    leavers: bool = setting(False, "Also carry forward those who left alive before the study's last year.")
    draws: int = setting(
        40, "Draws of the coefficients behind each interval; 0 takes the fit as exact.", low=0, high=10_000
    )
    trajectories: int = setting(
        400_000, "The most futures to simulate. A larger cohort is sampled, which widens its intervals.", low=1_000
    )
