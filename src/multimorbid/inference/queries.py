"""The questions that a fitted network answers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.inference.course import columns_at, possible_for, window_ends
from multimorbid.inference.inputs.names import Held, Names
from multimorbid.inference.inputs.profiles import extrapolated
from multimorbid.inference.inputs.question import Observations, Question, ask, horizons, observed_at
from multimorbid.inference.inputs.table import TableReader, as_frame
from multimorbid.inference.intervals import (
    coefficient_draws,
    difference_interval,
    half_width_of,
    log_odds,
    share_interval,
)
from multimorbid.inference.people import People
from multimorbid.inference.predictions import Piece, Predictions
from multimorbid.inference.sampling.cohorts import first_states, simulate_cohort, typical_people
from multimorbid.inference.solver import Method, Solver
from multimorbid.inference.tables import outcomes_of, rows_of
from multimorbid.network import Network, rates_from

Profile = Mapping[str, Any] | None
Years = float | Sequence[float]
DRAWS = 100
"""Of the coefficients. They give an interval's width to about 7%."""


class Queries:
    """Risks and trajectories from `network_`. The arguments that the questions share:

    have: conditions that the person has now, by name or label. They have none of the others. `b@0.5` began half a
        year ago, as does `{"b": 0.5}`, and one with no time is long-standing.
    profile: age and covariates, such as `{"age": 55, "sex": "F"}`. One that is left out takes its typical value.
    unknown: conditions that the person may or may not have now.
    given: what is known of later, by years from now, such as `{2: {"stroke": True}, 5: {"death": False}}`.
    draws: draws of the fitted coefficients behind each 95% interval. With 0 there are no intervals.
    method: "exact", "sampling", or "auto" for exact up to 16 conditions, where no effect of a later onset fades.
    seed: of the draws and the trajectories.

    In each answer `error` is the standard error of the calculation itself, which is 0 where that is exact.
    Raises `InputError` for a condition or level that the model lacks, or a starting age outside its data.
    """

    network_: Network

    def risk(
        self,
        have: Held = (),
        profile: Profile = None,
        years: Years = (1, 2, 5),
        *,
        unknown: Names = (),
        given: Observations | None = None,
        draws: int = DRAWS,
        method: Method = "auto",
        seed: int = 0,
    ) -> pd.DataFrame:
        """For each condition and death: `present` (alive and has it then) and `ever` (has had it by then)."""
        network, times = self.network_, horizons(years)
        question = ask(network, have, profile, unknown, given, seed)

        def answer(solver: Solver, each: Network) -> tuple[np.ndarray, np.ndarray]:
            found = solver.marginals(each)
            return np.stack([found.present, found.ever]), found.error

        (present, ever), low, high, error = _estimate(network, question, times, method, draws, answer)
        columns = {"present": present, "present_low": low[0], "present_high": high[0]}
        columns |= {"ever": ever, "ever_low": low[1], "ever_high": high[1], "error": error}
        return rows_of(network, question, times, columns)

    def trajectories(
        self,
        have: Held = (),
        profile: Profile = None,
        months: int = 24,
        by: Mapping[str, Sequence[Any]] | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """`risk` for each month, and for each combination of the values in `by`, such as `{"age": [30, 50]}`."""
        by, curves = by or {}, []
        for values in product(*by.values()):
            compared = dict(zip(by, values, strict=True))
            risks = self.risk(have, {**(profile or {}), **compared}, list(np.arange(months + 1) / 12), **options)
            risks.insert(1, "month", (risks["years"] * 12).round().astype(int))
            curves.append(risks.assign(**compared)[[*by, *risks]])
        return pd.concat(curves, ignore_index=True)

    def probability(
        self,
        event: Observations,
        have: Held = (),
        profile: Profile = None,
        *,
        unknown: Names = (),
        given: Observations | None = None,
        draws: int = DRAWS,
        method: Method = "auto",
        seed: int = 0,
    ) -> pd.Series:
        """The chance of a joint event at one or more times, such as `{1: {"a": True, "b": False}, 3: {"b": True}}`."""
        network = self.network_
        question, asked = ask(network, have, profile, unknown, given, seed), observed_at(network, event)
        if not asked:
            raise InputError('The event is empty. Give one such as {5: {"stroke": True}}.')
        times = horizons(list(asked))
        found = _estimate(network, question, times, method, draws, lambda solver, each: solver.probability(each, asked))
        answer = dict(zip(("probability", "low", "high", "error"), map(float, found), strict=True))
        return pd.Series(answer | {"extrapolated": bool(extrapolated(network, question.profile, 1, times).any())})

    def expected_years(
        self,
        have: Held = (),
        profile: Profile = None,
        years: Years = 10,
        *,
        unknown: Names = (),
        given: Observations | None = None,
        draws: int = DRAWS,
        method: Method = "auto",
        seed: int = 0,
    ) -> pd.DataFrame:
        """The years spent alive with each condition, out of the next `years`. For death, the years lost."""
        network, ends = self.network_, horizons(years)
        question = ask(network, have, profile, unknown, given, seed)
        # Gauss–Legendre quadrature on each piece, between the corners of a curve.
        corners = [*question.later, *window_ends(network, question.years_since)]
        edges = np.unique([*np.arange(0, ends[-1]), *ends, *(time for time in corners if time < ends[-1])])
        points, weights = np.polynomial.legendre.leggauss(4)
        halves = np.diff(edges)[:, None] / 2
        times = np.append((edges[:-1, None] + halves * (points + 1)).ravel(), ends[-1])
        shares = np.append(halves * weights, 0) * (times < ends[:, None]) / np.maximum(ends[:, None], 1e-300)

        def answer(solver: Solver, each: Network) -> tuple[np.ndarray, np.ndarray]:
            found = solver.marginals(each)
            return shares @ found.present, shares @ found.error

        found = (values * ends[:, None] for values in _estimate(network, question, times, method, draws, answer))
        return rows_of(
            network, question, ends, dict(zip(("expected_years", "low", "high", "error"), found, strict=True))
        )

    def next_conditions(
        self,
        have: Held = (),
        profile: Profile = None,
        years: float = 5,
        *,
        unknown: Names = (),
        given: Observations | None = None,
        draws: int = DRAWS,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The chance that each new condition, or death, is the first to come within `years`, likeliest first."""
        network, times = self.network_, horizons(years)[-1:]
        question = ask(network, have, profile, unknown, given, seed)
        found = _estimate(network, question, times, "sampling", draws, Solver.first_new)
        columns = dict(zip(("probability", "low", "high", "error"), (values[None] for values in found), strict=True))
        table = rows_of(network, question, times, columns)
        return table[table["probability"] > 0].sort_values("probability", ascending=False, ignore_index=True)

    def contributions(
        self,
        have: Held = (),
        profile: Profile = None,
        years: Years = 5,
        *,
        draws: int = DRAWS,
        method: Method = "auto",
        seed: int = 0,
    ) -> pd.DataFrame:
        """For each condition `held`, the risk (`ever`) of each other with and without it now, and the `difference`."""
        network, times = self.network_, horizons(years)
        question = ask(network, have, profile, seed=seed)
        held = np.flatnonzero(question.states[0])
        if not len(held):
            raise InputError("Contributions are those of the conditions that a person has. Give at least one.")
        states = [question.states & (np.arange(len(network.conditions)) != place) for place in (-1, *held)]

        networks = coefficient_draws(network, draws, seed)
        fine, rough = (
            [Solver(each, question._replace(states=state), times, method, rough) for state in states]
            for each, rough in ((network, False), ((network, *networks)[-1], True))
        )

        def differences(each: Network) -> np.ndarray:
            risks = np.stack([solver.marginals(each).ever for solver in rough])
            return risks[0] - risks[1:]

        _, ever, error = np.swapaxes([solver.marginals(network) for solver in fine], 0, 1)
        difference, error = ever[0] - ever[1:], np.hypot(error[0], error[1:])
        half_width = half_width_of(map(differences, (network, *networks))) if networks else 0.0 if draws else np.nan
        low, high = difference_interval(difference, error, half_width)
        columns = {"risk": np.broadcast_to(ever[0], low.shape), "risk_without": ever[1:], "difference": difference}
        columns |= {"low": low, "high": high, "error": error}
        table = rows_of(network, question, times, columns, held=[network.conditions[place] for place in held])
        table = table[~table["condition"].isin(table["held"]) & (table["risk"] > 0)]
        return table.sort_values(["years", "difference"], ascending=[True, False], ignore_index=True)

    def intensities(self, have: Held = (), profile: Profile = None, years: Years = (0, 1, 2, 3)) -> pd.DataFrame:
        """The yearly rate of each transition open to the person, as they age with the conditions that they have now."""
        network, times = self.network_, horizons(years)
        question = ask(network, have, profile)
        baseline, modifiers = columns_at(network, question.profile, times[None])
        rates = rates_from(
            network.log_rates(baseline[0], modifiers[0], question.likeliest.stages(network, times[:, None]))
        )
        open_ = np.flatnonzero(network.numbering.at_risk(question.states) & possible_for(network, question.profile, 1))
        table = network.transitions.iloc[open_.repeat(len(times))].rename(columns={"child": "condition"})
        return table.reset_index(drop=True).assign(
            years=np.tile(times, len(open_)),
            rate=rates[:, open_].T.ravel(),
            extrapolated=np.tile(extrapolated(network, question.profile, 1, times)[0], len(open_)),
        )

    def predict(
        self,
        people: Any,
        years: Years = (1, 2, 5),
        *,
        on: str | date | None = None,
        only: Names = (),
        ignore: Iterable[str] = (),
        draws: int = 0,
        samples: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """`risk` for each person in a cohort, from their own records, or for each row of a table, in its order.

        A cohort's people are taken `on` a date, or else at the end of their observation. The dead are left out.
        A table has age, covariates, and either a list of conditions in `have` or a 0/1 column for each.
        `only` limits the answer to some conditions. `samples` is the number of trajectories for each who is sampled.
        `ignore` lists conditions to pass over in `have`, and levels to take as the average, such as very rare ones.
        """
        predictions = Predictions(
            self.network_, horizons(years), outcomes_of(self.network_, only), draws, samples, seed
        )
        people = people if isinstance(people, Cohort) else as_frame(people)
        predictions.refuse_too_many(len(people))
        return predictions.table(self._pieces(predictions, people, on, ignore), len(people))

    def predict_in_parts(
        self,
        people: Any,
        years: Years = (1, 2, 5),
        *,
        on: str | date | None = None,
        only: Names = (),
        ignore: Iterable[str] = (),
        draws: int = 0,
        samples: int | None = None,
        seed: int = 0,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `predict`, a few thousand people at a time, for any number of people."""
        predictions = Predictions(
            self.network_, horizons(years), outcomes_of(self.network_, only), draws, samples, seed
        )
        pieces = self._pieces(predictions, people, on, ignore)
        return (predictions.table([piece], len(piece.person)) for piece in pieces)

    def _pieces(
        self, predictions: Predictions, people: Any, on: str | date | None, ignore: Iterable[str]
    ) -> Iterator[Piece]:
        if isinstance(people, Cohort):
            return predictions.for_cohort(people, on)
        if on:
            raise InputError("`on` is for a cohort. A table gives each person as they are now.")
        reader = TableReader(self.network_, table := as_frame(people), ignore)
        return predictions.for_tables([table], reader)

    def simulate(self, people: Any, years: float = 10, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The events and people of a cohort that follows the model for `years`, in the plain table format.

        `people` is a number, or a table as for `predict`. If it names no conditions, the model draws those at entry.
        """
        network, rng, span = self.network_, np.random.default_rng(seed), float(horizons(years)[-1])
        if isinstance(people, int | np.integer):
            if people < 1:
                raise InputError("Simulate at least one person.")
            person, lists_conditions = pd.Series(np.arange(1, people + 1)), False
            profiles = typical_people(network, int(people), span, rng)
        else:
            reader = TableReader(network, table := as_frame(people))
            (person, starts), lists_conditions = reader.read(table), reader.lists_conditions
            profiles = dict(starts.profiles)
        extrapolated(network, profiles, len(person), np.array([span]))
        if not lists_conditions:
            starts = People.having(profiles, first_states(network, profiles, len(person), rng))
        return simulate_cohort(network, person, starts, span, rng)


class Predictor(Queries):
    """The questions, put to a saved or written network."""

    def __init__(self, network: Network) -> None:
        self.network_ = network


def _estimate(
    network: Network,
    question: Question,
    times: np.ndarray,
    method: Method,
    draws: int,
    answer: Callable[[Solver, Network], tuple[Any, Any]],
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The chances that `answer` gives, the ends of their intervals, and their error."""
    solver = Solver(network, question, times, method)
    estimate, error = map(np.asarray, answer(solver, network))
    if not draws:
        return estimate, estimate * np.nan, estimate * np.nan, error
    networks = coefficient_draws(network, draws, question.seed)
    if not networks and not error.any():
        return estimate, estimate, estimate, error
    rough = Solver(networks[0], question, times, method, rough=True) if networks else solver
    shares = (log_odds(answer(rough, each)[0], rough.resolution) for each in (network, *networks))
    low, high = share_interval(estimate, error, half_width_of(shares) if networks else 0.0)
    return estimate, low, high, error
