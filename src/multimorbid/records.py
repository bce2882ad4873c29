"""What every source ends in: people, observation periods and coded events."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection, DuckDBPyRelation

DAYS_PER_YEAR = 365.25
PERSON_COLUMNS = ("person", "birth", "entry", "death")
Clock = Literal["date", "age", "elapsed"]


class LeftOut(NamedTuple):
    """A row of the flow table: why, and how many people, event rows and deaths."""

    step: str
    people: int
    events: int
    deaths: int = 0


@dataclass(frozen=True)
class Notice:
    """A warning with a count of people or rows. Its words are exported, so hold no value from the data."""

    what: str
    count: int
    cure: str = ""
    among: float = 0
    """For a loss that biases the study, the whole of which it is a share. Too large a share stops the study."""
    fewest: int = 50
    """The smallest count that can stop it, since a share of a handful says little."""


def loosely(person: str) -> str:
    """SQL for an identifier without what spreadsheets and typists change: leading zeros, case and punctuation."""
    return f"ltrim(regexp_replace(lower({person}), '[^\\pL\\pN]', '', 'g'), '0')"


def misspelt(what: str, count: int, among: int) -> Notice:
    """These people would look healthy, which biases more than any other loss. So a tenth of the usual share stops."""
    cause = "whose identifier matches another table's but for leading zeros, case or punctuation"
    return Notice(f"{what} {cause}", count, "Export the identifiers as text, spelt alike.", among / 10, fewest=1)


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

    A `death` of infinity means "died, date unknown". Rates count time only after `entry`, because nobody in the
    source could have died before it. A covariate is DOUBLE or VARCHAR; `sex` is "F", "M" or NULL, or the source's own
    words in lower case if they do not say which.
    """

    periods: DuckDBPyRelation
    """`person`, `start`, `end`; they may overlap. The cohort rules fill a NULL, or the lack of a row."""

    events: DuckDBPyRelation
    """`person`, `code`, `system` (all text), `time`, `resolved`. Any may be NULL.

    A time that is NULL or minus infinity means "has it, date unknown". A panel has a row for each visit and condition,
    and in place of `resolved` a column `present`: 1, 0 or NULL.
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
    """True if the periods end at a last contact, because the source records more than diagnoses and gives no ends."""
    notices: list[Notice] = field(default_factory=list)
    censor_day: float | None = None
    """The user's word on when the records stop. No period runs past it."""
    measurements: DuckDBPyRelation | None = None
    """`person`, `time`, `name`, `unit`, and the value as a `number` or else as `text`. Any may be NULL."""
    changing: list[str] = field(default_factory=list)
    """The covariates whose later values are among the `measurements`."""
    asked_for: list[str] = field(default_factory=list)
    """The measurements that the user named, each of which must have some rows."""

    @property
    def is_panel(self) -> bool:
        return "present" in self.events.columns
