"""A network written out from rates and hazard ratios, for simulations and worked examples."""

from collections.abc import Mapping, Sequence

import numpy as np

from multimorbid.network.design import Design
from multimorbid.network.factors import Levels, Number
from multimorbid.network.network import Network
from multimorbid.network.terms import Baseline, Interactions, Parents, Scores, whenever_present
from multimorbid.network.transitions import DEATH, Transitions, transition_of

Edge = tuple[str, str] | tuple[str, str, str]


def written_network(
    onset: Mapping[str, float],
    *,
    remission: Mapping[str, float] | None = None,
    death: float = 0.0,
    hazard_ratios: Mapping[Edge, float] | None = None,
    slopes: Mapping[str, float | Mapping[str, float]] | None = None,
    modifiers: Mapping[Edge, Mapping[str, float]] | None = None,
    only: Mapping[str, str] | None = None,
    windows: tuple[float, ...] = (),
    early_ratios: Mapping[Edge, Sequence[float]] | None = None,
) -> Network:
    """Rates are per year, for a woman of 60 with no conditions and any other covariate at 0.

    An edge is (parent, child) or (parent, child, "remission"), and the child may be "death".
    `slopes` gives, by covariate, the log ratio for each unit: one for every onset and death, or one for each child.
    `modifiers` gives, by edge and covariate, the change in the log hazard ratio for each unit.
    The unit of `age` is a year, and that of `sex` is being male. `only` limits conditions to "F" or "M".
    `early_ratios` gives an edge's hazard ratio in each of the `windows`, after which it is that in `hazard_ratios`.
    """
    conditions, slopes, modifiers = tuple(onset), slopes or {}, modifiers or {}
    nodes, early_ratios, numbering = [*conditions, DEATH], early_ratios or {}, Transitions(len(conditions))
    rates = numbering.joined(list(onset.values()), [(remission or {}).get(name, 0.0) for name in conditions], death)
    modifying = list(dict.fromkeys(variable for changes in modifiers.values() for variable in changes))
    variables = list(dict.fromkeys([*slopes, *modifying]))

    baseline = np.zeros((len(rates), 1 + len(variables)))
    baseline[:, 0] = np.log(np.where(rates > 0, rates, 1.0))
    for column, slope in enumerate(slopes.values(), start=1):
        by_child = slope if isinstance(slope, Mapping) else dict.fromkeys(nodes, slope)
        baseline[:, column] = numbering.joined(
            [by_child.get(name, 0) for name in conditions], 0, by_child.get(DEATH, 0)
        )

    edges = sorted(
        (
            transition_of(nodes.index(edge[1]), edge[2:] == ("remission",), len(conditions)),
            conditions.index(edge[0]),
            [np.log(ratio), *(modifiers.get(edge, {}).get(variable, 0.0) for variable in modifying)],
            np.log(np.divide(early_ratios.get(edge, [ratio] * len(windows)), ratio)).tolist(),
        )
        for edge, ratio in (hazard_ratios or {}).items()
    )
    return Network(
        conditions=conditions,
        labels=conditions,
        sex=tuple((only or {}).get(name, "") for name in conditions),
        design=Design(
            factors=tuple(map(_factor, variables)),
            baseline_terms=tuple((place,) for place in range(len(variables))),
            modifier_terms=tuple((variables.index(variable),) for variable in modifying),
        ),
        windows=windows,
        possible=rates > 0,
        baseline=Baseline.of(baseline),
        scores=Scores.of(np.zeros((len(rates), 0)), whenever_present(np.zeros((0, len(conditions))), windows)),
        parents=Parents(
            np.array([edge[0] for edge in edges], np.int64),
            np.array([edge[2] + edge[3] for edge in edges], float).reshape(-1, 1 + len(modifying) + len(windows)),
            np.array([edge[1] for edge in edges], np.int64),
            len(windows),
        ),
        interactions=Interactions.of([], len(conditions)),
    )


def _factor(variable: str) -> Number | Levels:
    if variable == "sex":
        return Levels(name=variable, variable=variable, levels=("F", "M"), centre=(0.0,), rotation=((1.0,),))
    return Number(name=variable, variable=variable, centre=(60.0 if variable == "age" else 0.0,), rotation=((1.0,),))
