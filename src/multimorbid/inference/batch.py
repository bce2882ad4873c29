"""Many people whose state now is known. Each one's answer depends on their own row and the seed alone."""

from typing import Literal

import numpy as np
import pandas as pd

from multimorbid.compute import map_tasks, one_blas_thread
from multimorbid.inference.course import Course, Marginals, Profiles, course_of, longest_step
from multimorbid.inference.exact import JointProcess, exact_course, independent_marginals
from multimorbid.inference.intervals import coefficient_draws, log_odds, reach_of, share_interval
from multimorbid.inference.sampled import sampled_marginals
from multimorbid.inference.sampler import stratified_thresholds, wiring_of
from multimorbid.inference.solver import CHEAPLY_EXACT
from multimorbid.network import Network

_POOL = 4_096
_GROUPS = 8
# Trajectories a draw × conditions. Among few conditions they are cheap, and each one's path matters more.
_DRAW_BUDGET, _FEWEST_A_DRAW = 256, 4
_CHUNK_CELLS = 3_000_000
_FEWEST_CHUNKS, _SMALLEST_CHUNK = 16, 32


class Batch:
    def __init__(self, network: Network, profiles: Profiles, states: np.ndarray, years: np.ndarray, seed: int) -> None:
        self._network, self._profiles, self._states, self._years, self._seed = network, profiles, states, years, seed
        used = {"sex"} if any(network.sex) else set()
        columns = {name: profiles[name] for name in sorted(used.union(network.design.variables)) if name in profiles}
        rows = pd.DataFrame(columns | {"": [row.tobytes().hex() for row in np.packbits(states, axis=1)]})
        self._keys, self._kinds = (
            pd.util.hash_pandas_object(table, index=False).to_numpy() for table in (rows, rows.assign(**{"": 0}))
        )
        # Identical rows are worked out once. Those with one profile go together, whatever the order of the input.
        _, distinct, twin = np.unique(self._keys, return_index=True, return_inverse=True)
        order, count = np.argsort(self._kinds[distinct], kind="stable"), len(network.conditions)
        distinct, self._twin = distinct[order], np.argsort(order)[twin]
        self._independent = not (
            len(network.parents.parent) or network.scores.coefficients.sum(axis=1).any() or network.interactions
        )
        self._exact = self._independent or count <= CHEAPLY_EXACT
        cells = (len(years) + int(years[-1])) * count * (128 if count <= CHEAPLY_EXACT else 8)
        size = min(max(1, _CHUNK_CELLS // cells), max(len(distinct) // _FEWEST_CHUNKS, _SMALLEST_CHUNK))
        self._chunks = np.array_split(distinct, -(-len(distinct) // size))

    def risks(self, outcome: Literal["present", "ever"], size: int) -> np.ndarray:
        """Years × outcomes × people, from `size` trajectories a person where there are any."""
        everything = np.arange(len(self._network.conditions) + 1)

        def solve(rows: np.ndarray) -> np.ndarray:
            found = self._marginals(self._network, rows, self._course(rows), (1, size), everything, outcome == "ever")
            return getattr(found, outcome).astype(np.float32).transpose(1, 2, 0)

        with one_blas_thread():
            return np.concatenate(list(map_tasks(solve, self._chunks, label="Predicting")), 2).take(self._twin, 2)

    def estimates(self, size: int, draws: int, outcomes: list[int]) -> dict[str, np.ndarray]:
        """present, ever, error and, with `draws`, the ends of the intervals: each people × `outcomes` × years."""
        networks = coefficient_draws(self._network, draws, self._seed)
        wanted, few = np.array(outcomes), max(_FEWEST_A_DRAW, _DRAW_BUDGET // len(self._network.conditions))

        def solve(rows: np.ndarray) -> dict[str, np.ndarray]:
            course = self._course(rows)

            def rough(network: Network) -> np.ndarray:
                found = self._marginals(network, rows, course, (1, few), wanted, is_draw=True)
                return log_odds(np.stack(found[:2]))

            present, ever, error = self._marginals(self._network, rows, course, (_GROUPS, -(-size // _GROUPS)), wanted)
            columns = {"present": present, "ever": ever, "error": error}
            if draws:
                reach = reach_of(map(rough, (self._network, *networks))) if networks else 0.0
                low, high = share_interval(np.stack([present, ever]), error, reach)
                columns |= {"present_low": low[0], "present_high": high[0], "ever_low": low[1], "ever_high": high[1]}
            return {name: values.astype(np.float32).swapaxes(1, 2) for name, values in columns.items()}

        with one_blas_thread():
            pieces = list(map_tasks(solve, self._chunks, label="Predicting"))
        return {name: np.concatenate([piece.pop(name) for piece in pieces])[self._twin] for name in list(pieces[0])}

    def _course(self, rows: np.ndarray) -> Course:
        """People with one profile share their place in it, except under the joint process."""
        kinds = np.arange(len(rows)) if self._exact and not self._independent else self._kinds[rows]
        _, first, row = np.unique(kinds, return_index=True, return_inverse=True)
        profiles = {name: values[rows[first]] for name, values in self._profiles.items()}
        if self._exact:
            return exact_course(self._network, profiles, len(first), self._years)._replace(row=row)
        step = longest_step(self._network, 1.0)
        return course_of(self._network, profiles, len(first), self._years, step)._replace(row=row)

    def _marginals(
        self,
        network: Network,
        rows: np.ndarray,
        course: Course,
        trajectories: tuple[int, int],
        outcomes: np.ndarray,
        ever: bool = True,
        is_draw: bool = False,
    ) -> Marginals:
        """`trajectories` are the number of groups a person, and the size of each."""
        states, (groups, size) = self._states[rows], trajectories
        if self._independent:
            found = independent_marginals(network, course, states)
        elif self._exact:
            process = JointProcess(network, course)
            found = process.marginals(process.vectors(states[:, None], np.ones(1)), {}, ever)
        else:
            wiring, only = wiring_of(network), np.unique(outcomes[outcomes < states.shape[1]])
            thresholds = stratified_thresholds(max(_POOL // size, 4 * groups), size, len(wiring.columns), self._seed)
            pools = ((self._keys[rows] % len(thresholds)).astype(int)[:, None] + np.arange(groups)) % len(thresholds)
            found = sampled_marginals(network, wiring, course, states, thresholds, pools, only, is_draw)
            outcomes = np.searchsorted(only, outcomes)
        return Marginals(*(values.take(outcomes, axis=-1) for values in found))
