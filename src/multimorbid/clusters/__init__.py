"""Temporal non-negative matrix factorisation: clusters of conditions, their time courses and their links."""

from multimorbid.clusters.links.condition_pairs import condition_pairs
from multimorbid.clusters.model import TemporalNMF
from multimorbid.clusters.validation.published_pairs import PairList

__all__ = ["PairList", "TemporalNMF", "condition_pairs"]
