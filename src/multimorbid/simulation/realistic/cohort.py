"""People drawn from a realistic world: their lives, what is recorded of them, and their true risks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special, stats

from multimorbid.cohort.sex import sex_codes, who_can_have
from multimorbid.errors import InputError
from multimorbid.records import DAYS_PER_YEAR
from multimorbid.simulation.clusters import dates_of
from multimorbid.simulation.clusters_plan import sex_of
from multimorbid.simulation.realistic._thinning import REFERENCE_AGE, live
from multimorbid.simulation.realistic.world import RealisticWorld, realistic_world

_VISIT_CODE = "Z00"  # A general examination, which no built-in map takes for a condition.
# These describe an invented population. None is estimated from data.
_FIRST_AGE = 20.0
_ENTRY_AGES = 40, 75
_ENTRY_YEARS = 2000, 2015
_REFERENCE_YEAR, _LAST_YEAR = 2010, 2022
_YEARS_TO_LEAVING = 40.0
_DAY = 1 / DAYS_PER_YEAR
_RECORDING_SPREAD = 14 * _DAY
_VISITS_BY_FRAILTY, _VISITS_BY_PERSON = 0.3, 0.4
_CELLS_AT_A_TIME = 1_000_000
_LONGER_THAN_LIFE = 256.0


@dataclass(frozen=True, repr=False)
class SimulatedRealistic:
    """`events` and `people` in the plain table format, and the truth behind them."""

    events: pd.DataFrame
    people: pd.DataFrame
    world: RealisticWorld
    hidden: pd.DataFrame
    """By person: sex, year of birth, ages at start and end, class, practice, and each trait at 60 with its drift."""
    onsets: pd.DataFrame
    """person, condition, age: when each condition really began, whether or not it was recorded."""

    def true_risks(
        self, persons: ArrayLike, ages: ArrayLike, years: Sequence[float], *, samples: int = 200, seed: int = 0
    ) -> np.ndarray:
        """Persons × years × outcomes: the chance of having had each, for people who are alive at these ages.

        It knows their unseen traits and true onsets, so no model of their records can predict better.
        """
        hidden = self.hidden.loc[np.asarray(persons)]
        ages = np.broadcast_to(np.asarray(ages, float), len(hidden))
        past = pd.DataFrame({"person": hidden.index, "row": range(len(hidden)), "now": ages}).merge(self.onsets)
        past = past[past["age"] <= past["now"]]
        known = np.full((len(hidden), len(self.world.outcomes)), np.inf)
        known[past["row"], past["condition"].cat.codes] = past["age"]
        random, (level, slope) = np.random.default_rng([seed, 2]), _log_rates(self.world, hidden)
        counts = np.zeros((len(hidden), len(years), known.shape[1]))
        for _ in range(samples):
            onset, now = known.copy(), ages.copy()
            live(random, level, slope, self.world.lasting, self.world.early, now, now, now + max(years), onset)
            counts += onset[:, None] <= np.add.outer(now, years)[..., None]
        return counts / samples


def simulate_realistic(
    people: int, conditions: int = 30, *, seed: int = 0, visit_rows: bool = True, **features: Any
) -> SimulatedRealistic:
    """Draw people from `realistic_world(conditions, seed=seed, **features)`, which lists the features."""
    return draw_realistic(realistic_world(conditions, seed=seed, **features), people, seed=seed, visit_rows=visit_rows)


def draw_realistic(
    world: RealisticWorld, people: int, *, seed: int = 0, first_person: int = 0, visit_rows: bool = True
) -> SimulatedRealistic:
    """People who enter at 40 to 75, when what they already have is recorded, and stay for about 11 years.

    Args:
        world: The truth.
        people: How many.
        seed: Fixes the people, with `first_person`.
        first_person: The first identifier. Calls that differ only in this are parts of one large cohort.
        visit_rows: Each visit leaves a row whose code is no condition, and a third also repeat a diagnosis.
    """
    if people < 1:
        raise InputError("Simulate at least one person.")
    drawing, living, visiting = np.random.default_rng([seed, 1, first_person]).spawn(3)
    hidden = _people(drawing, world, people).set_axis(pd.RangeIndex(people, name="person") + first_person + 1)
    size = max(_CELLS_AT_A_TIME // len(world.outcomes), 1)
    events, onsets, deaths = [], [], []
    for first in range(0, people, size):
        part = hidden.iloc[first : first + size]
        start, end = part["start"].to_numpy(copy=True), part["end"].to_numpy(copy=True)
        onset = np.full((len(part), len(world.outcomes)), np.inf)
        level, slope = _log_rates(world, part)
        live(living, level, slope, world.lasting, world.early, np.full(len(part), _FIRST_AGE), start, end, onset)
        deaths.append(onset[:, -1].copy())
        row, condition = np.nonzero(onset[:, :-1] < np.inf)
        began = pd.DataFrame({"row": row, "code": condition, "age": onset[row, condition]})
        names = pd.Categorical.from_codes(condition, world.conditions)
        onsets.append(pd.DataFrame({"person": part.index[row], "condition": names, "age": began["age"]}))
        records = _records(visiting, world, part.assign(end=np.minimum(end, deaths[-1])), began, visit_rows)
        events.append(_event_table(world, part, records))
    death = np.concatenate(deaths)
    hidden["end"] = np.minimum(hidden["end"], death)
    return SimulatedRealistic(
        pd.concat(events, ignore_index=True),
        _people_table(hidden, death < np.inf),
        world,
        hidden,
        pd.concat(onsets, ignore_index=True),
    )


def _people(random: np.random.Generator, world: RealisticWorld, people: int) -> pd.DataFrame:
    start, year = random.uniform(*_ENTRY_AGES, people), random.uniform(*_ENTRY_YEARS, people)
    columns = {
        "sex": random.choice(["F", "M"], people),
        "birth": year - start,
        "start": start,
        "end": start + np.minimum(_LAST_YEAR - year, 0.5 + random.exponential(_YEARS_TO_LEAVING, people)),
        "class": random.integers(len(world.by_class), size=people),
        "practice": random.integers(len(world.by_practice), size=people),
    }
    for trait in world.loadings.index:
        columns[trait] = random.normal(size=people)
        columns[f"{trait} drift"] = random.normal(0, world.drift / 10, people)
    if world.gamma_frailty and "frailty" in columns:
        shape = 1 / world.loadings.loc["frailty"].iloc[-1] ** 2
        skewed = np.log(stats.gamma.ppf(special.ndtr(columns["frailty"]), shape))
        columns["frailty"] = (skewed - special.digamma(shape)) / np.sqrt(special.polygamma(1, shape))
    return pd.DataFrame(columns)


def _log_rates(world: RealisticWorld, hidden: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """People × outcomes: the log rate at 60 with no parent, and its rise with each year."""
    traits, loadings = list(world.loadings.index), world.loadings.to_numpy(float)
    level = (
        world.log_rate
        + np.outer(hidden["sex"] == "M", world.male)
        + np.outer(hidden["birth"] + REFERENCE_AGE - _REFERENCE_YEAR, world.by_year)
        + hidden[traits].to_numpy(float) @ loadings
        + world.by_class[hidden["class"]]
        + world.by_practice[hidden["practice"]]
    )
    level[~who_can_have(sex_codes(hidden["sex"]), sex_codes([*map(sex_of, world.codes), ""]))] = -np.inf
    drifts = hidden[[f"{trait} drift" for trait in traits]].to_numpy(float)
    return np.ascontiguousarray(level), np.ascontiguousarray(world.by_age + world.by_year + drifts @ loadings)


def _records(
    random: np.random.Generator, world: RealisticWorld, hidden: pd.DataFrame, began: pd.DataFrame, visit_rows: bool
) -> pd.DataFrame:
    """row, code and age of everything recorded. A condition with no later visit is never recorded."""
    start, end = hidden["start"].to_numpy(), hidden["end"].to_numpy()
    row, age = began["row"].to_numpy(), began["age"].to_numpy()
    if not world.visits:
        return began.assign(age=np.maximum(age, start[row]))
    by_frailty = _VISITS_BY_FRAILTY if "frailty" in hidden else 0.0
    keenness = by_frailty * np.asarray(hidden.get("frailty", 0.0)) + random.normal(0, _VISITS_BY_PERSON, len(hidden))
    rate = world.visits * np.exp(keenness - (by_frailty**2 + _VISITS_BY_PERSON**2) / 2)
    visitor = np.repeat(np.arange(len(hidden)), random.poisson(rate * (end - start)))
    visits = np.sort(visitor * _LONGER_THAN_LIFE + random.uniform(start[visitor], end[visitor]))
    seen = np.append(visits, np.inf)[np.searchsorted(visits, row * _LONGER_THAN_LIFE + age)] - row * _LONGER_THAN_LIFE
    dated = np.clip(seen + random.uniform(-1, 1, len(row)) * _RECORDING_SPREAD, start[row] + _DAY, end[row])
    prevalent = age <= start[row]
    diagnoses = began.assign(age=np.where(prevalent, start[row], dated))[prevalent | (seen <= end[row])]
    if not visit_rows:
        return diagnoses
    plain = pd.DataFrame({"row": visitor, "code": len(world.codes), "age": visits - visitor * _LONGER_THAN_LIFE})
    keys = diagnoses["row"].to_numpy() * _LONGER_THAN_LIFE + diagnoses["age"].to_numpy()
    order = np.argsort(keys, kind="stable")
    latest = np.searchsorted(keys[order], visits) - 1
    repeats = (latest >= np.searchsorted(keys[order], visitor * _LONGER_THAN_LIFE)) & (
        random.random(len(plain)) < 1 / 3
    )
    return pd.concat(
        [diagnoses, plain, plain[repeats].assign(code=diagnoses["code"].to_numpy()[order[latest[repeats]]])]
    )


def _event_table(world: RealisticWorld, hidden: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    order = np.argsort((records["row"] * _LONGER_THAN_LIFE + records["age"]).to_numpy(), kind="stable")
    row, code, age = (records[column].to_numpy()[order] for column in ("row", "code", "age"))
    return pd.DataFrame(
        {
            "person": hidden.index[row],
            "code": pd.array([*world.codes, _VISIT_CODE], dtype="str").take(code),
            "date": dates_of(hidden["birth"].to_numpy()[row] + age),
        }
    )


def _people_table(hidden: pd.DataFrame, died: np.ndarray) -> pd.DataFrame:
    birth = hidden["birth"].to_numpy()
    start, end = (dates_of(birth + hidden[column].to_numpy()) for column in ("start", "end"))
    return pd.DataFrame(
        {
            "person": hidden.index,
            "sex": hidden["sex"].array,
            "birth": dates_of(birth),
            "start": start,
            "end": end,
            "death": np.where(died, end, np.datetime64("NaT", "s")),
        }
    )
