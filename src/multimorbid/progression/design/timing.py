"""Which of an edge's coefficients apply in each stage of its parent."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from multimorbid.network.windows import ABSENT, FIRST_WINDOW, LONG_STANDING, stage_count


@dataclass(frozen=True)
class Timing:
    """An edge has a lasting effect, with its modifiers, and then a coefficient for each of the first `windows`."""

    cuts: tuple[float, ...] = ()
    """The years after an onset at which a parent passes to its next stage."""
    windows: int = 0
    apart: int = 0
    """In this many first windows the lasting effect is off, so what happens in them says nothing of it."""
    lagged: bool = False
    """Whether the first window is a lag, which is fitted only so as to be left out."""
    ties: bool = False
    """Whether an onset on the day of the change counts in the first window, for a half. Otherwise it does not count."""

    @classmethod
    def of(cls, windows: tuple[float, ...], lag: float) -> Self:
        """The timing on which edges are selected."""
        cuts = (lag,) * (lag > 0) + tuple(cut for cut in windows if cut > lag)
        apart = (lag > 0) + any(cut > lag for cut in windows[:1])
        return cls(cuts, len(cuts), apart, lag > 0, bool(cuts))

    def one_flag(self) -> Self:
        """That of a Cox model with one time-dependent flag."""
        return replace(self, windows=int(self.lagged), apart=int(self.lagged), ties=self.lagged)

    def for_prediction(self, with_windows: bool) -> Self:
        """A prediction starts when a day's records are known, so its rates must not hold those of the same day."""
        return type(self)(self.cuts, len(self.cuts) * with_windows)

    @property
    def window_ends(self) -> tuple[float, ...]:
        """The cuts, but for that of a lag."""
        return self.cuts[self.lagged :]

    @property
    def stages(self) -> int:
        return stage_count(self.cuts)

    @property
    def tied(self) -> int:
        """One more stage, which only events see: the parent begins at the same time."""
        return self.stages

    @property
    def in_order(self) -> list[int]:
        """The stages that follow an onset."""
        return [*range(FIRST_WINDOW, self.stages), LONG_STANDING]

    def applies(self, modifiers: int) -> np.ndarray:
        """Stages, and last `tied`, × an edge's coefficients."""
        applies = np.zeros((self.stages + 1, modifiers + self.windows))
        applies[:, :modifiers] = 1
        applies[[ABSENT, *range(FIRST_WINDOW, FIRST_WINDOW + self.apart)], :modifiers] = 0
        applies[FIRST_WINDOW : FIRST_WINDOW + self.windows, modifiers:] = np.eye(self.windows)
        applies[self.tied] = applies[self.in_order[0]] * self.ties / 2
        return applies

    @property
    def window_names(self) -> list[str]:
        spans = zip((0.0, *self.cuts), self.cuts[: self.windows], strict=False)
        return [f"years[{since:g} to {until:g}]" for since, until in spans]
