"""What was learnt, as labelled tables. `people` columns count those whom a row rests on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr

from multimorbid.confidence import Z_95
from multimorbid.network import DEATH, Components, Design, Levels
from multimorbid.network.design import multiply
from multimorbid.progression.care import adjusted_for_care
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.design.summary import rounded_like
from multimorbid.progression.learning import Learnt
from multimorbid.progression.problem import Problem

NAMES = ["parent", "child", "transition"]
RATIO = ["hazard_ratio", "low", "high"]
ADJUSTED = ["adjusted_ratio", "adjusted_low", "adjusted_high"]
EDGE_COLUMNS = [*NAMES, *RATIO, "age", "p_value", "stability", *ADJUSTED, "survives_care", "events", "people"]
MODIFIER_COLUMNS = [*NAMES, "modifier", "value", *RATIO]
COEFFICIENT_COLUMNS = ["child", "transition", "parent", "term", "penalised", "estimate", "standard_error"]
PATH_COLUMNS = ["penalty", *NAMES, "norm", "log_hazard_ratio"]
_PATH_EDGES = 200


def edge_table(problem: Problem, learnt: Learnt) -> pd.DataFrame:
    structure, tally = learnt.refit.structure, problem.exact.tally
    average = _average_person(problem, structure)
    persons = _modifier_rows(problem.frame.design, average)
    log_ratio, error = learnt.refit.contrasts(np.arange(len(persons)), structure.edge_places, persons)
    error = _guarded(error, problem)
    table = _names(problem, structure).assign(
        **_ratios(RATIO, log_ratio, error),
        age=average["age"] if "age" in _modifying(problem.frame.design) else np.nan,
        p_value=_digits(2 * ndtr(-np.abs(log_ratio) / error), 2),
        stability=np.nan if learnt.stability is None else learnt.stability,
        events=tally.events[structure.edge_transition, structure.edge_parent],
        people=tally.people[structure.edge_transition, structure.edge_parent],
    )
    if problem.settings.care and len(table):
        adjusted, adjusted_error, survives = adjusted_for_care(problem, learnt.refit, persons)
        table = table.assign(**_ratios(ADJUSTED, adjusted, _guarded(adjusted_error, problem)), survives_care=survives)
    order = np.argsort(-np.abs(log_ratio) / error, kind="stable")
    return table.reindex(columns=EDGE_COLUMNS).iloc[order].reset_index(drop=True)


def modifier_table(problem: Problem, learnt: Learnt) -> pd.DataFrame:
    """Each hazard ratio at several values of one modifier, with the others as in the table of edges."""
    structure, design = learnt.refit.structure, problem.frame.design
    average, names, tables = _average_person(problem, structure), _names(problem, structure), []
    for modifier, value, persons in _variations(design, average):
        log_ratio, error = learnt.refit.contrasts(np.arange(len(names)), structure.edge_places, persons)
        # A standard error is at least 1 / √events, so this leaves out whatever rests on few.
        shown = error**-2 > problem.cohort.small_count
        if modifier == "sex":
            shown &= average["sex"].isin(["", value]).to_numpy()
        tables.append(names.assign(modifier=modifier, value=value, **_ratios(RATIO, log_ratio, error))[shown])
    if not tables:
        return pd.DataFrame(columns=MODIFIER_COLUMNS)
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def coefficient_table(problem: Problem, learnt: Learnt) -> pd.DataFrame:
    structure, design = learnt.refit.structure, problem.frame.design
    parent, term = np.full((2, structure.size), "", object)
    parent[structure.edge_places] = problem.nodes["condition"].to_numpy()[structure.edge_parent, None]
    term[structure.free_places], term[structure.edge_places] = design.baseline_names, design.modifier_names
    return _children(problem, np.repeat(structure.transitions, np.diff(structure.starts))).assign(
        parent=parent,
        term=term,
        penalised=learnt.penalised.round(4),
        estimate=learnt.refit.coefficients.round(4),
        standard_error=_digits(_guarded(learnt.refit.errors, problem), 2),
    )


def path_table(problem: Problem, learnt: Learnt) -> pd.DataFrame:
    """The first edges to enter the path, wherever they are not zero."""
    if learnt.path is None:
        return pd.DataFrame(columns=PATH_COLUMNS)
    norms = np.linalg.norm(learnt.path.groups, axis=2)
    first = np.argsort(-(norms > 0).sum(axis=0), kind="stable")[:_PATH_EDGES]
    step, place = np.nonzero(norms[:, first])
    edge = first[place]
    persons = _modifier_rows(problem.frame.design, _average_person(problem, learnt.candidates))
    table = _names(problem, learnt.candidates).iloc[edge].reset_index(drop=True)
    return table.assign(
        penalty=learnt.path.penalties[step],
        norm=_digits(norms[step, edge], 3),
        log_hazard_ratio=_digits((learnt.path.groups[step, edge] * persons[edge]).sum(axis=1), 3),
    )[PATH_COLUMNS]


def _children(problem: Problem, transitions: np.ndarray) -> pd.DataFrame:
    names = problem.nodes["condition"].tolist()
    kinds = np.where(transitions // len(names) == 1, "remission", "onset")
    return pd.DataFrame({"child": np.array([*names, *names, DEATH], object)[transitions], "transition": kinds})


def _names(problem: Problem, structure: Structure) -> pd.DataFrame:
    parents = problem.nodes["condition"].to_numpy()[structure.edge_parent]
    return _children(problem, structure.edge_transition).assign(parent=parents)[NAMES]


def _average_person(problem: Problem, structure: Structure) -> pd.DataFrame:
    """For each edge, the mean age at which it happens, and the sex if either end is limited to one.

    The cohort's mean age would put a condition of infancy or of old age far outside its data.
    """
    tally, edges = problem.exact.tally, (structure.edge_transition, structure.edge_parent)
    sexes = problem.nodes["sex"].to_numpy(object)
    of_child, of_parent = np.concatenate([sexes, sexes, [""]])[edges[0]], sexes[edges[1]]
    age = (tally.total_age[edges] / tally.events[edges]).astype(float).round(int(problem.frame.grid.age_step < 0.5))
    return pd.DataFrame({"age": age, "sex": np.where(of_child != "", of_child, of_parent)})


def _modifying(design: Design) -> list[str]:
    factors = (design.factors[place] for term in design.modifier_terms for place in term)
    return list(dict.fromkeys(factor.name if isinstance(factor, Components) else factor.variable for factor in factors))


def _modifier_rows(design: Design, given: pd.DataFrame) -> np.ndarray:
    """The modifier columns for what is `given`, which may be a component's own column. The rest is at its average."""
    values = {}
    for place, factor in enumerate(design.factors):
        if isinstance(factor, Components):
            values[place] = given.reindex(columns=factor.names, fill_value=0.0).to_numpy()
        else:
            values[place] = factor.columns(given) if factor.variable in given else np.zeros((len(given), factor.width))
    return multiply(design.expand(design.modifier_terms), values, len(given))


def _variations(design: Design, average: pd.DataFrame) -> Iterator[tuple[str, str, np.ndarray]]:
    choices: dict[str, list] = {}
    for factor in (design.factors[place] for term in design.modifier_terms for place in term):
        if isinstance(factor, Components):
            choices |= {name: [-1.0, 0.0, 1.0] for name in factor.names}
        elif isinstance(factor, Levels):
            choices[factor.variable] = list(factor.levels)
        else:
            choices[factor.variable] = _round_values(*design.ranges[factor.variable])
    for modifier, values in choices.items():
        for value in values:
            text = value if isinstance(value, str) else f"{value:g}"
            yield modifier, text, _modifier_rows(design, average.assign(**{modifier: value}))


def _round_values(low: float, high: float) -> list[float]:
    """A few round numbers across a range."""
    if (low, high) == (0, 1):
        return [0.0, 1.0]
    unit = 10.0 ** np.floor(np.log10((high - low) / 6))
    step = next(unit * times for times in (1, 2, 5, 10) if (high - low) / (unit * times) <= 8)
    return rounded_like(np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step, step).tolist()


def _ratios(names: list[str], log_ratio: np.ndarray, error: np.ndarray) -> dict[str, np.ndarray]:
    bounds = (np.exp((log_ratio + sign * Z_95 * error).clip(-50, 50)) for sign in (0, -1, 1))
    return {name: _digits(values, 4) for name, values in zip(names, bounds, strict=True)}


def _guarded(errors: np.ndarray, problem: Problem) -> np.ndarray:
    """A standard error is about 1 / √events, so one that rests on few is rounded up to a multiple of 0.5."""
    return np.where(errors**-2 <= problem.cohort.small_count, np.ceil(2 * errors) / 2, errors)


def _digits(values: np.ndarray, digits: int) -> np.ndarray:
    return np.array([float(f"{value:.{digits}g}") for value in values])
