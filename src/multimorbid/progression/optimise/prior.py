"""A normal prior on a structure's coefficients."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from multimorbid.progression.design.structure import Structure


@dataclass(frozen=True, eq=False)
class Prior:
    structure: Structure
    centre: np.ndarray
    free: np.ndarray
    """Transitions × free coefficients: the precision of each."""
    edges: np.ndarray
    """For each edge, the precision matrix of its group."""

    def gradient(self, at: np.ndarray) -> np.ndarray:
        """Of the log density."""
        free, grouped, offset = self.structure.free_indices, self.structure.edge_indices, self.centre - at
        gradient = np.empty(len(at))
        gradient[free], gradient[grouped] = (
            self.free * offset[free],
            np.einsum("eij,ej->ei", self.edges, offset[grouped]),
        )
        return gradient

    def precision(self, transitions: slice) -> np.ndarray:
        """The matrix for all the coefficients of some transitions."""
        structure = self.structure
        start, stop = structure.starts[[transitions.start, transitions.stop]]
        edges = slice(*structure.edge_starts[[transitions.start, transitions.stop]])
        free, grouped = structure.free_indices[transitions] - start, structure.edge_indices[edges] - start
        matrix = np.zeros((stop - start, stop - start))
        matrix[free, free], matrix[grouped[:, :, None], grouped[:, None]] = self.free[transitions], self.edges[edges]
        return matrix

    def within(self, narrower: Structure) -> Self:
        """For a structure with only some of the edges."""
        edges, centre = narrower.shared_edges(self.structure)[1], self.centre[narrower.indices_in(self.structure)]
        return replace(self, structure=narrower, centre=centre, edges=self.edges[edges])
