"""Changes and years at risk in each state of a transition's parents: counted, or expected by EM."""

import numpy as np

from multimorbid.cohort import owners
from multimorbid.cohort.sex import can_have
from multimorbid.compute import kernel, sum_over_shards
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact.histories import Histories
from multimorbid.progression.likelihood.exact.situations import Points, Situations, events_of, situations_at
from multimorbid.progression.likelihood.panel._expectations import expectations
from multimorbid.progression.likelihood.panel.chains import Panel, batches
from multimorbid.progression.likelihood.panel.joint import (
    UNMODELLED_RATE,
    JointPanel,
    open_to,
    states_of,
    within_bounds,
)
from multimorbid.progression.problem import Problem

_MOST_EM_STEPS = 500
_EM_GAIN = 1e-5
_LEGS_AT_ONCE = 4096


def counted(problem: Problem, structure: Structure, states: int) -> np.ndarray:
    """Changes, years, and people who change: each is transitions × states, with a parent's rank as its bit."""
    return sum_over_shards(_counted, problem.exact.parts, problem.frame, structure, states)


def _counted(histories: Histories, frame: Frame, structure: Structure, states: int) -> np.ndarray:
    numbering, steps, count = structure.numbering, histories.steps, len(structure.transitions)
    bits = np.zeros((len(numbering), frame.nodes), np.int64)
    bits[structure.edge_transition, structure.edge_parent] = 1 << structure.ranks(structure.edge_parent)

    events = events_of(histories, frame.nodes)
    situations, state = situations_at(events, histories, frame, structure), np.zeros(len(events.step), np.int64)
    _states_at(situations, events.transition, bits, state)
    cell = events.transition.astype(np.int64) * states + state
    first_of_person = np.unique(events.person * np.int64(len(numbering) * states) + cell, return_index=True)[1]
    changes, people = (np.bincount(each, minlength=len(numbering) * states) for each in (cell, cell[first_of_person]))

    spent = np.flatnonzero(steps.years > 0).astype(np.int32)
    spells = Points(owners(steps.offsets)[spent], spent, np.zeros(len(spent), np.int16), steps.years[spent])
    years, transitions = np.zeros((count, states)), structure.transitions
    children = np.array([numbering.node, numbering.is_remission, numbering.spread(frame.limited_to, 0)])[:, transitions]
    by_parent = np.ascontiguousarray(bits[transitions].T)
    situations, scratch = situations_at(spells, histories, frame, structure), np.zeros((2, count), np.int64)
    _add_years(situations, spells.weight, histories.sex[spells.person], children, by_parent, scratch, years)
    return np.array([changes.reshape(-1, states)[transitions], years, people.reshape(-1, states)[transitions]])


@kernel()
def _states_at(situations: Situations, transitions: np.ndarray, bits: np.ndarray, states: np.ndarray) -> None:
    for event, situation in enumerate(situations.of_point):
        for entry in range(situations.offsets[situation], situations.offsets[situation + 1]):
            states[event] += bits[transitions[event], situations.node[entry]]


@kernel()
def _add_years(
    situations: Situations,
    spent: np.ndarray,
    sexes: np.ndarray,
    children: np.ndarray,
    bits: np.ndarray,
    scratch: np.ndarray,
    years: np.ndarray,
) -> None:
    """`children` has each transition's node, whether it is a remission, and the sex that it is limited to."""
    state, has_child = scratch[0], scratch[1]
    for situation in range(len(spent)):
        scratch[:] = 0
        for node in situations.node[situations.offsets[situation] : situations.offsets[situation + 1]]:
            for owner in range(len(years)):
                state[owner] += bits[node, owner]
                has_child[owner] += children[0, owner] == node
        for owner in range(len(years)):
            if has_child[owner] == children[1, owner] and can_have(sexes[situation], children[2, owner]):
                years[owner, state[owner]] += spent[situation]


def by_em(panel: JointPanel, structure: Structure, rates: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The expected changes and years once EM has settled. It starts from `rates`, and moves those marked `own`."""
    nodes, rates = panel.frame.nodes, rates.copy()
    states = states_of(nodes)
    cell = np.full((nodes + 1, len(states)), rates.size)  # Of each changing node and joint state, among the rates.
    for owner, (transition, parents) in enumerate(zip(structure.transitions, structure.parents, strict=True)):
        at_risk = structure.numbering.at_risk(states)[:, transition]
        parent_state = states[at_risk][:, parents] @ (1 << np.arange(len(parents)))
        cell[structure.numbering.node[transition], at_risk] = owner * rates.shape[1] + parent_state
    previous = -np.inf
    for _ in range(_MOST_EM_STEPS):
        joint = np.append(rates, UNMODELLED_RATE)[cell]
        fit, *expected = sum_over_shards(_expect, panel.parts, joint, panel.prior, panel.frame)
        changes, years = (
            np.bincount(cell.ravel(), each.ravel(), rates.size + 1)[:-1].reshape(rates.shape) for each in expected
        )
        rates[own] = changes[own] / years[own]
        if fit - previous < _EM_GAIN:
            break
        previous = fit
    return changes, years


def _expect(panel: Panel, rates: np.ndarray, prior: np.ndarray, frame: Frame) -> tuple[float, np.ndarray, np.ndarray]:
    log_likelihood, all_changes, all_years = 0.0, np.zeros(rates.shape), np.zeros(rates.shape)
    for chains, profiles, _ in batches(panel.chains, _LEGS_AT_ONCE, separately=False):
        allowed = open_to(panel.sex[profiles], frame)
        fit, changes, years = expectations(chains, within_bounds(rates, allowed, chains), prior, len(profiles), False)
        log_likelihood += fit
        all_changes += changes.sum(axis=0)
        all_years += (years[:, None] * allowed).sum(axis=0)
    return log_likelihood, all_changes, all_years
