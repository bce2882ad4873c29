"""The pieces that the page is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from multimorbid.report.figure import Figure

if TYPE_CHECKING:
    from multimorbid.report.condition_views import ConditionView


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    rows: pd.DataFrame
    numbers: list[str]
    """The columns to set on the right."""


@dataclass(frozen=True)
class Part:
    figures: list[Figure]
    checks: list[Figure] = field(default_factory=list)
    listing: Listing | None = None
    """Follows the first figure."""
    stratum: str | None = None
    """The heading of one of several parallel parts."""


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    finding: str
    lead: str
    notes: list[str] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    explorer: Callable[[], dict[str, Any]] | None = None
    views: "Callable[[], list[ConditionView]] | None" = None
    shown_in: list[str] = field(default_factory=list)
    """The figures that show the finding, if not the section's first."""
