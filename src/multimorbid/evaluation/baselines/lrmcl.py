"""Latent regression Markov mixture clustering, after the abstract of Alaeddini et al. (2017).

A mixture of first-order Markov chains over joint states, whose weights are a softmax of the covariates.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import log_softmax, logsumexp, softmax

from multimorbid.evaluation.baselines.inputs import between_years, demographics, first_states, yearly
from multimorbid.evaluation.landmarks import Landmarks

_MOST_CLUSTERS = 4  # Each has a chain over all joint states to estimate, so more would mostly fit noise.
_FOLDS = 5  # One of these parts of the people chooses the number of clusters.
_ROWS_TO_CHOOSE = 30_000  # The choice takes a fit for each number of clusters, so it uses a sample.
_PRIOR_ROWS = 10.0  # A state seen fewer times than this moves mostly as if its conditions were independent.
_ITERATIONS, _TOLERANCE = 200, 5e-5  # EM stops when the log-likelihood of a row gains less than this.


class Mixture(NamedTuple):
    membership: np.ndarray
    """Covariate columns × clusters."""
    first: np.ndarray
    """Joint states × clusters: the chance of starting in each."""
    moves: np.ndarray
    """Moves seen × clusters: the share of a state's steps that its own counts give to the move."""
    spare: np.ndarray
    """Joint states × clusters: the share left to the prior, under which conditions move independently."""


class LRMCL:
    def __init__(self, variables: Sequence[str], seed: int) -> None:
        self.variables, self.seed = variables, seed

    def fit(self, landmarks: Landmarks) -> Self:
        columns = self._dummies(landmarks)
        self.centre_, self.scale_ = columns.mean(), columns.std()
        states, weights = yearly(landmarks)
        self._bits = np.arange(2 ** states.shape[1])[:, None] >> np.arange(states.shape[1]) & 1
        joint = 2 ** np.arange(states.shape[1]) @ states
        year, row = np.nonzero((weights[:-1] > 0) & (weights[1:] > 0) & (states[:-1, -1] == 0))
        moves, move = np.unique(joint[year, row] * len(self._bits) + joint[year + 1, row], return_inverse=True)
        self._origin, self._target = np.divmod(moves, len(self._bits))
        steps = sparse.csr_array((weights[year + 1, row], (row, move)), (len(landmarks), len(moves)))
        self._fit_prior(steps.sum(axis=0), states[0])

        data = self._columns(landmarks), joint[0], steps
        checking = landmarks.rows["person"].to_numpy() % _FOLDS == 0
        early = np.arange(len(landmarks)) < _ROWS_TO_CHOOSE
        fitting, checked = ([part[rows] for part in data] for rows in (early & ~checking, early & checking))
        mixtures = [self._em(clusters, *fitting) for clusters in range(1, _MOST_CLUSTERS + 1)]
        best = max(mixtures, key=lambda mixture: logsumexp(self._log_joint(mixture, *checked), axis=1).sum())
        self.mixture_ = self._em(best, *data)
        return self

    def risks(self, landmarks: Landmarks) -> np.ndarray:
        """Times × outcomes × rows: each cluster's chain run on, weighted by covariates and the first state."""
        mixture, first = self.mixture_, first_states(landmarks)
        state = 2 ** np.arange(len(first)) @ first
        shares = softmax(self._columns(landmarks) @ mixture.membership + np.log(mixture.first[state]), axis=1)
        dead, at_year_zero = self._bits[:, -1:] == 1, self._bits.astype(float)
        if landmarks.is_panel:
            at_year_zero[:, :-1] *= ~dead
        risks = np.zeros((int(np.ceil(landmarks.times[-1])) + 1, *first.shape))
        for moves, spare, share in zip(mixture.moves.T, mixture.spare.T, shares.T, strict=True):
            chain = sparse.csr_array((moves, (self._origin, self._target)), (len(self._bits),) * 2)
            expected = at_year_zero
            for year in range(len(risks)):
                risks[year] += expected[state].T * share
                expected = np.where(dead, expected, chain @ expected + spare[:, None] * self._prior_step(expected))
        return between_years(risks, landmarks.times)

    def _fit_prior(self, counts: np.ndarray, first: np.ndarray) -> None:
        outcome, before, after = np.arange(len(first)), self._bits[self._origin], self._bits[self._target]
        tables = np.full((len(first), 2, 2), 1e-3)
        np.add.at(tables, (outcome, before, after), counts[:, None])
        self._alone = tables / tables.sum(axis=2, keepdims=True)
        self._prior_moves = self._alone[outcome, before, after].prod(axis=1)
        held = (first.sum(axis=1) + 0.5) / (first.shape[1] + 1)
        self._prior_first = np.where(self._bits, held, 1 - held).prod(axis=1)

    def _prior_step(self, expected: np.ndarray) -> np.ndarray:
        """The Kronecker product of the outcomes' own chains, applied one outcome at a time."""
        for outcome, alone in enumerate(self._alone):
            expected = (alone @ expected.reshape(-1, 2, len(self._alone) << outcome)).reshape(expected.shape)
        return expected

    def _em(self, start: int | Mixture, columns: np.ndarray, first: np.ndarray, steps: sparse.csr_array) -> Mixture:
        """From a number of random clusters, or on from a mixture."""
        if isinstance(start, int):
            shares = np.random.default_rng(self.seed).dirichlet(np.ones(start), len(first))
            # Random clusters start alike, so that the first steps gain little however far there is to go.
            membership, fewest = np.zeros((columns.shape[1], start)), _ITERATIONS // 10 * (start > 1)
        else:
            shares = softmax(self._log_joint(start, columns, first, steps), axis=1)
            membership, fewest = start.membership, 0
        before = -np.inf
        # Böhning's bound on the softmax's curvature gives a step that always raises the likelihood.
        ascent = 2 * np.linalg.pinv(columns.T @ columns, hermitian=True) @ columns.T
        for iteration in range(_ITERATIONS):
            membership = membership + ascent @ (shares - softmax(columns @ membership, axis=1))
            counts = steps.T @ shares
            leaving = self._by_state(self._origin, counts) + _PRIOR_ROWS
            starts = self._by_state(first, shares) + _PRIOR_ROWS * self._prior_first[:, None]
            mixture = Mixture(
                membership, starts / starts.sum(axis=0), counts / leaving[self._origin], _PRIOR_ROWS / leaving
            )
            log_joint = self._log_joint(mixture, columns, first, steps)
            each = logsumexp(log_joint, axis=1, keepdims=True)
            if iteration >= fewest and each.sum() - before < _TOLERANCE * len(first):
                break
            shares, before = np.exp(log_joint - each), each.sum()
        return mixture

    def _log_joint(
        self, mixture: Mixture, columns: np.ndarray, first: np.ndarray, steps: sparse.csr_array
    ) -> np.ndarray:
        moves = mixture.moves + mixture.spare[self._origin] * self._prior_moves[:, None]
        return log_softmax(columns @ mixture.membership, axis=1) + np.log(mixture.first)[first] + steps @ np.log(moves)

    def _by_state(self, states: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(states, weight, len(self._bits)) for weight in weights.T])

    def _dummies(self, landmarks: Landmarks) -> pd.DataFrame:
        return pd.get_dummies(demographics(landmarks, self.variables).assign(everyone=0)).astype(float)

    def _columns(self, landmarks: Landmarks) -> np.ndarray:
        scaled = (self._dummies(landmarks) - self.centre_) / self.scale_.where(self.scale_ > 0)
        return scaled.fillna(0.0).assign(everyone=1.0).to_numpy()
