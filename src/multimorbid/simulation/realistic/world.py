"""What is true in a realistic cohort, whoever is drawn from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multimorbid.errors import InputError
from multimorbid.network import DEATH
from multimorbid.simulation.clusters_plan import coded_conditions, sex_of
from multimorbid.simulation.realistic._thinning import FADING_YEARS

_LOG_RATES_AT_60: tuple[float, float] = np.log(0.0034), np.log(0.0136)
_DEATH_RATE_AT_60 = 0.005
_HABITS = 3
_CLASSES = 4
_PRACTICES = 100
_MUTUAL_PAIRS = 2


@dataclass(frozen=True, repr=False)
class RealisticWorld:
    """Rates and effects. Arrays over outcomes hold the conditions and then death."""

    codes: list[str]
    conditions: list[str]
    """What each code is called once it is grouped."""
    log_rate: np.ndarray
    """A year, for a woman of 60 in 2010 with no condition and average traits."""
    by_age: np.ndarray
    by_year: np.ndarray
    male: np.ndarray
    lasting: np.ndarray
    """Conditions × outcomes: the part of a log hazard ratio that stays."""
    early: np.ndarray
    """Conditions × outcomes: the further part on the day of onset, which falls to 1/e in 18 months."""
    loadings: pd.DataFrame
    """Unseen traits × outcomes: the log hazard ratio for one standard deviation."""
    by_class: np.ndarray
    by_practice: np.ndarray
    """Unseen groups × outcomes, like `by_class`. Each person is in one of each."""
    gamma_frailty: bool
    drift: float
    visits: float

    @property
    def outcomes(self) -> list[str]:
        return [*self.conditions, DEATH]

    @property
    def edges(self) -> pd.DataFrame:
        """parent, child, transition, fades, and the hazard ratio on the day of onset and in the long run."""
        parent, child = np.nonzero(self.lasting + self.early)
        lasting, early, names = self.lasting[parent, child], self.early[parent, child], np.array(self.outcomes)
        return pd.DataFrame(
            {
                "parent": names[parent],
                "child": names[child],
                "transition": np.where(child == len(self.conditions), "death", "onset"),
                "fades": early > 0,
                "first_ratio": np.exp(lasting + early),
                "lasting_ratio": np.exp(lasting),
            }
        )

    def log_ratio(self, parent: str, child: str, years: ArrayLike) -> np.ndarray:
        """The true log hazard ratio, so many years after the parent's onset."""
        edge = self.conditions.index(parent), self.outcomes.index(child)
        return self.lasting[edge] + self.early[edge] * np.exp(-np.asarray(years, float) / FADING_YEARS)


def realistic_world(
    conditions: int = 30,
    *,
    seed: int = 0,
    parents: int = 1,
    incidence: float = 1.0,
    frailty: float = 0.6,
    habits: float = 0.7,
    fading: float = 0.5,
    visits: float = 1.5,
    calendar: float = 0.08,
    hub: int = 0,
    gamma_frailty: bool = False,
    classes: float = 0.0,
    drift: float = 0.0,
    practices: float = 0.0,
) -> RealisticWorld:
    """Zero switches a feature off, and leaves the others as the seed made them.

    Args:
        conditions: Up to 142, each code lies in an ICD-10 block of its own. Above that, read them as categories.
        seed: Fixes the world.
        parents: True parents of each condition, with log hazard ratios of 0.5 to 1. A fifth also raise the death rate.
        incidence: Multiplies every condition's rate. At 1, a person has 6 of 30 conditions recorded, or 8 of 142.
        frailty: Standard deviation of one unseen log rate, which each condition feels 0.6 to 1.4 times.
        habits: Standard deviation of three more unseen traits, each of which raises a fifth of the conditions.
        fading: Share of edges that start twice as strong and fade away. Those to death keep a lasting part too.
        visits: Mean visits a year. A condition is recorded at the next, give or take two weeks; with 0, at once.
        calendar: The most by which a condition's rate rises each calendar year.
        hub: Further children of one condition. With a hub, two pairs of conditions also lead to each other.
        gamma_frailty: Frailty is the log of a gamma variable, and so skewed, in place of a normal one.
        classes: Log hazard ratio of a quarter of the conditions in each of four unseen classes of people.
        drift: Standard deviation of the change in each trait over ten years of age, in its own standard deviations.
        practices: Standard deviation of the log rate of recording among 100 practices, and half that by condition.
    """
    codes, names = coded_conditions(conditions)
    rates, edges, fades, traits, groups = np.random.default_rng([seed, 0]).spawn(5)
    lasting = _log_ratios(edges, np.array([not sex_of(code) for code in codes]), parents, hub)
    early = 2 * lasting * _some(fades, lasting > 0, fading)
    lasting[:, :-1] -= early[:, :-1] / 2

    def with_death(values: np.ndarray, death: float) -> np.ndarray:
        return np.concatenate([values, np.full((*values.shape[:-1], 1), death)], axis=-1)

    everything = np.ones(conditions, bool)
    loadings = {"frailty": frailty * with_death(traits.uniform(0.6, 1.4, conditions), 1.0)} | {
        f"habit {number + 1}": habits * with_death(_some(traits, everything, 1 / 5), 0.0) for number in range(_HABITS)
    }
    in_class = groups.permutation(conditions) % _CLASSES == np.arange(_CLASSES)[:, None]
    by_practice = groups.normal(size=(_PRACTICES, 1)) + groups.normal(0, 0.5, (_PRACTICES, conditions))
    rarer = np.log(max(conditions / 30, 1)) - np.log(incidence)  # A longer list is one of finer conditions.
    return RealisticWorld(
        codes=codes,
        conditions=names,
        log_rate=with_death(rates.uniform(*_LOG_RATES_AT_60, conditions) - rarer, np.log(_DEATH_RATE_AT_60)),
        by_age=with_death(rates.uniform(0.02, 0.06, conditions), 0.08),
        by_year=with_death(np.log1p(calendar * rates.random(conditions)), 0.0),
        male=with_death(rates.normal(0, 0.2, conditions), 0.3),
        lasting=lasting,
        early=early,
        loadings=pd.DataFrame(loadings, [*names, DEATH]).T.loc[lambda table: table.any(axis=1)],
        by_class=with_death(classes * (in_class - 1 / _CLASSES), 0.0),
        by_practice=with_death(practices * by_practice, 0.0),
        gamma_frailty=gamma_frailty,
        drift=drift,
        visits=visits,
    )


def _log_ratios(random: np.random.Generator, either_sex: np.ndarray, parents: int, hub: int) -> np.ndarray:
    """Conditions × outcomes. Only the planted pairs lead to each other, and either sex can have any parent."""
    count = len(either_sex)
    sizes, edge = random.uniform(0.5, 1, (count, count + 1)), np.zeros((count, count + 1), bool)
    edge[:, -1] = _some(random, np.ones(count, bool), 1 / 5)

    def unlinked(condition: int) -> np.ndarray:
        return ~edge[condition, :-1] & ~edge[:, condition] & (np.arange(count) != condition)

    def choose(among: np.ndarray, size: int) -> np.ndarray:
        if among.sum() < size:
            raise InputError(f"{count} conditions are too few for so many edges. Ask for more conditions.")
        return random.choice(np.flatnonzero(among), size, replace=False)

    for child in range(count):
        free = unlinked(child) & either_sex
        edge[choose(free, min(parents, free.sum())), child] = True
    if hub:
        centre, *partners = choose(either_sex, 1 + _MUTUAL_PAIRS)
        edge[centre, choose(unlinked(centre), hub)] = True
        for one in partners:
            other = choose(unlinked(one) & either_sex, 1)
            edge[one, other] = edge[other, one] = True
    return sizes * edge


def _some(random: np.random.Generator, among: np.ndarray, share: float) -> np.ndarray:
    """Marks that share of the cells in `among`."""
    chosen = np.zeros(among.shape, bool)
    chosen.flat[random.permutation(np.flatnonzero(among))[: round(share * among.sum())]] = True
    return chosen
