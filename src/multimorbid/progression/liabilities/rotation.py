"""Any rotation of the loadings predicts the same. This chooses one that can be read."""

import numpy as np
from scipy.linalg import null_space

_GENERAL_IF_EXPLAINS = 0.8  # It decides only how the loadings are shown. No net ratio depends on it.
_MOST_TURNS = 200


def readable_rotation(loadings: np.ndarray) -> np.ndarray:
    """An orthogonal matrix. A liability that all conditions share comes first, if any does; the rest are by varimax."""
    count, rank = loadings.shape
    if not rank:
        return np.eye(0)
    towards_all = np.linalg.lstsq(loadings, np.ones(count))[0]
    is_general = (loadings @ towards_all).mean() > _GENERAL_IF_EXPLAINS
    general = (towards_all / np.linalg.norm(towards_all))[:, None] if is_general else np.zeros((rank, 0))
    rest = null_space(general.T) if is_general else np.eye(rank)
    rest = rest @ _varimax(loadings @ rest)
    turned = loadings @ rest
    rest = (rest * np.where((turned**3).sum(axis=0) < 0, -1, 1))[:, np.argsort(-(turned**2).sum(axis=0))]
    return np.hstack([general, rest])


def _varimax(loadings: np.ndarray) -> np.ndarray:
    rotation = np.linalg.eigh(loadings.T @ loadings)[1]
    for _ in range(_MOST_TURNS * (loadings.shape[1] > 1)):
        turned = loadings @ rotation
        left, _, right = np.linalg.svd(loadings.T @ (turned**3 - turned * (turned**2).mean(axis=0)))
        rotation, earlier = left @ right, rotation
        if np.allclose(rotation, earlier, atol=1e-6):
            break
    return rotation
