"""The rate model as plain data, which fitting, prediction and simulation all read."""

from multimorbid.network.design import Design, profiles_of
from multimorbid.network.factors import Components, Factor, Levels, Number
from multimorbid.network.initial import InitialState
from multimorbid.network.network import FASTEST_RATE, Network, rates_from
from multimorbid.network.saved import from_json, to_json
from multimorbid.network.terms import Baseline, Interactions, Parents, Scores
from multimorbid.network.transitions import DEATH, Transitions
from multimorbid.network.written import written_network

__all__ = [
    "DEATH",
    "FASTEST_RATE",
    "Baseline",
    "Components",
    "Design",
    "Factor",
    "InitialState",
    "Interactions",
    "Levels",
    "Network",
    "Number",
    "Parents",
    "Scores",
    "Transitions",
    "from_json",
    "profiles_of",
    "rates_from",
    "to_json",
    "written_network",
]
