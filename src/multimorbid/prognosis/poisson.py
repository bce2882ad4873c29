"""One rate ratio for each outcome, from a Poisson model that gives every stratum its own baseline rate."""

import numpy as np
from scipy.special import chdtrc

from multimorbid.confidence import Z_95

_MOST_STEPS = 40


def rate_ratios(events: np.ndarray, years: np.ndarray, squares: np.ndarray | None = None) -> np.ndarray:
    """The ratio, its 95% limits and its p-value, from arrays of blocks × (unexposed, exposed) × strata × outcomes.

    Where rows are weighted, `squares` has the events with squared weights. The variance is then the larger of what
    independent rows would give and what the blocks of people show. A side without events gives no ratio.
    """
    is_compared = (years.sum(axis=0) > 0).all(axis=0)
    events, years = events * is_compared, years * is_compared
    (unexposed, exposed), (free_years, exposed_years) = events.sum(axis=0), years.sum(axis=0)
    both, is_estimable = unexposed + exposed, (unexposed.sum(axis=0) > 0) & (exposed.sum(axis=0) > 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        odds, log_ratio = np.where(is_compared, exposed_years / free_years, 0), np.zeros(both.shape[1])
        for _ in range(_MOST_STEPS):
            share = 1 - 1 / (1 + odds * np.exp(log_ratio))
            information = (both * share * (1 - share)).sum(axis=0)
            step = np.where(is_estimable, (exposed - both * share).sum(axis=0) / information, 0).clip(-1, 1)
            log_ratio += step
            if not (np.abs(step) > 1e-10).any():
                break
        spread = information
        if squares is not None:
            leverage = np.stack([-share, 1 - share])
            baseline = np.where(is_compared, both * (1 - share) / free_years, 0)
            residuals = events - years * np.stack([baseline, baseline * np.exp(log_ratio)])
            by_block = len(events) * (residuals * leverage).sum(axis=(1, 2)).var(axis=0, ddof=1)
            spread = np.maximum(by_block, (squares.sum(axis=0) * is_compared * leverage**2).sum(axis=(0, 1)))
        half_width = Z_95 * np.sqrt(spread) / information
        # A likelihood ratio test, since Wald's takes one event where few were expected for a discovery.
        gain = (exposed * log_ratio - both * (np.log1p(odds * np.exp(log_ratio)) - np.log1p(odds))).sum(axis=0)
        p_value = chdtrc(1, 2 * gain.clip(0) * information / spread)
        estimates = np.stack([*np.exp([log_ratio, log_ratio - half_width, log_ratio + half_width]), p_value])
    return np.where(is_estimable, estimates, np.nan)
