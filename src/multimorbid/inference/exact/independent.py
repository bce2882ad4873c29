"""The closed form for a network of any size in which nothing acts on anything."""

from itertools import pairwise

import numpy as np

from multimorbid.inference.course import Course, Marginals, mean_decay
from multimorbid.inference.exact.joint import BLENDS
from multimorbid.network import Network, rates_from


def is_independent(network: Network) -> bool:
    return not any(term.coefficients.any() for term in network.terms.values() if term is not network.baseline)


def independent_marginals(network: Network, course: Course, states: np.ndarray) -> Marginals:
    """`states` is people × conditions."""
    count, numbering, blend = len(network.conditions), network.numbering, BLENDS[course.baseline.shape[2]]
    rates = blend @ rates_from(course.baseline @ network.baseline.coefficients.T) * course.possible[:, None, None]
    hazards = np.maximum(rates, 0) * course.widths[:, None, None] / len(blend)
    # `present` and `ever` are for someone without a condition. Having it adds `head_start` to the first.
    (present, ever), (never, head_start) = np.zeros((2, len(rates), count)), np.ones((2, len(rates), count))
    alive, marked = np.ones((len(rates), 1)), []
    for first, last in pairwise([0, *course.marks]):
        for hazard in hazards[:, first:last].reshape(len(rates), -1, len(numbering)).swapaxes(0, 1):
            onset, remission, death = (
                hazard[:, kind] for kind in (numbering.onsets, numbering.remissions, [numbering.death])
            )
            ever += alive * never * onset * mean_decay(onset + death)
            present += (onset - present * (onset + remission)) * mean_decay(onset + remission)
            never *= np.exp(-onset)
            head_start *= np.exp(-onset - remission)
            alive *= np.exp(-death)
        chances = present * alive, ever, (present + head_start) * alive
        marked.append([np.hstack([chance, 1 - alive]) for chance in chances])
    present, ever, still = np.array(marked).transpose(1, 2, 0, 3).take(course.row, axis=1)
    held = np.pad(states, [(0, 0), (0, 1)])[:, None]
    np.copyto(present, still, where=held)
    np.copyto(ever, 1.0, where=held)
    return Marginals(present, ever, np.zeros(ever.shape))
