"""The events that a fit expects while each parent is present, to set beside those observed."""

import numpy as np

from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact.poisson import ExactTimes


def expected_by_phase(
    likelihood: ExactTimes, structure: Structure, coefficients: np.ndarray, roughly: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Edges × phases, as in `CohortCounts.pair_events`; and each transition's events in all.

    The structure has the likelihood's own timing. A pair left out of the fit is an edge with coefficients of zero.
    """
    objective = likelihood.on(structure)
    everything = range(len(structure.transitions))
    expected = objective.expected(coefficients, everything, roughly and objective.has_rough_score)
    groups, later = expected[structure.edge_indices], structure.modifiers + structure.timing.apart
    early, recent = groups[:, structure.modifiers : later].sum(axis=1), groups[:, later:].sum(axis=1)
    return np.column_stack([early, recent, (groups[:, 0] - recent).clip(0)]), expected[structure.starts[:-1]]
