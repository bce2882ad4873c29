"""What was learnt, as labelled tables. `people` columns count those whom a row rests on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr

from multimorbid.cohort.sex import ANY_SEX
from multimorbid.compute import to_digits
from multimorbid.confidence import Z_95
from multimorbid.network import Components, Design, Factor, Levels, Number
from multimorbid.network.windows import FIRST_WINDOW
from multimorbid.progression.contrasts import average_person, by_stage, modifier_rows
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.effects import band_names, comparisons
from multimorbid.progression.fit import NetworkFit

NAMES = ["parent", "child", "transition"]
RATIO = ["hazard_ratio", "low", "high"]
NET_RATIO = ["specific_ratio", "specific_low", "specific_high"]
SPECIFIC = ["specific", *NET_RATIO, "specific_until", "specific_events"]
EDGE_COLUMNS = [*NAMES, *RATIO, "age", "p_value", "stability", *SPECIFIC, "events", "people"]
TIMING_COLUMNS = [*NAMES, "since", "until", *RATIO, "age", "events", "people"]
MODIFIER_COLUMNS = [*NAMES, "modifier", "value", *RATIO]
EFFECT_COLUMNS = ["child", "transition", "term", "reference", *RATIO]
COEFFICIENT_COLUMNS = ["child", "transition", "parent", "term", "penalised", "estimate", "standard_error"]
LIABILITY_COLUMNS = ["liability", "condition", "loading", "death_loading", "record_days_loading"]
PATH_COLUMNS = ["penalty", *NAMES, "norm", "log_hazard_ratio"]
_PATH_EDGES = 200


def edge_table(fit: NetworkFit) -> pd.DataFrame:
    refit = fit.learnt.refit
    counts = fit.learnt.full.counts_of(refit.structure)
    log_ratio, error = fit.learnt.lasting_log_ratios(fit.frame)
    lag = counts.events[:, FIRST_WINDOW] if refit.structure.timing.lagged else 0
    table = _edges(fit, refit.structure).assign(
        **ratios(RATIO, log_ratio, error),
        p_value=to_digits(2 * ndtr(-np.abs(log_ratio) / error), 2),
        stability=np.nan if fit.learnt.stability is None else fit.learnt.stability,
        events=counts.events_after - lag,
        people=np.minimum(counts.people_after, counts.events_after - lag),
    )
    if fit.learnt.liabilities.were_sought:
        verdicts = fit.learnt.verdicts_on(refit.structure)
        net = ratios(NET_RATIO, verdicts.net, verdicts.error)
        table = table.assign(specific=verdicts.specific, **net, specific_until=verdicts.until)
        table["specific_events"] = np.minimum(verdicts.events, table["events"]).round()
    return table.reindex(columns=EDGE_COLUMNS).iloc[_strongest_first(fit)].reset_index(drop=True)


def timing_table(fit: NetworkFit) -> pd.DataFrame:
    """Each hazard ratio by time since the parent began, for each window in which anybody was at risk."""
    estimate = fit.learnt.by_window
    structure, timing = estimate.structure, estimate.structure.timing
    counts, edges, tables = fit.learnt.full.counts_of(structure), _edges(fit, structure), []
    weights, bounds = by_stage(fit.frame, structure, counts), (0.0, *timing.cuts, np.nan)
    edges["order"] = np.argsort(_strongest_first(fit))
    for window, stage in list(enumerate(timing.in_order))[timing.lagged :]:
        tied = timing.ties and window == 0
        table = edges.assign(
            since=bounds[window],
            until=bounds[window + 1],
            **ratios(RATIO, *estimate.contrasts(weights[:, window])),
            events=counts.events[:, stage] + tied * counts.events[:, timing.tied] / 2,
            people=counts.people[:, stage] + tied * counts.people[:, timing.tied],
        )
        tables.append(table[fit.counts.years_in[structure.edge_parent, stage] > 1e-6])
    return pd.concat(tables).sort_values(["order", "since"])[TIMING_COLUMNS].reset_index(drop=True)


def liability_table(fit: NetworkFit) -> pd.DataFrame:
    """Each liability's conditions, from the highest loading down."""
    found = fit.learnt.liabilities
    liability, node = np.nonzero(np.ones_like(found.loadings.T))
    loadings = found.loadings[node, liability], found.on_death[liability], found.on_record_days[liability]
    columns = liability + 1, fit.nodes["condition"].to_numpy()[node], *np.round(loadings, 2) + 0.0
    table = pd.DataFrame(dict(zip(LIABILITY_COLUMNS, columns, strict=True)))
    return table.sort_values(["liability", "loading"], ascending=[True, False], kind="stable", ignore_index=True)


def modifier_table(fit: NetworkFit) -> pd.DataFrame:
    """Each hazard ratio at several values of one modifier, with the others as in the table of edges."""
    refit, tables = fit.learnt.refit, []
    average = average_person(fit.frame, refit.structure, fit.learnt.full.counts_of(refit.structure))
    names = _edges(fit, refit.structure)[NAMES]
    for modifier, value, persons in _variations(fit.frame.design, average):
        table = names.assign(modifier=modifier, value=value, **ratios(RATIO, *refit.contrasts(persons)))
        tables.append(table[average["sex"].isin(["", value])] if modifier == "sex" else table)
    if not tables:
        return pd.DataFrame(columns=MODIFIER_COLUMNS)
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def effect_table(fit: NetworkFit) -> pd.DataFrame:
    """The covariates' own hazard ratios, from the same fit as the table of edges."""
    refit, tables = fit.learnt.refit, []
    structure, own = refit.structure, slice(refit.structure.baseline)
    coefficients = refit.coefficients[structure.free_indices[:, own]]
    covariances = np.array([covariance[own, own] for covariance in refit.covariances])
    children = _children(fit, structure.transitions)
    has_both_sexes = fit.frame.transitions.spread(fit.frame.limited_to, ANY_SEX)[structure.transitions] == ANY_SEX
    for term, reference, weights in comparisons(fit.frame.design):
        found = ratios(RATIO, coefficients @ weights, np.sqrt(covariances @ weights @ weights), finely=True)
        table = children.assign(term=term, reference=reference, **found)
        tables.append(table[has_both_sexes] if ":sex[" in f":{term}" else table)
    if not tables:
        return pd.DataFrame(columns=EFFECT_COLUMNS)
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def coefficient_table(fit: NetworkFit) -> pd.DataFrame:
    estimate, design = fit.learnt.by_window, fit.frame.design
    structure = estimate.structure
    parent, term = np.full((2, structure.size), "", object)
    parent[structure.edge_indices] = fit.nodes["condition"].to_numpy()[structure.edge_parent, None]
    term[structure.free_indices] = design.baseline_names
    term[structure.edge_indices] = design.modifier_names + structure.timing.window_names
    return _children(fit, np.repeat(structure.transitions, np.diff(structure.starts))).assign(
        parent=parent,
        term=term,
        penalised=fit.learnt.penalised.round(4),
        estimate=estimate.coefficients.round(4),
        standard_error=to_digits(estimate.errors, 2),
    )


def path_table(fit: NetworkFit) -> pd.DataFrame:
    """The first edges to enter the path, wherever they are not zero."""
    path, (full, counts, *_) = fit.learnt.path, fit.learnt.full
    if path is None:
        return pd.DataFrame(columns=PATH_COLUMNS)
    norms = np.linalg.norm(path.groups, axis=2)
    first = np.argsort(-(norms > 0).sum(axis=0), kind="stable")[:_PATH_EDGES]
    step, rank = np.nonzero(norms[:, first])
    edge, lasting = first[rank], by_stage(fit.frame, full.structure, counts)[:, -1]
    table = _edges(fit, full.structure).iloc[edge].reset_index(drop=True)
    return table.assign(
        penalty=path.penalties[step],
        norm=to_digits(norms[step, edge], 3),
        log_hazard_ratio=to_digits((path.groups[step, edge] * lasting[edge]).sum(axis=1), 3),
    )[PATH_COLUMNS]


def ratios(names: list[str], log_ratio: np.ndarray, error: np.ndarray, finely: bool = False) -> dict[str, np.ndarray]:
    """Columns for a ratio and the ends of its interval. A ratio for one small unit must be given `finely`."""
    digits = 2 - np.floor(np.log10(np.clip(error, 1e-12, 0.01))).astype(int) if finely else 4
    bounds = (np.exp((log_ratio + sign * Z_95 * error).clip(-50, 50)) for sign in (0, -1, 1))
    return {name: to_digits(values, digits) for name, values in zip(names, bounds, strict=True)}


def _strongest_first(fit: NetworkFit) -> np.ndarray:
    return np.argsort(-np.abs(np.divide(*fit.learnt.lasting_log_ratios(fit.frame))), kind="stable")


def _children(fit: NetworkFit, transitions: np.ndarray) -> pd.DataFrame:
    return fit.frame.transitions.table(fit.nodes["condition"]).iloc[transitions].reset_index(drop=True)


def _edges(fit: NetworkFit, structure: Structure) -> pd.DataFrame:
    """The names of each edge, and the age at which its ratios are given."""
    age = average_person(fit.frame, structure, fit.learnt.full.counts_of(structure))["age"]
    return _children(fit, structure.edge_transition).assign(
        parent=fit.nodes["condition"].to_numpy()[structure.edge_parent],
        age=age if "age" in _modifying(fit.frame.design) else np.nan,
    )


def _modifying(design: Design) -> list[str]:
    factors = (design.factors[index] for term in design.modifier_terms for index in term)
    return list(dict.fromkeys(factor.name if isinstance(factor, Components) else factor.variable for factor in factors))


def _variations(design: Design, average: pd.DataFrame) -> Iterator[tuple[str, str, np.ndarray]]:
    choices: dict[str, dict[str, str | float]] = {}
    factors = [design.factors[index] for term in design.modifier_terms for index in term]
    for factor in factors:
        if isinstance(factor, Components):
            choices |= {name: {"-1": -1.0, "0": 0.0, "1": 1.0} for name in factor.names}
        elif isinstance(factor, Levels):
            choices[factor.variable] = {level: level for level in factor.levels}
        elif factor.cuts and factor.expression == "x" and _is_alone(factor, factors):
            choices[factor.variable] = dict(
                zip(band_names(factor.cuts), (factor.cuts[0] - 1, *factor.cuts), strict=True)
            )
        else:
            choices[factor.variable] = {f"{value:g}": value for value in design.round_values[factor.variable]}
    for modifier, values in choices.items():
        for text, value in values.items():
            yield modifier, text, modifier_rows(design, average.assign(**{modifier: value}))


def _is_alone(factor: Number, factors: list[Factor]) -> bool:
    return all(other is factor or getattr(other, "variable", None) != factor.variable for other in factors)
