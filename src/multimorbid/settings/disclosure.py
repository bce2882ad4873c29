"""What may leave the study."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from multimorbid.settings.base import Settings, setting

ROUND_TO = 5  # The usual base for rounding counts of health records.


class Regime(NamedTuple):
    """What one data provider's output checkers ask for."""

    title: str
    largest_hidden: int
    allows_scripts: bool = True
    most_rows: int | None = None
    most_bytes: int | None = None
    file_types: tuple[str, ...] | None = None

    def accepts(self, name: str, size: int = 0) -> bool:
        is_known = self.file_types is None or name.rpartition(".")[2] in self.file_types
        return is_known and (self.most_bytes is None or size <= self.most_bytes)


REGIMES = {
    "cms": Regime("CMS", 10),
    "all-of-us": Regime("All of Us", 20),
    "opensafely": Regime(
        "OpenSAFELY",
        7,
        allows_scripts=False,
        most_rows=5_000,
        most_bytes=16_000_000,
        file_types=("csv", "jpeg", "png", "svg", "txt", "json"),
    ),
    "cprd": Regime("CPRD", 4),
}
_DEFAULT = Regime("default", 10)


@dataclass(kw_only=True, repr=False, eq=False)
class DisclosureSettings(Settings):
    disclosure: Literal["cms", "all-of-us", "opensafely", "cprd"] | None = setting(
        None, "A data provider's disclosure rules. --small-count can make them stricter, never looser."
    )
    small_count: int | None = setting(
        None, "Hide counts from 1 to this, and round the rest to 5. Default: 10. 0 turns control off.", low=0
    )

    @property
    def regime(self) -> Regime:
        return REGIMES[self.disclosure] if self.disclosure else _DEFAULT

    @property
    def largest_hidden(self) -> int:
        if self.small_count is None:
            return self.regime.largest_hidden
        return max(self.small_count, self.regime.largest_hidden) if self.disclosure else self.small_count

    def describe(self) -> str:
        if not self.largest_hidden:
            return "Disclosure control is off: counts are exact, however small."
        source = f" ({self.regime.title} rules)" if self.disclosure else ""
        return f"Counts from 1 to {self.largest_hidden} are hidden and the rest are rounded to {ROUND_TO}{source}."
