"""Deaths that come in the first days of the first window, as they do after a code from a last admission.

Such deaths leave little time at risk, so the window's rate is high. Held for the whole window, it would kill too many.
"""

from dataclasses import replace

import numpy as np

from multimorbid.network.windows import FIRST_WINDOW
from multimorbid.progression.estimates import Estimate
from multimorbid.progression.likelihood.exact.counts import CohortCounts, EdgeCounts

_LONGEST_WINDOW = 0.5  # In a longer one, too many leave alive for the share who die to be read off.
_FEWEST = 30  # Of deaths and of survivors: the share then has an error of under a fifth.
# The change in a log ratio is rounded, so that it gives back no count. One under the least is within that error.
_STEP, _LEAST = 0.05, 0.1


def with_early_deaths_allowed_for(estimate: Estimate, cohort: CohortCounts, counts: EdgeCounts) -> Estimate:
    """Lower each edge to death's first window until it gives the share of people who were seen to die in it."""
    structure, timing = estimate.structure, estimate.structure.timing
    if not timing.windows or timing.cuts[0] > _LONGEST_WINDOW:
        return estimate
    parent, deaths = structure.edge_parent, counts.events[:, FIRST_WINDOW]
    began = cohort.arrivals[parent, FIRST_WINDOW] - counts.events[:, timing.tied]
    lasts = cohort.events[structure.numbering.remissions][parent] == 0
    is_fatal = structure.edge_transition == structure.numbering.death
    edges = np.flatnonzero(is_fatal & lasts & (np.minimum(deaths, began - deaths) >= _FEWEST))
    share, rate = deaths[edges] / began[edges], deaths[edges] / cohort.years_in[parent[edges], FIRST_WINDOW]
    wanted = -np.log1p(-share)
    # Censoring shortens the time at risk too, so no more is taken off than deaths on the first day would explain.
    change = np.log(np.maximum(wanted / (rate * timing.cuts[0]), wanted * (1 - share) / share))
    coefficients = estimate.coefficients.copy()
    coefficients[structure.edge_indices[edges, structure.modifiers]] += (
        np.round(change / _STEP) * _STEP * (change < -_LEAST)
    )
    return replace(estimate, coefficients=coefficients)
