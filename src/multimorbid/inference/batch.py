"""Risks for many people at once. No row's answer depends on the others, or on the threads."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import pandas as pd

from multimorbid.compute import map_tasks, one_blas_thread
from multimorbid.inference.course import Course, Marginals, batch_course
from multimorbid.inference.exact.independent import independent_marginals, is_independent
from multimorbid.inference.exact.joint import CHEAPLY_EXACT, JointProcess, exact_course
from multimorbid.inference.intervals import coefficient_draws, log_odds, reach_of, share_interval
from multimorbid.inference.people import People
from multimorbid.inference.sampling.hazards import sampled_marginals
from multimorbid.inference.sampling.sampler import stratified_thresholds
from multimorbid.inference.wiring import wiring_of
from multimorbid.network import Network

Solve = Callable[[Network], Marginals]

SAMPLES = 128
_POOL = 4_096
_GROUPS, _LARGEST_GROUP = 8, 128
# Trajectories a draw × conditions. Among few conditions they are cheap, and each one's path matters more.
_DRAW_BUDGET, _FEWEST_A_DRAW = 256, 4
_CHUNK_CELLS = 3_000_000
_FEWEST_CHUNKS, _SMALLEST_CHUNK = 16, 32


def risks_of(
    network: Network,
    people: People,
    years: np.ndarray,
    kind: Literal["present", "ever"] = "ever",
    samples: int = SAMPLES,
    seed: int = 0,
) -> np.ndarray:
    """People × rising `years` × outcomes, with death last. `samples` is the trajectories for each who is sampled."""
    outcomes = np.arange(len(network.conditions) + 1)

    def solve(some: People) -> dict[str, np.ndarray]:
        return {kind: getattr(_solver(network, some, years, outcomes, samples, seed)(network), kind)}

    return _in_chunks(solve, network, people, years)[kind]


def estimates_of(
    network: Network, people: People, years: np.ndarray, outcomes: list[int], draws: int, samples: int, seed: int
) -> dict[str, np.ndarray]:
    """present, ever, error and, with `draws`, the ends of the intervals: each people × `outcomes` × years."""
    networks, wanted = coefficient_draws(network, draws, seed), np.array(outcomes)

    def solve(some: People) -> dict[str, np.ndarray]:
        present, ever, error = _solver(network, some, years, wanted, samples, seed)(network)
        columns = {"present": present, "ever": ever, "error": error}
        if draws:
            reach: np.ndarray | float = 0.0
            if networks:
                rough = _solver(networks[0], some, years, wanted, None, seed)
                reach = reach_of(log_odds(np.stack(rough(each)[:2])) for each in (network, *networks))
            low, high = share_interval(np.stack([present, ever]), error, reach)
            columns |= {"present_low": low[0], "present_high": high[0], "ever_low": low[1], "ever_high": high[1]}
        return {name: values.swapaxes(1, 2) for name, values in columns.items()}

    return _in_chunks(solve, (network, *networks)[-1], people, years)


def _in_chunks(
    solve: Callable[[People], dict[str, np.ndarray]], network: Network, people: People, years: np.ndarray
) -> dict[str, np.ndarray]:
    """Identical rows are worked out once. Those with one profile go together, whatever the order of the input."""
    kinds = _profile_keys(network, people)
    _, distinct, twin = np.unique(kinds + _history_keys(network, people), return_index=True, return_inverse=True)
    order, count = np.argsort(kinds[distinct], kind="stable"), len(network.conditions)
    cells = (len(years) + int(years[-1])) * count * (128 if count <= CHEAPLY_EXACT else 8)
    size = min(max(1, _CHUNK_CELLS // cells), max(len(distinct) // _FEWEST_CHUNKS, _SMALLEST_CHUNK))
    chunks = np.array_split(distinct[order], -(-len(distinct) // size))
    with one_blas_thread():
        pieces = list(map_tasks(lambda rows: solve(people[rows]), chunks, label="Predicting"))
    twin = np.argsort(order)[twin]
    return {
        name: np.concatenate([piece.pop(name) for piece in pieces], dtype=np.float32)[twin] for name in list(pieces[0])
    }


def _solver(
    network: Network, people: People, years: np.ndarray, outcomes: np.ndarray, samples: int | None, seed: int
) -> Solve:
    """For networks with the terms of this one. Without `samples` it is a rough one, for draws of the coefficients."""
    if is_independent(network):
        course = _shared_course(exact_course, network, people, years)
        return lambda each: _of(independent_marginals(each, course, people.states), outcomes)
    if len(network.conditions) <= CHEAPLY_EXACT and not network.timed.any():
        course = exact_course(network, people, years)

        def exactly(each: Network) -> Marginals:
            process = JointProcess(each, course)
            return _of(process.marginals(process.vectors(people.states[:, None], np.ones(1)), {}), outcomes)

        return exactly
    return _sampler(network, people, years, outcomes, samples, seed)


def _sampler(
    network: Network, people: People, years: np.ndarray, outcomes: np.ndarray, samples: int | None, seed: int
) -> Solve:
    count, course = len(network.conditions), _shared_course(batch_course, network, people, years)
    groups, size = (_GROUPS, -(-samples // _GROUPS)) if samples else (1, max(_FEWEST_A_DRAW, _DRAW_BUDGET // count))
    rounds = -(-size // _LARGEST_GROUP)
    size = -(-size // rounds)
    pooled, only = max(_POOL // size, 4 * groups), np.unique(outcomes[outcomes < count])
    keys = _profile_keys(network, people) + _history_keys(network, people)
    pools = ((keys % pooled).astype(int)[:, None] + np.arange(groups)) % pooled

    def thresholds(columns: int) -> Iterator[np.ndarray]:
        return (stratified_thresholds(pooled, size, columns, seed + (turn << 32)) for turn in range(rounds))

    def solve(each: Network) -> Marginals:
        wiring = wiring_of(each)
        found = sampled_marginals(
            each, wiring, course, people, thresholds(len(wiring.columns)), pools, only, not samples
        )
        return _of(found, np.searchsorted(only, outcomes))

    return solve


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
