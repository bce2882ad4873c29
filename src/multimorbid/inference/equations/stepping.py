"""The equations, stepped through time by the implicit midpoint rule.

A step guesses the rates, carries the chances to its middle, averages the rates over them, corrects those for the error
of the guess, and carries the chances to its end.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from multimorbid.inference.equations import _kernels
from multimorbid.inference.equations.blocks import Block
from multimorbid.inference.equations.layout import Layout
from multimorbid.inference.equations.scores import Moments, settled
from multimorbid.inference.wiring import plain
from multimorbid.network.terms import damped

_TINY = 1e-20
_TOLERANCES = np.float32(0.03), np.float32(0.0005)
"""A risk is accurate enough within this share of itself, or this much."""
# The onsets that a condition leads to may be fatal too. Leaving that out costs about this share of their part.
_INDIRECT_DEATHS = 0.2
_RUNAWAY = 5.0  # Set against sampling in a written network of bursts, and checked on a fitted one.


def solve_blocks(
    layout: Layout, blocks: Iterable[Block], people: int, times: int, outcomes: np.ndarray, with_reach: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The answers, and for each person the size of their likely errors, where 1 is the tolerance.

    The answers are present, ever and error, each people × times × `outcomes`. `with_reach` adds, for the first two, the
    standard error of the log odds that comes from the fit.
    """
    found = np.empty((5 if with_reach else 3, people, times, len(outcomes)), np.float32)
    powers = np.zeros(people, np.float32)
    for block in blocks:
        chances = _Chances(layout, block, with_reach)
        for steps in range(len(block.grid)):
            if steps:
                chances.take_step(steps - 1)
            for mark, arrived in enumerate(block.marks[:, : len(block.rows)] == steps):
                if arrived.any():
                    rows, power = block.rows[arrived], chances.record(np.flatnonzero(arrived), outcomes, mark, found)
                    powers[rows] = np.maximum(powers[rows], power)
    return found, powers**0.25


class _Step(NamedTuple):
    number: int
    span: np.ndarray
    middle: np.ndarray
    modifiers: np.ndarray
    rise: np.ndarray
    """How much each baseline log rate rises over the step."""
    log_ratios: np.ndarray
    """The lasting effect of each edge."""
    log_rates: np.ndarray
    counts: np.ndarray
    swings: np.ndarray
    """These three are of the conditions that each person started with. The first is without the scores."""
    spent: np.ndarray
    shares: np.ndarray
    final_shares: np.ndarray
    """For the onsets of each step so far, by stage: their years in it, and their share on average and at the end."""


class _Chances:
    """Where a block's people may be by now. Chances of conditions are of new ones, among the living."""

    def __init__(self, layout: Layout, block: Block, with_reach: bool) -> None:
        self._layout, self._block = layout, block
        conditions, scores, steps = layout.conditions, layout.scores.count, len(block.grid) - 1
        self._alive, self._free, self._spared = self._full(1), self._full(1, conditions), self._full(1, conditions)
        self._ever, self._doubt = self._full(0, conditions + 1), self._full(0, conditions + 1)
        self._spread = self._full(0, conditions + 1) if with_reach else None
        self._through_edges, self._by_company = self._full(0), self._full(1)
        self._cohorts, self._carried = np.empty((2, conditions, steps, 2, len(self._alive)), np.float32)
        self._stock = np.empty((conditions, len(layout.stages), len(self._alive)), np.float32)
        # What the last step found, from which the next one's rates are guessed.
        self._new_counts, self._damped = self._full(0, scores), self._full(0, scores)
        self._clumped, self._covariance = self._full(0, scores, scores), self._full(0, scores, scores)
        self._by_scores, self._by_parents = self._full(0, conditions + 1), block.can_begin

    def take_step(self, number: int) -> None:
        step, scores = self._step(number), self._layout.scores
        counts = step.counts + self._new_counts
        self._by_scores += scores.effects @ (damped(counts) - self._damped)
        alone = _kernels.rates_of(step.log_rates, self._by_scores, self._block.can_begin)
        guess = alone * self._by_parents if number else alone
        self._weigh_deaths(step, scores.jump(1 / (1 + np.abs(counts))))
        free = self._carry(guess, step.spent / 2, step.shares, step.span / 2)

        newest = self._carried[:, number, 1]
        moments = scores.moments(step.counts, step.swings, self._stock, free, newest, self._clumped)
        variance, by_loops, by_edges = self._average(step, moments, alone, free)
        excess = _kernels.rates_of(step.log_rates, self._by_scores, self._by_parents)[:-1] / (guess[:-1] + _TINY) - 1
        correction, gathering = self._correct(step, moments, newest, excess, by_edges, free)
        rates = _kernels.rates_of(step.log_rates, self._by_scores, self._by_parents)

        gained, deaths = (
            _kernels.incidence(rates, step.rise + gathering, self._spared, self._free, self._alive, step.span),
            rates[-1] * step.span,
        )
        _kernels.add_doubt(gained, variance, by_loops, by_edges, correction, step.rise, gathering, deaths, self._doubt)
        self._doubt += gained * self._runaway(moments, step, deaths)
        if self._spread is not None:
            self._spread += gained * self._standard_errors(step, free)
        self._ever += gained
        self._alive, had = self._alive * np.exp(-deaths), self._stock_size()
        self._free = self._carry(rates, step.spent, step.final_shares, step.span)
        self._cohorts, self._carried = self._carried, self._cohorts
        if number + 2 < len(self._block.grid):
            # Deaths thin the pairs of onsets as they thin the onsets.
            older = self._stock_size() - self._cohorts[:, number, 1].sum(axis=0)
            kept = np.clip((older + 1e-3) / (had + 1e-3), 0, 1)
            self._clumped = (self._clumped * kept + 2 * moments.clumping) * kept * scores.lasting

    def record(self, people: np.ndarray, outcomes: np.ndarray, mark: int, found: np.ndarray) -> np.ndarray:
        """Write the answers for these `people` into `found`, and return the mean fourth power of their errors."""
        block, error, living = self._block, np.empty_like(self._doubt), (self._free, self._alive)
        indirect = np.abs(self._through_edges) * _INDIRECT_DEATHS
        powers = _kernels.judge(self._ever, self._doubt, *living, indirect, _TOLERANCES, error)
        held = np.zeros(self._ever.shape[::-1], bool)
        held[block.holder, block.held] = True
        _kernels.record(people, block.rows, outcomes, held, self._ever, error, *living, mark, found)
        if self._spread is not None:
            half_width = self._layout.uncertainty.of_log_odds(self._spread, self._ever, *living, held.T)
            found[3:, block.rows[people], mark] = half_width[:, outcomes].take(people, axis=2).swapaxes(1, 2)
        return powers[people]

    def _step(self, number: int) -> _Step:
        layout, block, wiring = self._layout, self._block, self._layout.wiring
        begin, span = block.grid[number], plain(block.grid[number + 1] - block.grid[number])
        modifiers, rise = block.modifiers[number], layout.baseline @ block.rise[number]
        log_rates, log_ratios = layout.baseline @ block.baseline[number], wiring.lasting @ modifiers
        _kernels.add_curvature(rise, log_rates)
        (counts, swings), since = self._full(0, 2, layout.scores.count), block.years_since + begin[block.holder]
        terms = wiring.first, wiring.column, log_ratios, layout.early, layout.scores.weights, layout.bounds
        _kernels.add_held(*terms, block.holder, block.held, since, span, log_rates, counts, swings)
        spent, final_shares = self._full(0, 2, number + 1, len(layout.stages))
        _kernels.time_in_stages(block.grid, number, layout.bounds, spent, final_shares)
        by_stage = spent, spent / spent.sum(axis=1, keepdims=True), final_shares
        return _Step(number, span, begin + span / 2, modifiers, rise, log_ratios, log_rates, counts, swings, *by_stage)

    def _carry(self, rates: np.ndarray, spent: np.ndarray, shares: np.ndarray, span: np.ndarray) -> np.ndarray:
        """Fill the stock and the carried cohorts, and return the chance of being free of each condition."""
        layout, free = self._layout, np.empty_like(self._free)
        deaths = self._spared, self._fatality, layout.fatal_early, self._fatal_lifts, layout.prepaid
        time = spent, shares, span
        _kernels.carry(
            layout.stages, self._cohorts, self._free, rates, *deaths, *time, self._carried, self._stock, free
        )
        return free

    def _weigh_deaths(self, step: _Step, jump: np.ndarray) -> None:
        """What each new condition multiplies the rate of death by, in the long run and in each stage."""
        layout = self._layout
        with_death = np.einsum("abp,b->ap", self._covariance, layout.scores.effects[-1])
        self._fatality = _kernels.exponential(layout.fatality @ np.vstack([step.modifiers, jump, with_death]))
        self._fatality *= self._by_company
        self._fatal_lifts = np.exp(layout.stage_lift[-1] @ jump)

    def _average(self, step: _Step, moments: Moments, alone: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, ...]:
        """Average what the scores and the new parents do to each rate. `alone` has the rates without those parents.

        Returns the variance of each log rate, the size of its corrections for loops, and the new parents' share of it.
        """
        layout, child, stock = self._layout, self._layout.wiring.column, self._stock
        self._covariance, pairs = moments.covariance, moments.covariance[layout.scores.pairs]
        variance = layout.variance @ pairs
        self._by_scores = layout.scores.effects @ moments.centre + variance / 2

        by_stage = layout.stage_lift.reshape(len(alone) * len(layout.stages), layout.scores.count) @ moments.jump
        lifts = _kernels.exponential(by_stage).reshape(len(alone), len(layout.stages), -1)
        ratios = layout.early, step.log_ratios, layout.edge_lift @ np.vstack([moments.jump, pairs]), lifts
        # More of a step's onsets have happened towards its end, hence the sixth.
        lengths = plain(np.diff(np.minimum(layout.bounds[:, None], step.middle + step.span / 6), axis=0))
        gains, factors, by_loops = np.empty_like(step.log_ratios), np.empty_like(alone), np.empty_like(alone)
        _kernels.gains_by_edge(layout.stages, layout.parent, child, *ratios, stock, free, alone, lengths, gains)
        _kernels.multiply_gains(layout.parent, child, layout.opposite, layout.triangles, gains, free, factors, by_loops)
        by_edges, self._by_parents = 1 - 1 / factors, factors * self._block.can_begin

        # Whoever gets one condition has more of the others, and so more of death's lasting parents.
        new = (moments.counts - step.counts) * layout.scores.lasts
        together = np.einsum("ap,abp,bp->p", new, self._clumped + moments.clumping, new) / (
            np.square((new * new).sum(axis=0)) + 1e-9
        )
        fatal = np.maximum(layout.fatal_excess @ (1 - free), 0)
        self._by_company = 1 + np.clip(together, 0, 1) * fatal / factors[-1].clip(1 + fatal)
        self._weigh_deaths(step, moments.jump)
        deaths = self._fatality, layout.fatal_early, self._fatal_lifts
        own_lift = layout.own_lift @ moments.jump + variance
        _kernels.among_the_free(layout.stages, stock, free, *deaths, own_lift, self._spared, self._by_parents)
        return variance, by_loops, by_edges

    def _correct(
        self,
        step: _Step,
        moments: Moments,
        newest: np.ndarray,
        excess: np.ndarray,
        by_edges: np.ndarray,
        free: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Allow for the step's own onsets being more than guessed, by `excess`.

        Returns the change in each log rate, and how much each rises over the step as conditions gather.
        """
        scores, onsets = self._layout.scores, newest.sum(axis=0) + _TINY
        growth = 1 + np.einsum("kp,kp->p", newest, excess) / onsets
        own_share = onsets / np.maximum(len(free) - free.sum(axis=0), onsets)
        self._through_edges = np.einsum("kp,kp->p", newest, by_edges[:-1]) / onsets
        echo = np.minimum(self._through_edges * own_share * growth, 0.5)
        # Onsets that feed on themselves come late in the step, so on average fewer have come than by its middle.
        early = 1 - np.clip(np.einsum("aap,aap->p", moments.feedback, scores.lasting) * growth + echo, -1, 1) / 3
        surprise, growth = newest * (excess * early + (early - 1)), growth * early

        by_window = {window: surprise * step.shares[-1, window] for window in scores.counts.windows}
        counts = moments.counts + settled(scores.counts(surprise, by_window), moments.feedback * growth)
        self._new_counts, self._damped = counts - step.counts, damped(counts)
        shift = scores.effects @ (self._damped - damped(moments.counts))

        growth *= 1 + np.einsum("kp,kp->p", newest, shift[:-1]) / onsets
        more = np.maximum(by_edges * (own_share * (growth - 1) / (1 - echo)), -0.9)
        self._by_parents *= 1 + more

        gained = self._new_counts * scores.lasts / (1 + np.abs(counts))
        gathering = (scores.effects @ gained + by_edges) * (2 * own_share)
        # A rate that rises with age faster than most meets more of those conditions.
        usual_rise = np.einsum("kp,kp->p", newest, step.rise[:-1]) / onsets
        self._by_scores += shift + (step.rise - usual_rise) * gathering / 12
        return shift + more, gathering

    def _runaway(self, moments: Moments, step: _Step, deaths: np.ndarray) -> np.ndarray:
        """The likely share of risk that is missed where a few futures pile up onsets, as two moments cannot show.

        That takes rates that vary much and owe much to new conditions, in people who live to get them.
        """
        scores = self._layout.scores
        effects = scores.effects[:-1].mean(axis=0)
        variance = np.einsum("a,abp,b->p", effects, moments.covariance, effects)
        owed = effects @ ((moments.counts - step.counts) * scores.lasts / (1 + np.abs(moments.counts)))
        return _RUNAWAY * np.square(variance * owed * self._alive * np.exp(-deaths / 2))

    def _standard_errors(self, step: _Step, free: np.ndarray) -> np.ndarray:
        """Of the log rates, at the middle of the step. What each person started with joins the stock."""
        block, stock, free = self._block, self._stock.copy(), free.copy()
        since = np.minimum(block.years_since + block.grid[step.number, block.holder], self._layout.bounds[-2])
        span = step.span[block.holder, None]
        stock[block.held, :, block.holder] = np.diff(np.clip(self._layout.bounds - since[:, None], 0, span)) / span
        free[block.held, block.holder] = 0
        shared = np.vstack([block.baseline[step.number], self._damped])
        return self._layout.uncertainty.of_log_rates(shared, step.modifiers, step.log_ratios, stock, free)

    def _stock_size(self) -> np.ndarray:
        return len(self._free) - self._free.sum(axis=0)

    def _full(self, value: float, *shape: int) -> np.ndarray:
        return np.full((*shape, self._block.grid.shape[1]), value, np.float32)
