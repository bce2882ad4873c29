"""What every source ends in: people, observation periods and coded events."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection, DuckDBPyRelation

DAYS_PER_YEAR = 365.25
PERSON_COLUMNS = ("person", "birth", "entry", "death")
Clock = Literal["date", "age", "elapsed"]


class LeftOut(NamedTuple):
    """A row of the flow table: why, and how many people and event rows."""

    step: str
    people: int
    events: int


@dataclass
class Records:
    """Lazy DuckDB relations on one connection. No cohort rule has been applied to them yet.

    Every time is a DOUBLE on the `clock`: days since 1970-01-01 for "date", years of age for "age", and years from
    an arbitrary origin for "elapsed" (a panel whose ages are unknown). `birth` is always in days since 1970-01-01.
    """

    connection: DuckDBPyConnection
    clock: Clock

    people: DuckDBPyRelation
    """One row a person: `person` (VARCHAR), `birth`, `entry`, `death`, each of which may be NULL, then covariates.

    Rates count time only after `entry`, because nobody in the source could have died before it. A covariate is
    DOUBLE or VARCHAR; `sex` is "F", "M" or NULL, or the source's own words in lower case if they do not say which.
    """

    periods: DuckDBPyRelation
    """`person`, `start`, `end`; they may overlap. A NULL, or no row, stands for the person's first or last record."""

    events: DuckDBPyRelation
    """`person`, `code`, `system` (all VARCHAR), `time`, `resolved`. Any may be NULL: the cohort counts such rows out.

    A time of minus infinity means "has it, date unknown". A panel has a row for each visit and condition, and in
    place of `resolved` a column `present`: 1, 0 or NULL.
    """

    format: str = "table"
    left_out: list[LeftOut] = field(default_factory=list)
    """Rows that the source read and did not pass on."""
    notes: list[str] = field(default_factory=list)
    """Choices made while reading. They are exported, so hold no count or value from the data."""
    labels: DuckDBPyRelation | None = None
    """`code`, `label`, where the source names its codes. A dictionary adds the code's `system`, and the `own_system`
    and `own_code` that stand for it in `events`."""
    ends_at_last_record: bool = False
    """True if the periods end at a last record of any kind, because the source does not say when follow-up ends."""

    @property
    def is_panel(self) -> bool:
        return "present" in self.events.columns
