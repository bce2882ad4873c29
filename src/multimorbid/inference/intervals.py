"""95% intervals from draws of the fitted coefficients, widened by the Monte Carlo error of the estimate."""

from collections.abc import Iterator

import numpy as np

from multimorbid.confidence import Z_95, t_95
from multimorbid.network import Network


def coefficient_draws(network: Network, count: int, seed: int) -> list[Network]:
    """None for a network that was written and not fitted."""
    return network.draws(count, np.random.default_rng(seed)) if count and network.uncertainty else []


def half_width_of(answers: Iterator[np.ndarray]) -> np.ndarray:
    """Half an interval's width, from the fitted network's answer and then those of its draws."""
    centre = next(answers)
    squares, found, draws = np.zeros_like(centre), np.zeros_like(centre), 0
    for answer in answers:
        shift = answer - centre
        known = ~np.isnan(shift)  # A draw's few trajectories may all miss the evidence.
        squares += np.where(known, shift * shift, 0)
        found += known
        draws += 1
    with np.errstate(invalid="ignore"):
        return float(t_95(draws)) * np.sqrt(squares / found)


def log_odds(chance: np.ndarray, resolution: float = 1e-12) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log((np.maximum(chance, 0) + resolution) / (np.maximum(1 - chance, 0) + resolution))


def share_interval(
    estimate: np.ndarray, error: np.ndarray, half_width: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """For a probability, with `half_width` in log odds."""
    ratio, rest, sampling = (
        np.exp(np.minimum(half_width, 50), dtype=estimate.dtype),
        1 - estimate,
        np.square(Z_95 * error) * (estimate < 1),  # `ever` shares its error with `present`, and may be certain.
    )
    moved = estimate * rest * (ratio - 1)
    below, above = (
        np.sqrt(np.square(moved / odds) + sampling) for odds in (estimate + rest * ratio, rest + estimate * ratio)
    )
    return np.maximum(estimate - below, 0), np.minimum(estimate + above, 1)


def difference_interval(
    estimate: np.ndarray, error: np.ndarray, half_width: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    whole = np.hypot(half_width, Z_95 * error)
    return estimate - whole, estimate + whole
