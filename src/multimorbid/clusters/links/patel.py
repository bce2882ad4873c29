"""Patel's κ and τ: how much two clusters are active together, and which is active more."""

import numpy as np

from multimorbid.clusters.links.activity import ActivityCounts


def kappa(joint: np.ndarray, first: np.ndarray, second: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """From the chances that both are active, that each is, and that both would be if they were independent."""
    least, most = np.maximum(first + second - 1, 0), np.minimum(first, second)
    excess = joint.clip(least, most) - expected
    weight = 0.5 + excess / (2 * np.where(excess >= 0, most - expected, expected - least))
    return excess / (weight * (most - expected) + (1 - weight) * (expected - least))


def tau(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(first >= second, 1 - second / first, first / second - 1)


def kappa_and_tau(counts: ActivityCounts, classic: bool) -> np.ndarray:
    """At the posterior mean under a flat Dirichlet prior, which adds one year to each cell of the 2 × 2 table."""
    years = counts.counted.sum() + 4
    alone = (counts.active.sum(axis=(0, 2)) + 2) / years
    first, second = alone[:, None], alone[None, :]
    if classic:
        expected = first * second
    else:
        by_cell = counts.active.transpose(1, 0, 2).reshape(len(alone), -1)
        expected = ((by_cell / np.maximum(counts.counted.ravel(), 1)) @ by_cell.T + 1) / years
    return np.array([kappa((counts.joint + counts.joint.T + 1) / years, first, second, expected), tau(first, second)])


def jackknife_errors(total: ActivityCounts, blocks: list[ActivityCounts], classic: bool) -> np.ndarray:
    """Of κ and τ, by leaving out each block of people, since one person's years are not independent."""
    if len(blocks) < 2:
        return np.full((2, *total.joint.shape), np.nan)
    without = (ActivityCounts(*(whole - part for whole, part in zip(total, block, strict=True))) for block in blocks)
    return np.std([kappa_and_tau(rest, classic) for rest in without], axis=0) * np.sqrt(len(blocks) - 1)
