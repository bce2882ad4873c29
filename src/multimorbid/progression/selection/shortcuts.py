"""Edges among clusters that only stand in for a cluster that was missed between their ends."""

from dataclasses import replace

import numpy as np
import pandas as pd

from multimorbid.confidence import Z_95
from multimorbid.progression.learning import Learnt, learn
from multimorbid.progression.problem import Problem

_LEAK = 0.25
"""A cluster is known only by its diagnoses, so this much of a chain's weaker log hazard ratio can leak past it."""


def without_shortcuts(problem: Problem, learnt: Learnt) -> Learnt:
    """Learn a network among clusters again, if it has shortcuts. Any other network is returned as it is."""
    settings = problem.settings
    if not learnt.penalty or not problem.is_among_clusters:
        return learnt
    required = set(map("->".join, settings.edges("require", problem.cohort.conditions)))
    structure, (log_ratio, error) = learnt.structure, learnt.lasting_log_ratios(problem.frame)
    edges = structure.numbering.table(problem.nodes["condition"]).iloc[structure.edge_transition]
    edges = edges.assign(parent=np.take(problem.names, structure.edge_parent), hazard_ratio=np.exp(log_ratio))
    found = [edge for edge in _shortcuts(edges.assign(low=np.exp(log_ratio - Z_95 * error))) if edge not in required]
    if not found:
        return learnt
    problem.note(f"Left out, as no stronger than a missed cluster between them explains: {', '.join(found)}.")
    return learn(replace(problem, settings=replace(settings, forbid=(*settings.forbid, *found))))


def _shortcuts(edges: pd.DataFrame) -> tuple[str, ...]:
    """Each A->C beside A->B and B->C whose interval does not rise above what could leak past B."""
    raising = edges.query("transition == 'onset' and hazard_ratio > 1")[["parent", "child", "hazard_ratio", "low"]]
    chains = raising.merge(raising, left_on="child", right_on="parent", suffixes=("", "_next"))
    weaker = np.minimum(chains["hazard_ratio"], chains["hazard_ratio_next"])
    leaks = pd.DataFrame({"parent": chains["parent"], "child": chains["child_next"], "most": weaker**_LEAK})
    found = raising.merge(leaks).query("low < most")
    return tuple(sorted({f"{parent}->{child}" for parent, child in zip(found["parent"], found["child"], strict=True)}))
