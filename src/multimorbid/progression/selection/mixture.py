"""The early stop of Faruqui et al.: zero what a Gaussian mixture of the coefficients puts at zero."""

import numpy as np
import pandas as pd

from multimorbid.progression.optimise.newton import Newton, Tolerance
from multimorbid.progression.optimise.quadratic import GroupPenalty

COLUMNS = ["component", "weight", "mean", "sd", "zeroed"]
_EARLY_TOLERANCE = Tolerance(step=1.0)
_DEVIATIONS = 3  # A normal component holds 99.7% of its values within this many.


def stop_early(solver: Newton, penalty: GroupPenalty, seed: int) -> tuple[np.ndarray, pd.DataFrame]:
    """The coefficients after the stop and one more iteration, and the mixture's components."""
    from sklearn.mixture import GaussianMixture

    structure, early = solver.objective.structure, solver.maximise(_EARLY_TOLERANCE, penalty)
    values = early[structure.edge_indices[structure.tested]].reshape(-1, 1)
    if len(np.unique(values)) < 3:
        return early, pd.DataFrame(columns=COLUMNS)
    mixture = GaussianMixture(2, means_init=[[0.0], [np.abs(values).max() / 2]], random_state=seed).fit(values)
    means, deviations = mixture.means_.ravel(), np.sqrt(mixture.covariances_.ravel())
    # Only the tighter cluster can be the one at zero, and only if it is centred there.
    at_zero = (deviations == deviations.min()) & (np.abs(means) <= deviations)
    small = np.ones(structure.tested.shape, bool)
    small[structure.tested] = (np.abs(values - means) <= _DEVIATIONS * deviations)[:, at_zero].any(axis=1)
    erased = small.all(axis=1) & (penalty.weights > 0)
    final = solver.maximise(_EARLY_TOLERANCE, penalty._replace(weights=np.where(erased, 1e12, penalty.weights)))
    components = dict(zip(COLUMNS, ([1, 2], mixture.weights_, means, deviations, at_zero), strict=True))
    return final, pd.DataFrame(components)
