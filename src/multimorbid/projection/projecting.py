"""The call that projects a cohort."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from multimorbid import limits
from multimorbid.cohort import Cohort, Shard
from multimorbid.compute import map_shards, one_blas_thread, sum_over_shards
from multimorbid.confidence import Z_95, t_95
from multimorbid.description.cells import grid
from multimorbid.description.describing import counted_conditions
from multimorbid.description.groups import EVERYONE, Grouping, groupings_of
from multimorbid.description.intervals import with_limits
from multimorbid.description.prevalence import THRESHOLDS
from multimorbid.errors import InputError
from multimorbid.inference.inputs.names import place_of, spellings_of
from multimorbid.network import Network
from multimorbid.projection.futures import AGES, Plan, Sums, fit_variance, future_sums, resident_sums, starting_sums
from multimorbid.projection.population import Census, Population
from multimorbid.settings.base import split_names
from multimorbid.settings.projection import ProjectionSettings, scaling

SCENARIOS = ("baseline", "scaled")
ALIVE, AGE = "alive", "age"
CAUSAL = (
    "The scaled scenario assumes that the network's links are causal: that preventing a condition would prevent what"
    " follows it. Records cannot show that."
)
_MOST_YEARS = 20
_MOST_REPEATS = 16
"""Futures for each person. Simulation then adds at most a sixteenth to the variance that chance has anyway."""
_FEWEST_DRAWN_ROWS, _DRAWN_ROWS, _DRAWN_CELLS = 500, 8_000, 20_000_000
"""The people who are simulated under each draw of the coefficients: as many as the cells of memory allow."""
_ENTRANT_ROWS, _DRAWN_ENTRANT_ROWS = 1_000, 200
"""Simulated for each year. The interval includes the error of so small a sample."""


@dataclass(frozen=True, repr=False)
class Projection:
    """Nothing in these tables is hidden or rounded. `carried` is those who start with a measure, at their later age."""

    totals: pd.DataFrame
    groups: pd.DataFrame
    """The same by age in the year projected, sex and any other columns."""
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<projection of {self.totals['people_now'].iloc[0]:,} people, with the tables totals and groups>"


def project(cohort: Cohort, model: Any, **settings: Any) -> Projection:
    """How many of the living will be alive, and have each condition, by a fitted `model` such as `FunctionalCTBN`."""
    chosen, network = ProjectionSettings.from_preset(None, **settings), getattr(model, "network_", model)
    if not isinstance(network, Network):
        raise InputError("Give a fitted model to project with, such as mm.FunctionalCTBN().fit(cohort).")
    return project_groups(cohort, network, groupings_of(cohort, chosen.by), chosen)


def project_groups(
    cohort: Cohort, network: Network, groups: list[Grouping], settings: ProjectionSettings
) -> Projection:
    _refuse_misfits(cohort, network, settings)
    factors, together = _factors(network, settings.scale), _combinations(network, settings.together)
    is_counted = pd.Series(counted_conditions(cohort.conditions), cohort.conditions["condition"])
    counted = is_counted.reindex(network.conditions, fill_value=True).to_numpy(bool)
    plan = Plan(np.unique(settings.years), counted, together, [len(each.levels) for each in groups], settings.seed)
    census = Census.of(cohort, network.conditions, groups, settings.seed, settings.leavers)
    with one_blas_thread():
        start, estimates = _estimates(cohort, census, plan, network, factors, settings)

    measures = [ALIVE, *(f"{least}+" for least in THRESHOLDS), *network.conditions]
    measures += ["+".join(network.conditions[member] for member in members) for members in together]
    levels = [(each.name, level) for each in groups for level in each.levels] + [(AGE, level) for level in AGES.levels]
    rows = grid(scenario=SCENARIOS[: 1 + bool(factors)], years=plan.years, group=range(len(levels)), measure=measures)
    group = rows.pop("group").to_numpy()
    rows[["by", "level"]] = np.array(levels, object)[group]
    rows = rows.assign(**with_limits("people", estimates[:, :2].clip(0), prefix=""))
    for name, people in {"people_now": start[0], "carried": start[1:]}.items():
        rows[name] = np.resize(people, len(rows)).round().astype(int)
    differences = np.full_like(estimates[:, :2], np.nan)
    differences[:, 1:] = estimates[:, 2:]
    rows = rows.assign(**with_limits("difference", differences)).astype({"by": "str", "level": "str"})

    is_total, has_people = rows["by"] == EVERYONE, (start[0, :, 0] > 0) | (estimates[0, 0, :, :, 0] > 0).any(axis=0)
    by_group = rows[~is_total & has_people[group] & (cohort.has_ages | (rows["by"] != AGE))]
    totals = rows[is_total].drop(columns=["by", "level"])
    return Projection(totals.reset_index(drop=True), by_group.reset_index(drop=True), _notes(census, network, settings))


def _estimates(
    cohort: Cohort,
    census: Census,
    plan: Plan,
    network: Network,
    factors: dict[str, float],
    settings: ProjectionSettings,
) -> tuple[np.ndarray, np.ndarray]:
    """The starting sums, and (estimate, low, high) × scenarios × years × groups × measures."""

    def scenarios_of(base: Network) -> list[Network]:
        scaled = reduce(lambda so_far, name: so_far.with_onset_scaled(name, factors[name]), factors, base)
        return [base, scaled] if factors else [base]

    scenarios, last = scenarios_of(network), float(plan.years[-1])
    repeats = int(np.clip(settings.trajectories // census.living, 2, _MOST_REPEATS))
    share = min(settings.trajectories / (repeats * census.living), 1)
    start = sum_over_shards(starting_sums, cohort.shards, census, plan)
    sums = sum_over_shards(resident_sums, cohort.shards, census, plan, scenarios, share, repeats, label="Projecting")
    drawn_entrants = []
    if settings.entrants and last > 0.5:
        pool = Population.joined(map_shards(_newcomers, cohort.shards, census))
        entrants = census.entrants(pool, settings.entrants, last, _ENTRANT_ROWS)
        sums = Sums(*np.add(sums, future_sums(entrants, plan, scenarios, 2, 0)))
        drawn_entrants.append(census.entrants(pool, settings.entrants, last, _DRAWN_ENTRANT_ROWS))
    squared_half_width = Z_95**2 * (sums.simulation_variance + sums.chance_variance).clip(0)
    if settings.draws and network.uncertainty:
        wanted = int(np.clip(_DRAWN_CELLS // sums.change[:, :, 0].size, _FEWEST_DRAWN_ROWS, _DRAWN_ROWS))
        sample = Population.joined(map_shards(_residents, cohort.shards, census, min(wanted / census.living, 1)))
        sample = sample[np.resize(np.arange(len(sample)), min(wanted, 4 * len(sample)))].standing_for(census.living)
        draws = [scenarios_of(each) for each in network.draws(settings.draws, np.random.default_rng(settings.seed))]
        squared_half_width += t_95(settings.draws - 1) ** 2 * fit_variance(
            Population.joined([sample, *drawn_entrants]), plan, draws
        )
    people = sums.change
    people[:2] += start[1:]
    return start, np.stack([people, people - np.sqrt(squared_half_width), people + np.sqrt(squared_half_width)])


def _residents(shard: Shard, census: Census, share: float) -> Population:
    return census.residents(shard, share)


def _newcomers(shard: Shard, census: Census) -> Population:
    return census.newcomers(shard)


def _refuse_misfits(cohort: Cohort, network: Network, settings: ProjectionSettings) -> None:
    cohort.require_follow_up()
    if not settings.years or settings.draws == 1:
        raise InputError("Give --years to project to, and either no --draws or at least two.")
    limits.refuse_above(_MOST_YEARS, len(set(settings.years)), "--years", "Give fewer.")
    if not set(network.conditions) & set(cohort.conditions["condition"]):
        raise InputError("This cohort has none of the model's conditions. Group its codes in the same way.")
    known = {"age", "entry_age", *cohort.variables, *["year"] * cohort.has_calendar}
    if lacking := sorted(set(network.design.variables) - known):
        raise InputError(f"The model needs {', '.join(lacking)}, which this cohort lacks.")


def _factors(network: Network, scale: tuple[str, ...]) -> dict[str, float]:
    factors: dict[str, float] = {}
    for text in split_names(scale, spellings_of(network)):
        try:
            name, factor = scaling(text)
        except ValueError as advice:
            raise InputError(f"--scale cannot be {text!r}. {advice}") from None
        if factors.setdefault(network.conditions[place_of(network, name)], factor) != factor:
            raise InputError(f"--scale gives {name} two factors. Give one, and run again for the other.")
    return factors


def _combinations(network: Network, together: tuple[str, ...]) -> list[list[int]]:
    """`&` parts the members where a name has a `+` of its own."""
    found = []
    for text in split_names(together, spellings_of(network)):
        members = sorted({place_of(network, name.strip()) for name in text.split("&" if "&" in text else "+")})
        if len(members) < 2:
            raise InputError(f"--together cannot be {text!r}. Join two or more conditions with +.")
        found += [members] * (members not in found)
    return found


def _notes(census: Census, network: Network, settings: ProjectionSettings) -> list[str]:
    is_dated = np.isfinite(census.seen_since)
    measured = [name for name in network.design.variables if name in census.cohort.measurements]
    notes = {
        "The projection starts from those who were alive and under observation in the study's last year.": is_dated,
        "The projection starts from everyone who was alive when last seen, each on their own last day.": not is_dated,
        "The model has no deaths, so nobody dies in the projection.": not network.possible[network.numbering.death],
        f"Each person keeps their latest value of {', '.join(measured)} throughout the projection.": bool(measured),
        CAUSAL: bool(settings.scale),
    }
    return [note for note, applies in notes.items() if applies]
