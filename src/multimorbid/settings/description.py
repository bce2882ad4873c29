"""How the population is described."""

from dataclasses import dataclass
from typing import Literal

from multimorbid.settings.base import Seeded, setting


def _begins_a_band(age: int) -> None:
    if age % 5:
        raise ValueError("Give multiples of 5, where the bands of age begin.")


@dataclass(kw_only=True, repr=False, eq=False)
class DescriptionSettings(Seeded):
    by: tuple[str, ...] = setting(
        (), "Columns, measurements or conditions on entry to describe groups by, besides age, sex and calendar year."
    )
    reference: tuple[str, ...] = setting(
        (), "The level that other groups are compared with, as COLUMN=LEVEL. Default: the one with most person-years."
    )
    standard: Literal["cohort", "europe", "who"] = setting(
        "cohort", "The ages that rates are standardised to: the cohort's own, Europe's of 2013, or the WHO's world."
    )
    life_from: tuple[int, ...] = setting(
        (0, 20, 40, 50, 65, 80),
        "Ages to give life expectancy at, in multiples of 5.",
        low=0,
        high=85,
        check=_begins_a_band,
    )
    listed: int = setting(100, "How many combinations, and how many sequences, to list of each size.", low=1, high=1000)
