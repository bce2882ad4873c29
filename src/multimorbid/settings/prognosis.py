"""How people are followed after a diagnosis."""

from dataclasses import dataclass
from typing import Literal

from multimorbid import limits
from multimorbid.settings.base import Seeded, setting


@dataclass(kw_only=True, repr=False, eq=False)
class PrognosisSettings(Seeded):
    after: tuple[str, ...] = setting((), "The diagnoses to follow people from, each on its own.", spaced=True)
    years: tuple[float, ...] = setting(
        (1.0, 5.0, 10.0), "Years after the diagnosis to give risks at.", low=0.01, high=limits.AGE
    )
    adjust_for: tuple[str, ...] = setting(
        (),
        "Columns and measurements to adjust hazard ratios for, besides age, sex, calendar year and earlier conditions.",
    )
    windows: tuple[float, ...] | Literal["none"] = setting(
        (0.25, 1.0, 3.0), "Years since the diagnosis at which a hazard ratio may change.", low=0.01, high=limits.AGE
    )
