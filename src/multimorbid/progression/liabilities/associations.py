"""Every pair's association, as events observed against events expected."""

from dataclasses import dataclass

import numpy as np

from multimorbid.progression.liabilities.low_rank import Pairs

_FEWEST_EXPECTED = 1.5  # Below this, log(events + ½) is no longer a fair estimate of the log of their mean.


@dataclass(frozen=True, eq=False)
class Associations:
    """Transitions × parents, with the parents' own onsets as the first rows. NaN marks a pair that is unknown.

    It should hold pairs that were screened out too. Those that pass a screen are high partly by chance, and would make
    the liabilities seem stronger than they are.
    """

    observed: np.ndarray
    """Spans × transitions × parents. Spans of time since the parent's onset grow, and the last is all time."""
    expected: np.ndarray
    """The same, had the parent no effect."""
    reference_variance: np.ndarray
    """What a log ratio's variance has beyond 1 / events, since the rate without the parent is estimated too."""

    def of(self, rows: np.ndarray) -> "Associations":
        return Associations(self.observed[:, rows], self.expected[:, rows], self.reference_variance[rows])

    def with_row(self, log_ratios: np.ndarray, errors: np.ndarray) -> "Associations":
        """One more outcome, over all time, with the counts that would give these log ratios and standard errors."""
        events = np.full((len(self.observed), 1, len(errors)), np.nan)
        events[-1] = errors**-2
        return Associations(
            np.hstack([self.observed, events]),
            np.hstack([self.expected, events * np.exp(-log_ratios)]),
            np.pad(self.reference_variance, [(0, 1), (0, 0)]),
        )

    @property
    def errors(self) -> np.ndarray:
        return np.sqrt(1 / np.maximum(self.observed, 0.5) + self.reference_variance)

    @property
    def log_ratios(self) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.expected > 0, np.log(np.maximum(self.observed, 0.5) / self.expected), np.nan)

    def pairs(self, guess: np.ndarray | float, span: int = -1) -> Pairs:
        """Log ratios weighted by what a `guess` at them expects. Weights from the events would favour high ratios."""
        mean = self.expected[span] * np.exp(guess)
        row, parent = np.nonzero(mean > _FEWEST_EXPECTED)
        log_ratio = np.log((self.observed[span, row, parent] + 0.5) / self.expected[span, row, parent])
        return Pairs(row, parent, log_ratio, 1 / mean[row, parent] + self.reference_variance[row, parent], mean.shape)
