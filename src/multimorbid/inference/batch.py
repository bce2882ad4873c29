"""Risks for many people at once. No row's answer depends on the others, or on the threads."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import pandas as pd

from multimorbid.compute import map_tasks, one_blas_thread
from multimorbid.confidence import Z_95
from multimorbid.inference.course import Course, Marginals, batch_course
from multimorbid.inference.equations import layout_of, schedule_of, solve_equations, suits_equations
from multimorbid.inference.exact.independent import independent_marginals, is_independent
from multimorbid.inference.exact.joint import CHEAPLY_EXACT, JointProcess, exact_course
from multimorbid.inference.intervals import coefficient_draws, half_width_of, log_odds, share_interval
from multimorbid.inference.people import People
from multimorbid.inference.sampling.hazards import sampled_marginals
from multimorbid.inference.sampling.sampler import stratified_thresholds
from multimorbid.inference.wiring import wiring_of
from multimorbid.network import Network

Solve = Callable[[Network], Marginals]
Columns = dict[str, np.ndarray]

SAMPLES_FOR_ALL, SAMPLES_FOR_A_FEW = 128, 1_024
"""Trajectories a person, where everyone is sampled and where only those are whom the equations do not suit."""
DELTA_METHOD_ABOVE = 32
"""With more conditions than this, little of a risk's uncertainty comes from the rates of the others."""
_POOL = 4_096  # Sets of random numbers that people draw theirs from: so many that their errors are nearly independent.
_GROUPS = 8  # Of a person's trajectories. The differences between them give the Monte Carlo error.
_LARGEST_GROUP = 128  # More are run in rounds, so that memory does not grow with the samples.
# Trajectories a draw × conditions. Among few conditions they are cheap, and each one's path matters more.
_DRAW_BUDGET, _FEWEST_A_DRAW = 256, 4
_CHUNK_CELLS = 3_000_000  # Keeps a thread's arrays to some tens of megabytes.
_FEWEST_CHUNKS, _SMALLEST_CHUNK = 16, 32  # Enough to share among threads, and each large enough to be worth a call.
# The longest step grows with the conditions. Among few, steps cost little and each onset changes more.
_YEARS_A_CONDITION, _STEP_YEARS = 0.05, (1.0, 5.0)
_WIDEST = 50.0  # A standard error of the log odds whose interval runs from 0 to 1.
_FINER = 2  # Shorter steps than these leave the errors of the moments, which no step mends.
_ACCURATE_ENOUGH = 0.4
"""Of the tolerance, as a standard error: it is then passed about once in a hundred."""
# In a large network most people are far inside that, so the one in a hundred holds with more for the worst. And futures
# differ so much there that the default sample itself errs by about the tolerance.
_LEEWAY_FOR_STEPS, _LEEWAY_FOR_SAMPLING = 1.25, 2.8


def risks_of(
    network: Network,
    people: People,
    years: np.ndarray,
    kind: Literal["present", "ever"] = "ever",
    samples: int = SAMPLES_FOR_ALL,
    seed: int = 0,
) -> np.ndarray:
    """People × rising `years` × outcomes, with death last. `samples` is the trajectories for each who is sampled."""
    every_outcome = list(range(len(network.conditions) + 1))
    return Batch(network, years, every_outcome, 0, samples, seed).estimates(people, kind)[kind]


class Batch:
    """One question, for any people."""

    def __init__(
        self, network: Network, years: np.ndarray, outcomes: list[int], draws: int, samples: int | None, seed: int
    ) -> None:
        self.network, self.years, self.outcomes, self._seed = network, years, np.array(outcomes), seed
        self._method, self._with_intervals = method_for(network), bool(draws)
        self._samples = samples or (SAMPLES_FOR_A_FEW if self._method == "equations" else SAMPLES_FOR_ALL)
        self._is_large = len(network.conditions) > DELTA_METHOD_ABOVE
        self._by_delta = bool(draws and network.uncertainty and self._method == "equations" and self._is_large)
        self._draws = [] if self._by_delta else coefficient_draws(network, draws, seed)
        self._longest = float(np.clip(len(network.conditions) * _YEARS_A_CONDITION, *_STEP_YEARS))
        if years[-1] > _STEP_YEARS[1]:  # The errors of long steps add up.
            self._longest = min(self._longest, _STEP_YEARS[1] / 2)

    def estimates(self, people: People, column: str | None = None) -> Columns:
        """present, ever, error and, with draws, the ends of the intervals: each people × years × outcomes."""
        count, times = len(self.network.conditions), len(self.years)

        def solve(some: People) -> Columns:
            columns = self._estimates(some)
            return {column: columns[column].copy()} if column else columns

        with one_blas_thread():
            if self._method != "equations":
                cells = (times + int(self.years[-1])) * count * (128 if count <= CHEAPLY_EXACT else 8)
                return _once_for_each(solve, (self.network, *self._draws)[-1], people, _CHUNK_CELLS // cells)
            size = max(_CHUNK_CELLS // (max(count, 32) * max(times, 2)), _SMALLEST_CHUNK)
            return _joined(solve, people, [slice(row, row + size) for row in range(0, len(people), size)])

    def _estimates(self, people: People) -> Columns:
        if self._method == "equations":
            found = self._by_equations(people)
        else:
            found = np.array(self._solver(self.network, people, self._samples)(self.network), np.float32)
        columns = dict(zip(Marginals._fields, found, strict=False))
        if self._with_intervals:
            half_width = np.float32(Z_95) * found[3:] if self._by_delta else 0.0
            if self._draws:
                rough = self._solver(self._draws[0], people, None)
                half_width = half_width_of(log_odds(np.stack(rough(each)[:2])) for each in (self.network, *self._draws))
            low, high = (end.astype(np.float32, copy=False) for end in share_interval(found[:2], found[2], half_width))
            columns |= {"present_low": low[0], "present_high": high[0], "ever_low": low[1], "ever_high": high[1]}
        return columns

    def _by_equations(self, people: People) -> np.ndarray:
        """Whoever's errors may be too large gets shorter steps. If they still may be, and are beyond what sampling
        would leave, trajectories.
        """
        network, layout = self.network, layout_of(self.network)

        def solve(some: People, longest: float) -> tuple[np.ndarray, np.ndarray]:
            schedule = schedule_of(network, layout, some, self.years, longest)
            return solve_equations(layout, schedule, self.outcomes, self._by_delta)

        steps, sampling = (_LEEWAY_FOR_STEPS, _LEEWAY_FOR_SAMPLING) if self._is_large else (1, 1)
        enough = _ACCURATE_ENOUGH * steps
        with np.errstate(all="ignore"):  # What overflows is in doubt, and so is sampled.
            found, doubt = solve(people, self._longest)
            if len(rows := np.flatnonzero(~(doubt < enough))):
                found[:, rows], doubt[rows] = solve(people[rows], self._longest / _FINER)
        limit = max(enough, _ACCURATE_ENOUGH * sampling * np.sqrt(SAMPLES_FOR_A_FEW / self._samples))
        if len(rows := np.flatnonzero(~(doubt < limit))):

            def sampled(some: People) -> Columns:
                return self._sampler(network, some, self._samples)(network)._asdict()

            cells = (len(self.years) + int(self.years[-1])) * len(network.conditions) * _GROUPS
            drawn = _once_for_each(sampled, network, people[rows], _CHUNK_CELLS // cells)
            found[:3, rows] = _blended(Marginals(*found[:3, rows]), Marginals(**drawn))
            # Where the equations overflowed, nothing is known of the fit's error, so the interval is the widest.
            found[3:, rows] = np.nan_to_num(found[3:, rows], nan=_WIDEST, posinf=_WIDEST)
        return found

    def _solver(self, network: Network, people: People, samples: int | None) -> Solve:
        """For networks with the terms of this one. Without `samples` it is a rough one, for draws."""
        method, years, outcomes = method_for(network), self.years, self.outcomes
        if method == "independent":
            course = _shared_course(exact_course, network, people, years)
            return lambda each: _of(independent_marginals(each, course, people.states), outcomes)
        if method == "exact":
            course = exact_course(network, people, years)

            def exactly(each: Network) -> Marginals:
                process = JointProcess(each, course)
                return _of(process.marginals(process.vectors(people.states[:, None], np.ones(1)), {}), outcomes)

            return exactly
        if method == "equations":
            schedule = schedule_of(network, layout_of(network), people, years, 2 * self._longest)
            return lambda each: Marginals(*solve_equations(layout_of(each), schedule, outcomes)[0])
        return self._sampler(network, people, samples)

    def _sampler(self, network: Network, people: People, samples: int | None) -> Solve:
        count, course = len(network.conditions), _shared_course(batch_course, network, people, self.years)
        groups, size = (_GROUPS, -(-samples // _GROUPS)) if samples else (1, max(_FEWEST_A_DRAW, _DRAW_BUDGET // count))
        rounds = -(-size // _LARGEST_GROUP)
        size = -(-size // rounds)
        pooled, wanted = max(_POOL // size, 4 * groups), np.unique(self.outcomes[self.outcomes < count])
        keys = _profile_keys(network, people) + _history_keys(network, people)
        pools = ((keys % pooled).astype(int)[:, None] + np.arange(groups)) % pooled

        def thresholds(columns: int) -> Iterator[np.ndarray]:
            return (stratified_thresholds(pooled, size, columns, self._seed + (turn << 32)) for turn in range(rounds))

        def solve(each: Network) -> Marginals:
            wiring = wiring_of(each)
            draws = thresholds(len(wiring.columns))
            found = sampled_marginals(each, wiring, course, people, draws, pools, wanted, is_draw=not samples)
            return _of(found, np.searchsorted(wanted, self.outcomes))

        return solve


def method_for(network: Network) -> Literal["independent", "exact", "equations", "sampling"]:
    if is_independent(network):
        return "independent"
    if len(network.conditions) <= CHEAPLY_EXACT and not network.timed.any():
        return "exact"
    return "equations" if suits_equations(network) else "sampling"


def _blended(solved: Marginals, sampled: Marginals) -> Marginals:
    """Each weighted by the inverse of its variance, since the equations may err for only a few outcomes."""
    weight = np.nan_to_num(sampled.error**2 / (sampled.error**2 + solved.error**2 + 1e-30))
    present, ever = (
        drawn + weight * np.nan_to_num(own - drawn) for own, drawn in zip(solved[:2], sampled[:2], strict=True)
    )
    ever = np.maximum.accumulate(ever, axis=1)
    return Marginals(np.minimum(present, ever), ever, sampled.error * np.sqrt(1 - weight))


def _once_for_each(solve: Callable[[People], Columns], network: Network, people: People, most: int) -> Columns:
    """Identical rows are worked out once, at `most` so many together. Those with one profile go together."""
    kinds = _profile_keys(network, people)
    _, distinct, twin = np.unique(kinds + _history_keys(network, people), return_index=True, return_inverse=True)
    order = np.argsort(kinds[distinct], kind="stable")
    size = min(max(1, most), max(len(distinct) // _FEWEST_CHUNKS, _SMALLEST_CHUNK))
    columns = _joined(solve, people, np.array_split(distinct[order], -(-len(distinct) // size)))
    return {name: values[np.argsort(order)[twin]] for name, values in columns.items()}


def _joined(solve: Callable[[People], Columns], people: People, chunks: list) -> Columns:
    pieces = list(map_tasks(lambda rows: solve(people[rows]), chunks))
    if len(pieces) == 1:
        return pieces[0]
    return {name: np.concatenate([piece.pop(name) for piece in pieces]) for name in list(pieces[0])}


def _of(found: Marginals, outcomes: np.ndarray) -> Marginals:
    return Marginals(*(values.take(outcomes, axis=-1) for values in found))


def _shared_course(
    make: Callable[[Network, People, np.ndarray], Course], network: Network, people: People, years: np.ndarray
) -> Course:
    """People with one profile share their place in it."""
    _, first, row = np.unique(_profile_keys(network, people), return_index=True, return_inverse=True)
    return make(network, people[first], years)._replace(row=row)


def _profile_keys(network: Network, people: People) -> np.ndarray:
    """A hash of what the model uses of each profile."""
    used = sorted({*network.design.variables, *["sex"] * any(network.sex)}.intersection(people.profiles))
    columns = {name: people.profiles[name] for name in used} | {"": np.zeros(len(people))}
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()


def _history_keys(network: Network, people: People) -> np.ndarray:
    """A hash of each person's conditions, and of the times since onset that matter."""
    row, place = np.nonzero(people.states)
    since = people.years_since[row, place].astype(np.float32)
    since[~network.timed[place] | (since >= max(network.windows, default=0))] = np.inf
    keys = np.zeros(len(people), np.uint64)
    np.add.at(keys, row, pd.util.hash_array((place << 32) + since.view(np.uint32) + 1))
    return keys
