"""A network's terms, laid out for the kernels."""

from typing import NamedTuple

import numpy as np

from multimorbid.network import Network
from multimorbid.network.transitions import transition_of
from multimorbid.network.windows import FIRST_WINDOW, LONG_STANDING, stages_of


class Wiring(NamedTuple):
    columns: np.ndarray
    """The network's transitions, less the remissions if it has none. Onsets come first, and death last."""
    node: np.ndarray
    is_remission: np.ndarray
    reverse: np.ndarray
    """For each column, the one that undoes it, or itself if there is none."""

    edges: np.ndarray
    """The network's edges that are used, in order of parent."""
    first: np.ndarray
    """Where each parent's begin."""
    column: np.ndarray
    lasting: np.ndarray
    """Edges × modifier columns."""
    excess: np.ndarray
    """Stages × edges."""

    score_weights: np.ndarray
    """Stages × conditions × scores."""
    by_score: np.ndarray
    """Scores × columns."""

    members: np.ndarray
    joint_column: np.ndarray
    joint_effect: np.ndarray
    """These three have a row for each interaction."""

    first_stage: np.ndarray
    """For each condition, its stage at onset."""
    next_stage: np.ndarray
    window_end: np.ndarray
    """For each stage, the years after onset at which it gives way to the next."""


def wiring_of(network: Network) -> Wiring:
    numbering, parents, scores, joint = network.numbering, network.parents, network.scores, network.interactions
    columns = np.flatnonzero(numbering.joined(True, network.remits, True))
    node, is_remission = numbering.node[columns], numbering.is_remission[columns]
    reverse = transition_of(node, ~is_remission, numbering.conditions) if network.remits else columns
    edges = np.flatnonzero(network.possible[parents.transition])
    edges = edges[np.argsort(parents.parent[edges], kind="stable")]
    used, rows = scores.coefficients.any(axis=0) | bool(network.uncertainty), network.possible[joint.transition]
    window_end = np.concatenate([np.full(FIRST_WINDOW, np.inf), network.windows])
    return Wiring(
        columns=columns,
        node=node,
        is_remission=is_remission,
        reverse=np.searchsorted(columns, reverse),
        edges=edges,
        first=np.searchsorted(parents.parent[edges], np.arange(numbering.conditions + 1)),
        column=np.searchsorted(columns, parents.transition[edges]).astype(np.uint32),
        lasting=plain(parents.lasting[edges]),
        excess=plain(parents.excess[edges].T),
        score_weights=plain(scores.weights[used].T),
        by_score=plain(scores.coefficients[columns][:, used].T),
        members=plain(joint.members[rows], np.bool_),
        joint_column=np.searchsorted(columns, joint.transition[rows]),
        joint_effect=plain(joint.coefficients[rows, 0]),
        first_stage=np.where(network.timed, FIRST_WINDOW, LONG_STANDING),
        next_stage=stages_of(True, window_end, network.windows),
        window_end=window_end,
    )


def plain(values: np.ndarray, kind: type = np.float32) -> np.ndarray:
    """Of one type and layout, and writable, so that a kernel is compiled only once."""
    return np.require(values, kind, ["C", "W"])
