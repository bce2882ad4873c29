"""The groups of landmarks that are also judged apart."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from multimorbid.cohort import Cohort
from multimorbid.cohort.scales import Scale
from multimorbid.description.groups import Grouping, column_named, groupings_of
from multimorbid.errors import InputError
from multimorbid.evaluation.landmarks import Landmarks
from multimorbid.settings.base import split_names

_DECADES = np.arange(10, 100, 10)
_BY_AGE = Grouping(
    "age", Scale(["Under 10", *(f"{age} to {age + 9}" for age in _DECADES[:-1]), "90 or more"], _DECADES)
)


class Subgroup(NamedTuple):
    by: str
    level: str
    rows: np.ndarray
    """Marks its landmarks."""


def groupings_for(cohort: Cohort, by: Sequence[str] | None) -> list[Grouping]:
    """Levels are those that `describe` uses. Age is the age at the landmark."""
    groupings = {}
    for name in split_names(by or (), list(cohort.covariates)):
        if name.lower() == "age":
            if not cohort.has_ages:
                raise InputError("--by cannot be 'age': this panel has no ages.")
            groupings["age"] = _BY_AGE
        elif name.lower() != "none":
            column = column_named(cohort, name, "--by")
            groupings |= {each.name: each for each in groupings_of(cohort, [column]) if each.name == column}
    return list(groupings.values())


def subgroups_of(landmarks: Landmarks, groupings: list[Grouping]) -> Iterator[Subgroup]:
    for grouping in groupings:
        codes = grouping.codes_of(landmarks.profiles[grouping.name])
        for code in np.unique(codes):
            yield Subgroup(grouping.name, grouping.levels[code], codes == code)
