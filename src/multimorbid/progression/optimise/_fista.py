"""FISTA for a quadratic with a group lasso penalty (Beck and Teboulle 2009), with backtracking and restarts."""

import numpy as np

from multimorbid.compute import kernel

_MOST_ITERATIONS = 20_000


def fista(
    hessian: np.ndarray, pulls: np.ndarray, thresholds: np.ndarray, start: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each row t of `thresholds` and b of `pulls`, the x that minimises ½ dᵀHd - bᵀd + Σ t[g] ‖x[g]‖, and its dᵀHd.

    Here d = x - `start`, and one row of `pulls` may serve for all.
    Each row starts from the solution of the one before. It is solved when the squared violation of the optimality
    conditions, in units of each group's curvature, is below `tolerance`.
    """
    (linear, solutions), lengths = np.empty((2, len(thresholds), len(start))), np.zeros(len(thresholds))
    curvature = hessian.diagonal().reshape(thresholds.shape[1], -1).max(axis=1)
    work = np.zeros((8, len(start)))
    work[0], linear[:] = start, pulls
    _fista(hessian, curvature, linear, np.array(thresholds, order="C"), tolerance, work, solutions, lengths)
    return solutions, lengths


@kernel(vectorise=True)
def _multiply(hessian: np.ndarray, x: np.ndarray, product: np.ndarray) -> None:
    """Only the rows of active coefficients are read."""
    for column in range(len(x)):
        product[column] = 0.0
    for row in range(len(x)):
        value = x[row]
        if value != 0:
            for column in range(len(x)):
                product[column] += value * hessian[row, column]


@kernel(vectorise=True)
def _fista(
    hessian: np.ndarray,
    curvature: np.ndarray,
    linear: np.ndarray,
    thresholds: np.ndarray,
    tolerance: float,
    work: np.ndarray,
    solutions: np.ndarray,
    lengths: np.ndarray,
) -> None:
    x, hx, y, hy, new, h_new = work[0], work[1], work[2], work[3], work[4], work[5]
    size, lipschitz = len(x) // len(curvature), 1.0
    start, h_start = work[6], work[7]
    _multiply(hessian, x, hx)
    for place in range(len(x)):
        start[place], h_start[place] = x[place], hx[place]
    for problem in range(len(linear)):
        for place in range(len(x)):
            y[place], hy[place] = x[place], hx[place]
            linear[problem, place] += h_start[place]
        momentum, lipschitz = 1.0, max(1.0, 0.7 * lipschitz)
        for _ in range(_MOST_ITERATIONS):
            for group in range(len(curvature)):
                step, norm = 1 / (lipschitz * curvature[group]), 0.0
                for place in range(group * size, (group + 1) * size):
                    new[place] = y[place] + step * (linear[problem, place] - hy[place])
                for place in range(group * size, (group + 1) * size):
                    norm += new[place] * new[place]
                cut = step * thresholds[problem, group]
                shrink = 1 - cut / np.sqrt(norm) if norm > cut * cut else 0.0
                for place in range(group * size, (group + 1) * size):
                    new[place] *= shrink
            _multiply(hessian, new, h_new)

            moved = curved = turned = 0.0
            for group in range(len(curvature)):
                for place in range(group * size, (group + 1) * size):
                    change = new[place] - y[place]
                    moved += curvature[group] * change * change
                    curved += change * (h_new[place] - hy[place])
                    turned += curvature[group] * change * (x[place] - new[place])
            solved = lipschitz * lipschitz * moved <= tolerance
            if curved > 1.001 * lipschitz * moved and not solved:
                lipschitz = max(1.2 * lipschitz, curved / moved)
                continue
            momentum = 1.0 if turned > 0 else momentum
            following = (1 + np.sqrt(1 + 4 * momentum * momentum)) / 2
            push, momentum = (momentum - 1) / following, following
            for place in range(len(x)):
                y[place] = new[place] + push * (new[place] - x[place])
                hy[place] = h_new[place] + push * (h_new[place] - hx[place])
                x[place], hx[place] = new[place], h_new[place]
            if solved:
                break
        for place in range(len(x)):
            solutions[problem, place] = x[place]
        length = 0.0
        for place in range(len(x)):
            length += (x[place] - start[place]) * (hx[place] - h_start[place])
        lengths[problem] += length
