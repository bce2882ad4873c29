"""A cohort's people, as their own records show them on one day."""

from collections import Counter
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.cohort.clock import DAY, Clock
from multimorbid.errors import InputError
from multimorbid.inference.inputs.profiles import level_of, typical_for, with_typical
from multimorbid.inference.people import People, people_at
from multimorbid.network import Network
from multimorbid.network.factors import as_level
from multimorbid.outputs import first_few
from multimorbid.progress import log
from multimorbid.tables.dates import day_given


class CohortReader:
    """Matches a cohort to a model, once, and then reads any run of a shard's people.

    Each is taken `on` a date if then under observation, or without one at the end of their observation if alive.
    """

    def __init__(self, network: Network, cohort: Cohort, on: str | date | None) -> None:
        self._network, self._cohort, self.on = (
            network,
            replace(cohort, shards=[]),
            on and str(on).removesuffix(" 00:00:00"),
        )
        self.has_ages = cohort.has_ages
        if self.on and not cohort.has_calendar:
            raise InputError("--on needs everyone's dates, and this cohort has only ages. Leave it out.")
        self._day = day_given(str(self.on), "on") if self.on else None
        if "age" in network.design.variables and not cohort.has_ages:
            raise InputError("The model needs age, which this cohort lacks.")
        recorded = set(cohort.conditions["condition"])
        if recorded.isdisjoint(network.conditions):
            raise InputError(
                f"The model has conditions such as {network.conditions[0]}, and the cohort has none of them. "
                "Make both cohorts with the same --conditions."
            )
        if absent := [name for name in network.conditions if name not in recorded]:
            log.warning(f"The cohort records none of these, so nobody is taken to have them: {first_few(absent)}.")
        if others := sorted(recorded.difference(network.conditions)):
            log.info(f"The model lacks these conditions, so having them changes no risk: {first_few(others)}.")
        clocks = ["age"] * cohort.has_ages + ["year"] * cohort.has_calendar
        self._typical = typical_for(network, [*cohort.variables, *clocks])

    def read(self, shard: Shard, run: slice, notes: Counter) -> tuple[pd.Series, People]:
        """Identifiers and people. `notes` counts who was left out."""
        ages, dead = (values[run] for values in self._ages(shard))
        notes.update(
            {("left out", "dead"): dead.sum(), ("left out", "not under observation"): (np.isnan(ages) & ~dead).sum()}
        )
        kept = np.flatnonzero(~np.isnan(ages) & ~dead)
        people = people_at(shard, run.start + kept, ages[kept], self._cohort, self._network.conditions)
        profiles = with_typical({**people.profiles, "age": ages[kept]}, self._typical, len(kept))
        for variable, levels in self._network.design.variables.items():
            if levels:
                codes, values = pd.factorize(profiles[variable])
                spelt = [level_of(value, variable, levels, {as_level(value).strip().casefold()}) for value in values]
                profiles[variable] = np.array([*spelt, None], object)[codes]
        return shard.person.take(run.start + kept).to_pandas(), People(profiles, people.years_since)

    def _ages(self, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        """Each person's age at the moment, NaN if they are not observed then; and who has died by it."""
        periods, visits, last = shard.periods, shard.visits, np.full(len(shard), np.nan)
        np.fmax.at(last, owner := owners(periods.offsets), periods.end)
        np.fmax.at(last, owners(visits.offsets), visits.age)
        if self._day is None:
            return last, shard.died
        # Ages are worked out as the cohort's own were, so that a record of the day itself is known on it.
        ages = Clock(True, np.round((shard.birth - 1970) / DAY, 5)).age_on(self._day)
        observed = np.zeros(len(shard), bool)
        observed[owner[(periods.start <= ages[owner]) & (ages[owner] <= periods.end)]] = True
        return np.where(observed, ages, np.nan), shard.died & (ages >= last)
