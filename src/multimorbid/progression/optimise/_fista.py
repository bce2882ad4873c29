"""FISTA for a quadratic with a group lasso penalty (Beck and Teboulle 2009), with backtracking and restarts."""

import numpy as np

from multimorbid.compute import kernel

_MOST_ITERATIONS = 20_000


def fista(
    hessian: np.ndarray, gradients: np.ndarray, thresholds: np.ndarray, start: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """For rows t of `thresholds` and b of `gradients`, the x that minimises ½ dᵀHd - bᵀd + Σ t[g] ‖x[g]‖, and its dᵀHd.

    Here d = x - `start`, and one row of `gradients` may serve for all.
    Each row starts from the solution of the one before. It is solved when the squared violation of the optimality
    conditions, in units of each group's curvature, is below `tolerance`.
    """
    (linear, solutions), lengths = np.empty((2, len(thresholds), len(start))), np.zeros(len(thresholds))
    curvature = hessian.diagonal().reshape(thresholds.shape[1], -1).max(axis=1)
    work = np.zeros((8, len(start)))
    work[0], linear[:] = start, gradients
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
    for index in range(len(x)):
        start[index], h_start[index] = x[index], hx[index]
    for problem in range(len(linear)):
        for index in range(len(x)):
            y[index], hy[index] = x[index], hx[index]
            linear[problem, index] += h_start[index]
        momentum, lipschitz = 1.0, max(1.0, 0.7 * lipschitz)
        for _ in range(_MOST_ITERATIONS):
            for group in range(len(curvature)):
                step, norm = 1 / (lipschitz * curvature[group]), 0.0
                for index in range(group * size, (group + 1) * size):
                    new[index] = y[index] + step * (linear[problem, index] - hy[index])
                for index in range(group * size, (group + 1) * size):
                    norm += new[index] * new[index]
                cut = step * thresholds[problem, group]
                shrink = 1 - cut / np.sqrt(norm) if norm > cut * cut else 0.0
                for index in range(group * size, (group + 1) * size):
                    new[index] *= shrink
            _multiply(hessian, new, h_new)

            moved = curved = turned = 0.0
            for group in range(len(curvature)):
                for index in range(group * size, (group + 1) * size):
                    change = new[index] - y[index]
                    moved += curvature[group] * change * change
                    curved += change * (h_new[index] - hy[index])
                    turned += curvature[group] * change * (x[index] - new[index])
            solved = lipschitz * lipschitz * moved <= tolerance
            if curved > 1.001 * lipschitz * moved and not solved:
                lipschitz = max(1.2 * lipschitz, curved / moved)
                continue
            momentum = 1.0 if turned > 0 else momentum
            following = (1 + np.sqrt(1 + 4 * momentum * momentum)) / 2
            push, momentum = (momentum - 1) / following, following
            for index in range(len(x)):
                y[index] = new[index] + push * (new[index] - x[index])
                hy[index] = h_new[index] + push * (h_new[index] - hx[index])
                x[index], hx[index] = new[index], h_new[index]
            if solved:
                break
        for index in range(len(x)):
            solutions[problem, index] = x[index]
        length = 0.0
        for index in range(len(x)):
            length += (x[index] - start[index]) * (hx[index] - h_start[index])
        lengths[problem] += length
