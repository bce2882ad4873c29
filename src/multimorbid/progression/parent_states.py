"""Changes and years at risk in each state of a transition's parents: counted, or expected by EM."""

import numpy as np

from multimorbid.compute import kernel, sum_over_shards
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact.histories import ACTS, HAS, Histories, Steps
from multimorbid.progression.likelihood.panel._expectations import MOST_JUMPS, expectations
from multimorbid.progression.likelihood.panel.chains import Panel, batches
from multimorbid.progression.likelihood.panel.joint import UNMODELLED_RATE, JointPanel, states_of
from multimorbid.progression.problem import Problem

_MOST_EM_STEPS = 500
_EM_GAIN = 1e-5
_LEGS_AT_ONCE = 4096


def counted(problem: Problem, structure: Structure, states: int) -> np.ndarray:
    """Changes, years, and people who change: each is transitions × states, with a parent's place as its bit."""
    nodes = problem.frame.nodes
    bits = np.zeros((len(structure.transitions), nodes + 1), np.int64)
    bits[structure.edge_owner, structure.edge_parent] = 1 << structure.ranks(structure.edge_parent)
    only = np.append(problem.frame.only, np.int8(0))
    return sum_over_shards(_counted, problem.exact.parts, structure.transitions, bits, only, states)


def _counted(
    histories: Histories, transitions: np.ndarray, bits: np.ndarray, only: np.ndarray, states: int
) -> np.ndarray:
    totals = np.zeros((3, len(transitions), states))
    _count(histories.steps, histories.sex, transitions, bits, only, totals)
    return totals


@kernel()
def _count(
    steps: Steps, sex: np.ndarray, transitions: np.ndarray, bits: np.ndarray, only: np.ndarray, totals: np.ndarray
) -> None:
    offsets, exposure, count, _, targets, switches, _ = steps
    nodes = len(only) - 1
    for lane, transition in enumerate(transitions):
        child = transition if transition < nodes else transition - nodes
        for person in range(len(sex)):
            at_risk, state, changed_in = not nodes <= transition < 2 * nodes, 0, 0
            for step in range(offsets[person], offsets[person + 1] if only[child] + sex[person] != 3 else 0):
                if at_risk:
                    totals[1, lane, state] += exposure[step]
                    if targets[step] == child and count[step]:
                        totals[0, lane, state] += 1
                        totals[2, lane, state] += 1 - (changed_in >> state & 1)
                        changed_in |= 1 << state
                at_risk ^= targets[step] == child and switches[step] & HAS > 0
                state ^= bits[lane, targets[step]] if switches[step] & ACTS else 0


def by_em(panel: JointPanel, structure: Structure, rates: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The expected changes and years once EM has settled. It starts from `rates`, and moves those marked `own`."""
    nodes, rates = panel.frame.nodes, rates.copy()
    states = states_of(nodes)
    cell = np.full((nodes + 1, len(states)), rates.size)  # Of each changing node and joint state, among the rates.
    for lane, (transition, parents) in enumerate(zip(structure.transitions, structure.parents, strict=True)):
        at_risk = np.vstack([states.T == 0, states.T == 1, np.ones(len(states), bool)])[transition]
        parent_state = states[at_risk][:, parents] @ (1 << np.arange(len(parents)))
        cell[transition if transition < nodes else transition - nodes, at_risk] = lane * rates.shape[1] + parent_state
    previous = -np.inf
    for _ in range(_MOST_EM_STEPS):
        joint = np.append(rates, UNMODELLED_RATE)[cell]
        fit, *expected = sum_over_shards(_expect, panel.parts, joint, panel.prior, np.append(panel.frame.only, 0))
        changes, years = (
            np.bincount(cell.ravel(), each.ravel(), rates.size + 1)[:-1].reshape(rates.shape) for each in expected
        )
        rates[own] = changes[own] / years[own]
        if fit - previous < _EM_GAIN:
            break
        previous = fit
    return changes, years


def _expect(
    panel: Panel, rates: np.ndarray, prior: np.ndarray, only: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    log_likelihood, all_changes, all_years = 0.0, np.zeros(rates.shape), np.zeros(rates.shape)
    for chains, profiles, _ in batches(panel.chains, _LEGS_AT_ONCE, separately=False):
        allowed = (np.add.outer(panel.sex[profiles], only) != 3)[:, :, None]
        capped = np.minimum(rates, MOST_JUMPS / len(rates) / max(chains.years.max(), 1e-3))
        fit, changes, years = expectations(
            chains, np.where(allowed, capped, UNMODELLED_RATE), prior, len(profiles), False
        )
        log_likelihood += fit
        all_changes += changes.sum(axis=0)
        all_years += (years[:, None] * allowed).sum(axis=0)
    return log_likelihood, all_changes, all_years
