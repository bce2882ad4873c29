"""AUC, Brier score, calibration and net benefit under weights.

Each estimate comes with every row's influence on it. Added within people, these give standard errors that allow for
several landmarks a person, and added over conditions or models, those of means and differences.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from multimorbid.compute import kernel
from multimorbid.compute.logistic import fit_logistic
from multimorbid.confidence import t_95

_SMALLEST_RISK = 1e-7
"""The least that single precision can take from 1, so that every log odds is finite."""
_FINE_BINS = 256
"""A slope is first fitted to bins of log odds. One step on the rows themselves then makes it exact to 10⁻⁶."""
_CASES_A_BIN, _MOST_BINS = 30, 10
"""With 30 cases an observed risk has an error of under a fifth. Ten bins are the custom in calibration plots."""


class Sample(NamedTuple):
    """Predictions and outcomes, in order of person. A row of weight 0 takes no part."""

    risk: np.ndarray
    case: np.ndarray
    weight: np.ndarray
    person: np.ndarray
    order: np.ndarray
    """The rows by rising risk."""


class Spread(NamedTuple):
    """For each group: the variance of its estimate, and the people among its controls and among its cases."""

    variance: np.ndarray
    controls: np.ndarray
    cases: np.ndarray

    @property
    def fewer(self) -> np.ndarray:
        return np.minimum(self.cases, self.controls)


def rising(risk: np.ndarray) -> np.ndarray:
    """The order of float32 risks. Their bits sort as they do, and a plain sort is much faster than an indirect one."""
    keys = np.empty((len(risk), 2), "<u4")
    keys[:, 0], keys[:, 1] = np.arange(len(risk), dtype=np.uint32), np.abs(risk).view(np.uint32)
    keys.view("<u8").sort(axis=0)
    return keys[:, 0].copy()


def spread(sample: Sample, influence: np.ndarray, group: np.ndarray, groups: int) -> Spread:
    variance, people = np.zeros(groups), np.zeros((2, groups), np.int64)
    _spread(sample, influence, group, np.full((3, groups), -1), np.zeros(groups), variance, people)
    return Spread(variance, *people)


@kernel()
def _spread(
    sample: Sample,
    influence: np.ndarray,
    group: np.ndarray,
    latest: np.ndarray,
    summed: np.ndarray,
    variance: np.ndarray,
    people: np.ndarray,
) -> None:
    """`latest` is each group's last control, case and person, and `summed` that person's influence so far."""
    _, case, weight, person, _ = sample
    for row in range(len(group)):
        if weight[row] > 0:
            own, outcome = group[row], np.uint8(case[row])
            before = summed[own] * (latest[2, own] == person[row])
            summed[own] = before + influence[row]
            variance[own] += influence[row] * (before + summed[own])
            people[outcome, own] += latest[outcome, own] != person[row]
            latest[outcome, own] = latest[2, own] = person[row]


def auc_by_group(sample: Sample, group: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The AUC (NaN without both cases and controls) and the weight of cases, in each group and last in everybody.

    Also 2 × rows: each one's influence on the AUC of its group, and on everybody's.
    """
    totals, aucs, influence = np.zeros((groups + 1, 2)), np.zeros(groups + 1), np.empty((2, len(group)))
    _auc_by_group(sample, group, totals, aucs, np.zeros((groups + 1, 2, 2)), influence)
    return aucs, totals[:, 1], influence


@kernel()
def _auc_by_group(
    sample: Sample, group: np.ndarray, totals: np.ndarray, aucs: np.ndarray, lines: np.ndarray, below: np.ndarray
) -> None:
    """`below` first holds the other outcome's weight at lower risks, with ties counted half."""
    risk, case, weight, _, order = sample
    everybody, first = np.uint64(len(aucs) - 1), np.uint64(0)
    for last in range(np.uint64(1), np.uint64(len(order) + 1)):
        row = order[first]
        if last < len(order) and risk[order[last]] == risk[row]:
            continue
        if last - first == 1:
            own, outcome, other = group[row], np.uint8(case[row]), np.uint8(not case[row])
            below[0, row], below[1, row] = totals[own, other], totals[everybody, other]
            totals[own, outcome] += weight[row]
            totals[everybody, outcome] += weight[row]
        else:
            for half in range(2):
                for row in order[first:last]:
                    totals[group[row], np.uint8(case[row])] += weight[row] / 2
                    totals[everybody, np.uint8(case[row])] += weight[row] / 2
                for row in order[first : first if half else last]:
                    other = np.uint8(not case[row])
                    below[0, row], below[1, row] = totals[group[row], other], totals[everybody, other]
        first = np.uint64(last)
    for row in range(len(group)):
        if case[row]:
            aucs[group[row]] += weight[row] * below[0, row]
            aucs[everybody] += weight[row] * below[1, row]
    for own in range(len(aucs)):
        controls, cases = totals[own, 0], totals[own, 1]
        aucs[own] /= cases * controls
        if cases * controls > 0:
            lines[own, 0, 0], lines[own, 0, 1] = (1 - aucs[own]) / controls, -1 / (cases * controls)
            lines[own, 1, 0], lines[own, 1, 1] = -aucs[own] / cases, 1 / (cases * controls)
    for row in range(len(group)):
        own, outcome = group[row], np.uint8(case[row])
        below[0, row] = weight[row] * (lines[own, outcome, 0] + lines[own, outcome, 1] * below[0, row])
        below[1, row] = weight[row] * (lines[everybody, outcome, 0] + lines[everybody, outcome, 1] * below[1, row])


class Totals(NamedTuple):
    """Sums under the weights, and counts of people."""

    weight: float
    expected: float
    expected_of_cases: float
    controls: int
    cases: int
    brier: float
    brier_influence: np.ndarray
    """By person."""


def totals_of(sample: Sample) -> Totals:
    weights, losses = by_person = np.zeros((2, sample.person[-1] + 1))
    expected, of_cases, controls, cases = _totals_of(sample, by_person)
    weight = weights.sum()
    score = losses.sum() / (weight or np.nan)
    return Totals(weight, expected, of_cases, controls, cases, score, (losses - score * weights) / (weight or np.nan))


@kernel()
def _totals_of(sample: Sample, by_person: np.ndarray) -> tuple[float, float, int, int]:
    risk, case, weight, person, _ = sample
    expected, of_cases, controls, cases, last_control, last_case = 0.0, 0.0, 0, 0, -1, -1
    for row in range(len(risk)):
        if weight[row] > 0:
            own = np.uint64(person[row])
            by_person[0, own] += weight[row]
            by_person[1, own] += weight[row] * (np.float64(risk[row]) - case[row]) ** 2
            expected += weight[row] * risk[row]
            if case[row]:
                of_cases += weight[row] * risk[row]
                cases, last_case = cases + (last_case != person[row]), person[row]
            else:
                controls, last_control = controls + (last_control != person[row]), person[row]
    return expected, of_cases, controls, cases


def summed_by_person(sample: Sample, influence: np.ndarray) -> np.ndarray:
    summed = np.zeros(sample.person[-1] + 1)
    _add_by_person(sample.person, influence, summed)
    return summed


@kernel()
def _add_by_person(person: np.ndarray, values: np.ndarray, summed: np.ndarray) -> None:
    """Three times as fast as `np.bincount`, which also holds the GIL."""
    for row in range(len(person)):
        summed[np.uint64(person[row])] += values[row]


def calibration_slope(sample: Sample) -> tuple[float, np.ndarray, float]:
    """The slope of the outcome's log odds on the predicted, the rows' influence, and the information on it.

    The slope is NaN where predictions do not vary or separate the outcomes.
    """
    risk, counted = np.clip(sample.risk, _SMALLEST_RISK, 1 - _SMALLEST_RISK), sample.weight > 0
    odds = np.log(risk / (1 - risk))
    centre = odds[sample.case & counted].mean()
    odds -= centre
    odds *= counted
    no_slope = np.nan, np.zeros(len(odds)), 0.0
    lowest, highest = float(odds.min()), float(odds.max())
    if highest - lowest < 1e-5:  # No more than the rounding of single precision.
        return no_slope
    trials, cases, total = sums = np.zeros((3, _FINE_BINS + 1))
    _sum_in_bins(sample, odds, lowest, _FINE_BINS / (highest - lowest), sums)
    held = np.flatnonzero(trials)
    with_cases, with_controls = held[cases[held] > 0], held[cases[held] < trials[held]]
    if with_cases.min() >= with_controls.max() or with_cases.max() <= with_controls.min():
        return no_slope
    terms, start = np.array([np.ones(len(held)), total[held] / trials[held]]), np.array([centre, 1.0])
    (level, slope), converged = fit_logistic(terms, cases[held], trials[held], start, tolerance=1e-4)
    chance = expit(level + slope * terms[1])
    variance = trials[held] * chance * (1 - chance)
    middle = float(variance @ terms[1] / variance.sum()) if converged else 0.0
    information = float(variance @ np.square(terms[1] - middle))
    if not converged or information <= 1e-12 * variance.sum():
        return no_slope
    fitted = 1 / (1 + np.exp(np.minimum(-float(level) - float(slope) * odds, 80)))
    influence = sample.weight * ((sample.case - fitted) * (odds - middle))
    influence /= information
    # The influences add up to one more Newton step on the rows themselves, which undoes the binning.
    return float(slope + influence.sum()), influence, information


@kernel()
def _sum_in_bins(sample: Sample, odds: np.ndarray, lowest: float, scale: float, sums: np.ndarray) -> None:
    """For each narrow bin of log odds: its weight, that of its cases, and its weighted sum of log odds."""
    _, case, weight, _, _ = sample
    for row in range(len(odds)):
        own = np.uint32((odds[row] - lowest) * scale)
        sums[0, own] += weight[row]
        sums[1, own] += weight[row] * case[row]
        sums[2, own] += weight[row] * odds[row]


def flagged(sample: Sample, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight, and the people, with a risk of at least 0 and each of the rising `thresholds`: controls, cases."""
    weights, people = np.zeros((2, len(thresholds) + 1)), np.zeros((2, len(thresholds) + 1), np.int64)
    _flagged(sample, thresholds, np.full((2, 2), -1), weights, people)
    return weights[:, ::-1].cumsum(axis=1)[:, ::-1], people[:, ::-1].cumsum(axis=1)[:, ::-1]


@kernel()
def _flagged(
    sample: Sample, thresholds: np.ndarray, latest: np.ndarray, weights: np.ndarray, people: np.ndarray
) -> None:
    """A person counts at their highest risk. `latest` holds the last control and case, and where each was counted."""
    risk, case, weight, person, _ = sample
    for row in range(len(risk)):
        if weight[row] > 0:
            outcome, passed = np.uint8(case[row]), 0
            for threshold in thresholds:
                passed += risk[row] >= threshold
            weights[outcome, passed] += weight[row]
            if latest[outcome, 0] == person[row]:
                people[outcome, latest[outcome, 1]] -= 1
                passed = max(passed, latest[outcome, 1])
            people[outcome, passed] += 1
            latest[outcome, 0], latest[outcome, 1] = person[row], passed


def net_benefit(true_positives: Any, false_positives: Any, everyone: Any, threshold: Any) -> Any:
    """Cases found a person, less false alarms at the odds that the threshold implies (Vickers and Elkin 2006)."""
    return (true_positives - false_positives * threshold / (1 - threshold)) / everyone


def calibration_bins(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bin; and by bin, the weight, the cases expected and observed under it, and the rows that count.

    Bins expect equal numbers of cases, which suits rare outcomes, and never part tied risks.
    """
    counted = sample.weight > 0
    cases = np.count_nonzero(sample.case & counted)
    most = int(np.clip(min(cases, np.count_nonzero(counted) - cases) // _CASES_A_BIN, 1, _MOST_BINS))
    bins, sums = np.empty(len(counted), np.uint16), np.zeros((4, most))
    count = _fill_bins(sample, sample.weight @ sample.risk / most, bins, sums)
    return bins, sums[:, :count]


@kernel()
def _fill_bins(sample: Sample, expected_a_bin: float, bins: np.ndarray, sums: np.ndarray) -> int:
    """A bin opens at the first new risk that counts, once the bins before it expect their share."""
    risk, case, weight, _, order = sample
    own, shares, so_far, previous = 0, 1, 0.0, np.inf
    for row in order:
        if weight[row] > 0:
            if risk[row] > previous and so_far >= shares * expected_a_bin and shares < sums.shape[1]:
                own, shares = own + 1, max(shares, int(so_far / expected_a_bin)) + 1
            so_far, previous = so_far + weight[row] * risk[row], risk[row]
            sums[0, own] += weight[row]
            sums[1, own] += weight[row] * risk[row]
            sums[2, own] += weight[row] * case[row]
            sums[3, own] += 1
        bins[row] = own
    return own + 1


def margin(variance: np.ndarray | float, people: np.ndarray | int) -> np.ndarray:
    """Half the width of a 95% interval, where the rarer outcome has `people`."""
    spare = np.maximum(people, 2) - 1
    return t_95(spare) * np.sqrt(variance * (spare + 1) / spare)


def share_interval(share: np.ndarray | float, half_width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An interval made on the scale of log odds, so that it stays between 0 and 1."""
    inside = np.clip(share, 1e-12, 1 - 1e-12)
    reach = half_width / (inside * (1 - inside))
    return np.minimum(expit(logit(inside) - reach), share), np.maximum(expit(logit(inside) + reach), share)
