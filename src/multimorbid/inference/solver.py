"""One person's questions, answered exactly where the network is small and Markov, and else by sampling."""

from typing import Literal

import numpy as np

from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.inference.course import Marginals, course_of, longest_step, mean_decay, rates_while, window_ends
from multimorbid.inference.exact.joint import CHEAPLY_EXACT, EXACT_CONDITIONS, JointProcess, exact_course, is_markov_for
from multimorbid.inference.inputs.question import Question
from multimorbid.inference.sampling.hazards import sampled_marginals
from multimorbid.inference.sampling.paths import Trajectories
from multimorbid.inference.sampling.sampler import stratified_thresholds
from multimorbid.inference.wiring import wiring_of
from multimorbid.network import Network

Method = Literal["auto", "exact", "sampling"]

_TARGET_ERROR = 0.004  # A Monte Carlo standard error that leaves every risk good to a percentage point.
_GROUPS, _GROUP_SIZE = 32, 128  # The error is estimated from the groups, and 32 give it to about an eighth.
_SMALL_NETWORKS_SHARE = 4  # Among few conditions trajectories are cheap, and each one's path matters more.
_ROUGH_SIZE = 32  # Trajectories for each draw of the coefficients. All draws share random numbers, so few suffice.
# Whole trajectories, for an answer and for a draw. The last limits trajectories × conditions, and so the memory.
_PATHS, _ROUGH_PATHS, _PATH_CELLS = 40_000, 2_000, 20_000_000
_FINE_STEP = 0.25  # Years. A rate that rises by a tenth a year is then within about 1% of its value all through a step.


class Solver:
    """One question about one person, ready to be put to the fitted network and to draws of its coefficients.

    A `rough` solver is for those draws: it uses few trajectories, and the same random numbers for each draw. It is
    made from a draw, in which a term may act that the fit set to zero.
    """

    def __init__(
        self, network: Network, question: Question, years: np.ndarray, method: Method, rough: bool = False
    ) -> None:
        count, is_markov = len(network.conditions), is_markov_for(network, question.states)
        if method not in ("auto", "exact", "sampling"):
            raise InputError(f"The method is auto, exact or sampling, not {method!r}.")
        if method == "exact":
            limits.refuse_above(EXACT_CONDITIONS, count, "conditions for exact inference", "Use sampling.")
            if not (is_markov or rough):
                raise InputError("Exact inference cannot follow effects that fade after a later onset. Use sampling.")
        self.question, self._rough = question, rough
        self._times, self._evidence = question.timeline(years)
        self._wanted = np.searchsorted(self._times, years)
        self._whole_paths = len(question.states) > 1 or bool(self._evidence)
        self._size = _ROUGH_PATHS if rough else min(_PATHS, _PATH_CELLS // count)
        self.exact = method != "sampling" and is_markov and count <= (CHEAPLY_EXACT if rough else EXACT_CONDITIONS)
        self.resolution = 1e-12
        """Smaller chances than this are not told apart."""
        if self.exact:
            self._course = exact_course(network, question.likeliest, self._times)
        else:
            step = _FINE_STEP if self._evidence else longest_step(network, 1.0 if rough else _FINE_STEP)
            breaks = window_ends(network, question.years_since)
            self._course = course_of(network, question.profile, 1, self._times, step, breaks=breaks)

    def marginals(self, network: Network) -> Marginals:
        """Each is years × outcomes."""
        if self.exact:
            process, start = self._process(network)
            found = process.marginals(start, self._evidence)
        elif self._whole_paths:
            found = self._trajectories(network).marginals()
        elif self._rough:
            found = self._by_hazards(network, 1, _ROUGH_SIZE)
        else:
            size = _GROUP_SIZE * (
                _SMALL_NETWORKS_SHARE if network.timed.any() and len(network.conditions) <= EXACT_CONDITIONS else 1
            )
            found = self._by_hazards(network, _GROUPS, size)
            if (excess := found.error.max() / _TARGET_ERROR) > 1:
                found = self._by_hazards(network, _GROUPS, int(size * excess**2 * 1.2))
        self._refuse_impossible(found.ever)
        return Marginals(*(values[0, self._wanted].astype(float) for values in found))

    def probability(self, network: Network, event: dict[float, np.ndarray]) -> tuple[float, float]:
        """The chance of `event`, whose times are among the years, and its error."""
        asked = {int(np.searchsorted(self._times, time)): observed for time, observed in event.items()}
        if self.exact:
            process, start = self._process(network)
            given = process.chance(start, self._evidence) or np.nan
            shared = [mark for mark in asked if mark in self._evidence]
            both = {mark: np.maximum(asked[mark], self._evidence[mark]) for mark in shared}
            clash = any((asked[mark] + self._evidence[mark] == 1).any() for mark in shared)
            joint = 0.0 if clash else process.chance(start, {**self._evidence, **asked, **both})
            chance, error = min(joint / given, 1.0), 0.0
        else:
            trajectories = self._trajectories(network)
            chance, error = map(float, trajectories.mean(trajectories.agree(asked)))
        self._refuse_impossible(np.array(chance))
        return chance, error

    def first_new(self, network: Network) -> tuple[np.ndarray, np.ndarray]:
        """For each outcome, the chance that it is the first new one, and its error. Needs the method `sampling`."""
        numbering, state = network.numbering, self.question.states[0]
        if self._whole_paths or (state & network.possible[numbering.remissions]).any():
            trajectories = self._trajectories(network)
            chance, error = trajectories.mean(trajectories.first_new(self._wanted[-1]))
            self._refuse_impossible(chance)
            return chance, error
        # Until something new comes the state stays as it is, so these are plain competing risks.
        rates = rates_while(network, self._course, self.question.likeliest)
        hazards = (
            np.column_stack([rates[:, numbering.onsets] * ~state, rates[:, numbering.death]])
            * self._course.widths[:, None]
        )
        total = hazards.sum(axis=1)
        return (np.exp(total - total.cumsum()) * mean_decay(total)) @ hazards, np.zeros(hazards.shape[1])

    def _process(self, network: Network) -> tuple[JointProcess, np.ndarray]:
        process = JointProcess(network, self._course, self.question.years_since)
        return process, process.vectors(self.question.states[None], self.question.weights)

    def _trajectories(self, network: Network) -> Trajectories:
        self.resolution = 1 / self._size
        return Trajectories(network, self._course, self.question, self._evidence, self._size)

    def _by_hazards(self, network: Network, groups: int, size: int) -> Marginals:
        wiring = wiring_of(network)
        thresholds = stratified_thresholds(groups, size, len(wiring.columns), self.question.seed)
        return sampled_marginals(
            network,
            wiring,
            self._course,
            self.question.likeliest,
            [thresholds],
            np.arange(groups)[None],
            is_draw=self._rough,
        )

    def _refuse_impossible(self, values: np.ndarray) -> None:
        if self._evidence and not self._rough and np.isnan(values).any():
            remote = "" if self.exact else ", or too unlikely to be sampled"
            raise InputError(f"What is given for later is impossible under the model{remote}.")
