"""What a sensitivity analysis may change."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.settings.base import Settings, option, setting
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.study import STAGES

MAIN = "main"
"""What the table of variants calls the study's own analysis."""


@dataclass(kw_only=True, repr=False, eq=False)
class NarrowingSettings(Settings):
    where: tuple[str, ...] = setting(
        (), "Keep the people who meet all of these on their first day at risk, such as sex=F, bmi>=30 or stroke=no."
    )
    washout: float | None = setting(None, "A longer washout than the cohort's, in years.", low=0, high=limits.AGE)
    min_age: float | None = setting(None, "Count time at risk only from this age.", low=0, high=limits.AGE)
    max_age: float | None = setting(None, "Count time at risk only up to this age.", low=0, high=limits.AGE)
    study_start: str | None = setting(None, "Start observation, and the washout, on this date (YYYY-MM-DD).")
    study_end: str | None = setting(None, "End observation on this date (YYYY-MM-DD).")


@dataclass(kw_only=True, repr=False, eq=False)
class VariantSettings(ProgressionSettings, NarrowingSettings):
    adjust_for: tuple[str, ...] = setting((), "Columns and measurements to adjust the ratios of `follow` for.")

    @staticmethod
    def without_effect(values: Mapping[str, Any]) -> dict[str, list[str]]:
        return {}  # That depends on the main analysis too.


NEEDS_THE_SOURCE = [name for name in STAGES["cohort"].names() if name not in NarrowingSettings.names()]
_NOT_IN_THE_TABLE = ("nodes", "stability_draws")


def variant_name(typed: str) -> str:
    """Spelt as a key of a settings file is read."""
    name = str(typed).strip().lower().replace("-", "_")
    if not re.fullmatch(r"[a-z0-9_]{1,40}", name) or name == MAIN:
        raise InputError(
            f"A variant cannot be named {typed!r}. Use up to 40 letters, digits and underscores, and not {MAIN!r}."
        )
    return name


def checked_changes(name: str, given: Any) -> dict[str, Any]:
    """Only the settings that were given, in their declared types."""
    given = {key: value for key, value in given.items() if value is not None} if isinstance(given, Mapping) else {}
    if not given:
        raise InputError(f"The variant {name} changes nothing. Give it a setting, such as --lag 1.")
    for key in given:
        if key in NEEDS_THE_SOURCE:
            raise InputError(
                f"A variant cannot change {option(key)}, since the saved cohort does not hold what that needs. "
                "Make another study from the source."
            )
        if key in _NOT_IN_THE_TABLE:
            raise InputError(f"A variant compares hazard ratios of the same conditions, so it takes no {option(key)}.")
    values = VariantSettings.from_preset(None, **given).checked()
    return {key: value for key, value in values.items() if key in given}
