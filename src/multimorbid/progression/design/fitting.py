"""Fit the formulas to a cohort: levels, knots, scaling and principal components."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from multimorbid import limits
from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.network import Components, Design, Factor, Levels, Number
from multimorbid.network.design import CLOCKS
from multimorbid.network.expressions import evaluate
from multimorbid.network.factors import numbers
from multimorbid.outputs import first_few
from multimorbid.progression.design.formula import Request, Terms, closed, parse
from multimorbid.progression.design.round_values import round_values
from multimorbid.progression.design.summary import CovariateSummary, rounded_like, summarise
from multimorbid.settings.progression import ProgressionSettings

_AGE_COLUMNS = 5  # Over a whole life, a rate may peak in childhood, in middle life and again in old age.
_SPLINE_COLUMNS = 3  # Four knots, the usual choice. They can draw a U or an S.
_FOURIER_FEATURES = 128  # They give the kernel to within about 1 / √128, or 0.09.
_LEAST_OWN_VARIANCE = 1e-3  # With less, the earlier terms would inflate its standard error thirtyfold.
_DUMMY_SCALE = 0.5  # Fixed, so that a rare level's prior is as wide as a common one's.
_COMPONENT = Request("component", "")


def fit_design(cohort: Cohort, settings: ProgressionSettings, notes: list[str], fewest: int = 1) -> Design:
    """A level of under `fewest` people gets no term, and no bound or centre is precise enough to tell so few apart."""
    baseline, modifiers = _requested(cohort, settings)
    requests = list(dict.fromkeys(request for term in baseline + modifiers for request in term))
    if not requests:
        return Design()
    categories = list(dict.fromkeys(request.variable for request in requests if request.shape == "levels"))
    numeric = [request for request in requests if request.shape != "levels"]
    expressions = list(dict.fromkeys((each.variable, form) for each in numeric for form in ("x", each.expression)))
    found = summarise(cohort, categories, expressions, settings.seed, fewest)

    factors: dict[Request, Any] = {}
    for request in requests:
        fit = _levels if request.shape == "levels" else _number
        if factor := fit(request, found, notes):
            factors[request] = factor
        else:
            notes.append(f"The term {request.name} is left out: too few people differ from the rest in it.")
    main_effects = [term[0] for term in baseline if len(term) == 1 and term[0] in factors]
    for request in _redundant(main_effects, factors, found.sample):
        notes.append(f"The term {request.name} is left out: the terms before it already say the same.")
        factors = {other: factor for other, factor in factors.items() if other.name != request.name}

    if settings.components and (fixed := [request for request in factors if request.variable not in CLOCKS]):
        factors[_COMPONENT] = _components([factors.pop(request) for request in fixed], found.sample, settings)
        baseline, modifiers = (_replaced(terms, dict.fromkeys(fixed, _COMPONENT)) for terms in (baseline, modifiers))
    indices = {request: place for place, request in enumerate(factors)}
    design = Design(
        factors=tuple(factors.values()),
        baseline_terms=tuple(tuple(map(indices.__getitem__, term)) for term in baseline if set(term) <= set(indices)),
        modifier_terms=tuple(tuple(map(indices.__getitem__, term)) for term in modifiers if set(term) <= set(indices)),
    )
    width = len(design.expand(design.baseline_terms)) - 1
    limits.refuse_above(limits.COVARIATE_COLUMNS, width, "covariate columns", "Use fewer terms, or --components.")
    design = replace(design, changing=tuple(name for name in design.variables if name in cohort.measurements))
    if design.changing:
        notes.append(
            f"Rates use the latest earlier value of {first_few(design.changing)}. Predictions start from the latest "
            "values, and hold them fixed."
        )
    return _described(design, found)


def covariates_used(cohort: Cohort, settings: ProgressionSettings) -> list[str]:
    """Those of the cohort's covariates and measurements that the formulas name."""
    named = {request.variable for terms in _requested(cohort, settings) for term in terms for request in term}
    return [name for name in cohort.variables if name in named]


def _requested(cohort: Cohort, settings: ProgressionSettings) -> tuple[Terms, Terms]:
    """The terms of the baseline and of the modifiers, with each bare name given its shape."""
    variables = [*cohort.variables, *["age", "entry_age"] * cohort.has_ages, *["year"] * cohort.has_calendar]

    def shaped(terms: Terms, age: Request) -> Terms:
        bare = (request for term in terms for request in term if request.shape == "bare")
        kinds = {each: each._replace(shape="levels" if cohort.variables.get(each.name) else "line") for each in bare}
        return _replaced(terms, kinds | {Request("age", "age"): age})

    baseline: Terms = [(Request(name, name),) for name in ("age", "sex") if name in variables]
    if settings.covariates is not None:
        baseline = parse(settings.covariates, variables, cohort.variables)
    if settings.modifiers is None:
        only_adjusting = {"year", *cohort.measurements.keys() - cohort.covariates.keys()}
        modifiers = [term for term in baseline if all(request.variable not in only_adjusting for request in term)]
        curves = {each for term in modifiers for each in term if each.variable == "age" and each.shape == "spline"}
        modifiers = _replaced(modifiers, dict.fromkeys(curves, Request("age", "age")))
    else:
        modifiers = parse(settings.modifiers, variables, cohort.variables)
    # A modifier without its own main effect would be mistaken for the effect of the parents.
    adjusted = {request.variable for term in baseline for request in term}
    baseline += [term for term in modifiers if len(term) == 1 and term[0].variable not in adjusted]
    for request in (request for term in baseline + modifiers for request in term):
        if request.shape not in ("bare", "levels") and cohort.variables.get(request.variable):
            raise InputError(f"The term {request.name} needs a number, and {request.variable} holds text.")
    return shaped(baseline, Request("age", "age", "spline")), shaped(modifiers, Request("age", "age", "line"))


def _replaced(terms: Terms, changes: dict[Request, Request]) -> Terms:
    return closed([tuple(dict.fromkeys(changes.get(request, request) for request in term)) for term in terms])


def _levels(request: Request, found: CovariateSummary, notes: list[str]) -> Factor | None:
    if request.variable in CLOCKS:
        low, high = np.floor(found.sample[request.variable].quantile([0.005, 0.995]))
        bands = Number(name=request.name, variable=request.variable, cuts=tuple(np.arange(low + 1, high + 1).tolist()))
        return _standardised(bands, found) if bands.cuts else None
    counts = found.levels[request.variable]
    limits.refuse_above(limits.COVARIATE_COLUMNS, len(counts), f"levels of {request.name}", "Group them, or drop it.")
    levels = sorted(level for level, count in counts.items() if level is not None and count >= found.fewest)
    flags_missing = counts[None] > found.strays
    if len(levels) + flags_missing < 2:
        return None
    if len(levels) < len(counts) - (None in counts):
        notes.append(f"People in rare levels of {request.variable} count as average in it.")
    _note_missing(request, counts[None], flags_missing, notes)
    factor = Levels(name=request.name, variable=request.variable, levels=tuple(levels), flags_missing=flags_missing)
    return _standardised(factor, found)


def _number(request: Request, found: CovariateSummary, notes: list[str]) -> Factor | None:
    key = request.variable, request.expression
    values = evaluate(request.expression, numbers(found.sample, request.variable))
    if (bounds := found.bounds[key]) is None or np.isnan(values).all():
        return None
    missing = 0 if request.variable in CLOCKS else found.missing[key]
    _note_missing(request, missing, missing > found.strays, notes)
    factor = Number(
        name=request.name,
        variable=request.variable,
        expression=request.expression,
        bounds=bounds,
        flags_missing=missing > found.strays,
    )
    if request.shape == "bands":
        if not request.arguments:
            raise InputError(f"The term {request.name} needs the starts of its bands, as in bands(age, 40, 60).")
        cuts = tuple(cut for cut in sorted(set(request.arguments)) if bounds[0] < cut < bounds[1])
        return _standardised(replace(factor, cuts=cuts), found) if cuts else None
    if request.shape != "line":
        usual = _AGE_COLUMNS if request.variable == "age" else _SPLINE_COLUMNS
        columns = request.arguments[0] if request.arguments else usual
        if len(request.arguments) > 1 or columns not in range(1, 13):
            raise InputError(f"The term {request.name} takes one option: its number of columns, from 1 to 12.")
        if request.shape == "polynomial":
            factor = replace(factor, degree=min(int(columns), len(pd.unique(values[~np.isnan(values)])) - 1) or 1)
        else:
            factor = replace(factor, knots=_knots(request, values, found, int(columns), bounds))
    return _standardised(factor, found)


def _note_missing(request: Request, missing: int, flagged: bool, notes: list[str]) -> None:
    treatment = "have a term of their own" if flagged else "count as average in it"
    if missing and (note := f"People with no value for {request.name} are kept, and {treatment}.") not in notes:
        notes.append(note)


def _knots(
    request: Request, values: np.ndarray, found: CovariateSummary, columns: int, bounds: tuple[float, float]
) -> tuple[float, ...]:
    shares = np.linspace(0.025, 0.975, columns + 1)
    knots = np.nanquantile(values, shares)
    if request.variable in CLOCKS and len(found.onsets):  # The rates are known best where the onsets are.
        onsets = evaluate(request.expression, found.onsets[request.variable].to_numpy())
        knots = (knots + np.nanquantile(onsets, shares)) / 2
    knots = np.unique(rounded_like(knots, (bounds[1] - bounds[0]) / 2).clip(*bounds))
    return tuple(knots.tolist()) if len(knots) > 2 else ()


def _standardised(factor: Number | Levels, found: CovariateSummary) -> Factor:
    """Centred and scaled, and for a curve made orthogonal, so that units and origin change nothing."""
    basis = pd.DataFrame(factor.basis(found.sample))
    centre, rotation = basis.mean().fillna(0.0).to_numpy(), np.eye(basis.shape[1]) / _DUMMY_SCALE
    digits = int(np.clip(np.log10(len(basis) / found.fewest), 1, 3))
    exact, centre = centre, centre.round(min(digits, 2))
    if isinstance(factor, Number) and factor.bounds and not factor.cuts:
        width = basis.shape[1] - factor.flags_missing
        curve = basis.iloc[:, :width].dropna().to_numpy()
        half_range = (factor.bounds[1] - factor.bounds[0]) / 2
        is_binary = len(np.unique(curve[:, 0])) <= 2
        spread = half_range if is_binary else curve[:, 0].std()
        scale = float(rounded_like(spread, spread))
        centre[0] = rounded_like(exact[0], scale, digits if is_binary else 3)
        centre[1:width] = [float(f"{mean:.4g}") for mean in exact[1:width]]
        if width > 1:
            flat = np.ptp(curve, axis=0) == 0  # In a tiny cohort, nobody may lie beyond a knot.
            sizes = np.where(flat, half_range, curve.std(axis=0))
            correlation = np.cov((curve / sizes).T, bias=True) + np.diag(flat + 1e-10)
            rotation[:width, :width] = np.linalg.inv(np.linalg.cholesky(correlation)).T / sizes[:, None]
        rotation[0, 0] = 1 / scale
    return replace(factor, centre=tuple(centre.tolist()), rotation=_nested(rotation))


def _nested(matrix: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(tuple(float(f"{value:.8g}") for value in row) for row in matrix)


def _redundant(requests: list[Request], factors: dict[Request, Factor], sample: pd.DataFrame) -> list[Request]:
    """The main effects that earlier ones determine."""
    blocks = [np.ones((len(sample), 1)), *(factors[request].columns(sample) for request in requests)]
    columns = np.hstack(blocks)
    gram, edges = columns.T @ columns, np.cumsum([block.shape[1] for block in blocks])
    redundant = []
    for request, start, stop in zip(requests, edges, edges[1:], strict=False):
        earlier, across, own = gram[:start, :start], gram[:start, start:stop], gram[start:stop, start:stop]
        left = np.trace(own - across.T @ np.linalg.lstsq(earlier, across, rcond=1e-12)[0])
        if left < _LEAST_OWN_VARIANCE * np.trace(own) and np.ptp(columns[:, start:stop], axis=0).any():
            redundant.append(request)
    return redundant


def _components(factors: Iterable[Number | Levels], sample: pd.DataFrame, settings: ProgressionSettings) -> Factor:
    from sklearn.decomposition import PCA
    from sklearn.kernel_approximation import RBFSampler

    factor = Components(name=_COMPONENT.name, factors=tuple(factors))
    features = factor.basis(sample)
    if settings.kernel_pca:
        sampler = RBFSampler(gamma="scale", n_components=_FOURIER_FEATURES, random_state=settings.seed).fit(features)
        phases = tuple(sampler.random_offset_.tolist())
        factor = replace(factor, frequencies=_nested(sampler.random_weights_), phases=phases)
        features = factor.basis(sample)
    pca = PCA(min(settings.components, *features.shape), svd_solver="covariance_eigh").fit(features)
    real = pca.explained_variance_ratio_ > 1e-9
    rotation = pca.components_[real].T / np.sqrt(pca.explained_variance_[real])
    return replace(factor, centre=tuple(pca.mean_.round(2).tolist()), rotation=_nested(rotation.round(3)))


def _described(design: Design, found: CovariateSummary) -> Design:
    ranges: dict[str, tuple[float, float]] = {}
    typical: dict[str, float | str] = {}
    for factor in design.inputs:
        variable = factor.variable
        if isinstance(factor, Levels):
            typical[variable] = max(factor.levels, key=found.levels[variable].__getitem__)
        else:
            low, high = ranges[variable] = found.bounds.get((variable, "x")) or (
                factor.cuts[0] - 1,
                factor.cuts[-1] + 1,
            )
            typical[variable] = float(rounded_like(found.sample[variable].clip(low, high).mean(), (high - low) / 2))
    shown = {variable: round_values(found.sample[variable], found.fewest) for variable in ranges}
    return replace(design, ranges=ranges, typical=typical, round_values=shown)
