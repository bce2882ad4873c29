"""The weights on an edge's coefficients that give its log hazard ratio, for some person in some window."""

import numpy as np
import pandas as pd

from multimorbid.cohort.sex import ANY_SEX, SEXES
from multimorbid.network import Components, Design
from multimorbid.network.design import multiply
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.estimates import Estimate
from multimorbid.progression.likelihood.exact.counts import EdgeCounts


def average_person(frame: Frame, structure: Structure, counts: EdgeCounts) -> pd.DataFrame:
    """For each edge, the mean age at which it happens, and the sex if either end is limited to one.

    The cohort's mean age would put a condition of infancy or of old age far outside its data.
    """
    of_child = frame.transitions.spread(frame.limited_to, ANY_SEX)[structure.edge_transition]
    sex = np.where(of_child != ANY_SEX, of_child, frame.limited_to[structure.edge_parent])
    age = (counts.total_age / counts.events.sum(axis=1)).round(int(frame.grid.age_step < 0.5))
    return pd.DataFrame({"age": age, "sex": np.array(SEXES, object)[sex]})


def modifier_rows(design: Design, given: pd.DataFrame) -> np.ndarray:
    """The modifier columns for what is `given`, which may be a component's own column. The rest is at its average."""
    values = {}
    for index, factor in enumerate(design.factors):
        if isinstance(factor, Components):
            values[index] = given.reindex(columns=factor.names, fill_value=0.0).to_numpy()
        else:
            values[index] = factor.columns(given) if factor.variable in given else np.zeros((len(given), factor.width))
    return multiply(design.expand(design.modifier_terms), values, len(given))


def by_stage(frame: Frame, structure: Structure, counts: EdgeCounts) -> np.ndarray:
    """Edges × the stages that follow an onset, in order × coefficients: for each edge's average person."""
    modifiers = modifier_rows(frame.design, average_person(frame, structure, counts))
    return modifiers[:, None, structure.modifier_of] * structure.applies[structure.timing.in_order]


def lasting_log_ratios(frame: Frame, estimate: Estimate, counts: EdgeCounts) -> tuple[np.ndarray, np.ndarray]:
    """For each edge's average person, with standard errors."""
    return estimate.contrasts(by_stage(frame, estimate.structure, counts)[:, -1])


def excess_by_window(frame: Frame, structure: Structure, counts: EdgeCounts) -> np.ndarray:
    """The same for each window but a lag, less the long-standing effect."""
    weights = by_stage(frame, structure, counts)
    return weights[:, structure.timing.lagged : structure.timing.windows] - weights[:, -1:]
