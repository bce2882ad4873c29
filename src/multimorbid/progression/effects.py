"""The covariates' own hazard ratios, in the user's units and levels."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from multimorbid.network import Components, Design, Factor, Levels, Number
from multimorbid.network.design import multiply


class Comparison(NamedTuple):
    term: str
    reference: str
    step: np.ndarray
    """What it adds to the factor's columns."""


def comparisons(design: Design) -> Iterator[Comparison]:
    """Each `step` here has a weight for every baseline column.

    As in R, an interaction is a ratio of ratios, and a term within one holds where the others are at their reference.
    """
    columns = design.expand(design.baseline_terms)
    own = {index: _of_factor(design.factors[index], design) for term in design.baseline_terms for index in term}
    references = {index: reference[None] for index, (reference, _) in own.items()}
    for term in design.baseline_terms:
        has_term = np.array([set(term) <= {index for index, _ in column} for column in columns])
        for parts in product(*(own[index][1] for index in term)):
            values = references | {index: part.step[None] for index, part in zip(term, parts, strict=True)}
            names = (":".join(texts) for texts in zip(*(part[:2] for part in parts), strict=True))
            yield Comparison(next(names), next(names), multiply(columns, values, 1)[0] * has_term)


def band_names(cuts: tuple[float, ...]) -> list[str]:
    between = (f"{start:g} to under {end:g}" for start, end in pairwise(cuts))
    return [f"under {cuts[0]:g}", *between, f"{cuts[-1]:g} or more"]


def _of_factor(factor: Factor, design: Design) -> tuple[np.ndarray, list[Comparison]]:
    """The factor's columns at its reference, and what is compared with that."""
    rotation = np.array(factor.rotation)
    if isinstance(factor, Components):
        steps = zip(factor.names, np.eye(factor.width), strict=True)
        return np.zeros(factor.width), [Comparison(name, "per standard deviation", step) for name, step in steps]
    if isinstance(factor, Levels):
        steps = zip(factor.names, rotation, strict=True)
        return -np.array(factor.centre) @ rotation, [Comparison(name, factor.levels[0], step) for name, step in steps]
    reference, basis, found = _of_number(factor, design)
    columns = (basis - factor.centre) @ rotation
    found = [each._replace(step=each.step @ rotation) for each in found]
    if factor.flags_missing:
        missing = factor.columns({factor.variable: np.array([np.nan])})[0]
        found.append(Comparison(f"{factor.written}[missing]", reference, missing - columns))
    return columns, found


def _of_number(factor: Number, design: Design) -> tuple[str, np.ndarray, list[Comparison]]:
    """The name of the reference, and the basis there. The steps are in the basis too."""
    variable, typical = factor.variable, float(design.typical[factor.variable])
    if factor.cuts:
        first, *bands = band_names(factor.cuts)
        steps = zip(bands, np.tri(len(bands), factor.width), strict=True)
        return (
            first,
            np.zeros(factor.width),
            [Comparison(f"{factor.written}[{name}]", first, step) for name, step in steps],
        )
    values = np.array(design.round_values.get(variable, ()), float)
    values = values[~np.isnan(factor.basis({variable: values})[:, 0])]
    middle = min(values, key=lambda value: abs(value - typical), default=typical)
    basis = np.nan_to_num(factor.basis({variable: np.array([middle])})[0])
    if factor.width - factor.flags_missing == 1:
        return f"{middle:g}", basis, [Comparison(factor.written, "per unit", np.eye(factor.width)[0])]
    others = values[values != middle]
    steps = zip(others, factor.basis({variable: others}) - basis, strict=True)
    return f"{middle:g}", basis, [Comparison(f"{variable}[{value:g}]", f"{middle:g}", step) for value, step in steps]
