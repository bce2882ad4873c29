"""How many events, people and years each transition and each edge rests on."""

from typing import NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.network import Transitions
from multimorbid.network.windows import ABSENT, FIRST_WINDOW, LONG_STANDING
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact._rows import Columns
from multimorbid.progression.likelihood.exact.histories import NO_NODE, Histories, Steps, stages_of_move
from multimorbid.progression.likelihood.exact.situations import Points, Situations, events_of, situations_at

EARLY, RECENT, LASTING = range(3)
"""The phases of a parent that screening tells apart: the windows that stand apart, the later ones, and the rest."""


class CohortCounts(NamedTuple):
    events: np.ndarray
    people: np.ndarray
    """With `events`, for each transition."""
    baseline_sums: np.ndarray
    """Transitions × baseline columns, summed over the events."""
    pair_events: np.ndarray
    """Transitions × parents × phases. A tie is half an event, where ties count."""
    years_in: np.ndarray
    """Nodes × stages: the time at risk spent in each, but for absence."""
    arrivals: np.ndarray
    """Nodes × stages: how often each is entered from absence."""
    years: float
    followed: int
    """The people with any time at risk."""
    squares: np.ndarray
    """Of each fixed part of the design, summed over people."""
    steps: int

    def prevalence(self) -> np.ndarray:
        return (self.years_in.sum(axis=1) / self.years).clip(1e-6, 1 - 1e-6)

    def crude_rates(self) -> np.ndarray:
        years_with = self.years_in.sum(axis=1)
        years = Transitions(len(years_with)).joined(self.years - years_with, years_with, self.years)
        return (self.events + 0.5) / np.maximum(years, 1e-3)


class EdgeCounts(NamedTuple):
    """Each has a row for each edge of a structure."""

    modifier_sums: np.ndarray
    """× the parent's stages and last `tied` × the modifier columns, summed over the events."""
    people: np.ndarray
    """× those stages: the people who have those events."""
    people_after: np.ndarray
    """Those who have the change after the parent, in any stage."""
    total_age: np.ndarray
    """Summed over all the events."""

    def of(self, edges: np.ndarray) -> "EdgeCounts":
        return EdgeCounts(*(values[edges] for values in self))

    @property
    def events(self) -> np.ndarray:
        """By stage."""
        return self.modifier_sums[..., 0].astype(np.int64)

    @property
    def events_after(self) -> np.ndarray:
        return self.events[:, :-1].sum(axis=1)


def cohort_counts(histories: Histories, frame: Frame, edgeless: Structure) -> CohortCounts:
    timing, count = edgeless.timing, len(frame.transitions)
    events = events_of(histories, frame.nodes)
    situations = situations_at(events, histories, frame, edgeless, timing.ties)
    phase, share = np.full(timing.stages + 1, RECENT), np.ones(timing.stages + 1, np.float32)
    phase[[timing.tied, *range(FIRST_WINDOW, FIRST_WINDOW + timing.apart)]] = EARLY
    phase[LONG_STANDING], share[timing.tied] = LASTING, 0.5
    people, pair_events = np.zeros(count, np.int64), np.zeros((count, frame.nodes, 3), np.float32)
    sums = np.zeros((count, edgeless.baseline))
    _count_pairs(events, situations, phase, share, np.full(count, -1), people, sums, pair_events)
    years_in, arrivals = np.zeros((2, frame.nodes + 1, timing.stages))
    years, followed = _count_years(histories.steps, years_in, arrivals)
    years_in[:, ABSENT] = arrivals[:, ABSENT] = 0
    squares = histories.updates.largest_squares(histories.fixed)
    sizes = years, followed, squares.sum(axis=0), len(histories.steps.cell)
    by_transition = np.bincount(events.transition, minlength=count), people, sums, pair_events
    return CohortCounts(*by_transition, years_in[:-1], arrivals[:-1], *sizes)


def edge_counts(histories: Histories, frame: Frame, structure: Structure, columns: Columns) -> EdgeCounts:
    events = events_of(histories, frame.nodes)
    situations = situations_at(events, histories, frame, structure, structure.timing.ties)
    ages = frame.grid.middles()["age"].to_numpy()[histories.steps.cell[events.step]]
    edges, stages = structure.edges, structure.timing.stages + 1
    people = np.zeros((edges, stages), np.int32), np.zeros(edges, np.int32)
    found = EdgeCounts(np.zeros((edges, stages, structure.modifiers)), *people, np.zeros(edges))
    _count_edges(
        events, situations, ages, columns, structure.edge_starts, np.full((edges, stages + 1), -1, np.int32), found
    )
    return found


@kernel()
def _count_pairs(
    events: Points,
    situations: Situations,
    phase: np.ndarray,
    share: np.ndarray,
    last_person: np.ndarray,
    people: np.ndarray,
    sums: np.ndarray,
    pair_events: np.ndarray,
) -> None:
    for event, situation in enumerate(situations.of_point):
        transition, person = events.transition[event], events.person[event]
        people[transition] += last_person[transition] != person
        last_person[transition] = person
        for column in range(sums.shape[1]):
            sums[transition, column] += situations.columns[situation, column]
        for entry in range(situations.offsets[situation], situations.offsets[situation + 1]):
            stage = situations.stage[entry]
            pair_events[transition, situations.node[entry], phase[stage]] += share[stage]


@kernel()
def _count_years(steps: Steps, years_in: np.ndarray, arrivals: np.ndarray) -> tuple[float, int]:
    years, followed = 0.0, 0
    for person in range(len(steps.offsets) - 1):
        to_come = 0.0
        for step in range(steps.offsets[person + 1] - 1, steps.offsets[person] - 1, -1):
            node = steps.node[step]
            if node != NO_NODE:
                before, after = stages_of_move(steps.move[step])
                years_in[node, after] += to_come
                years_in[node, before] -= to_come
                arrivals[node, after] += before == ABSENT
            to_come += steps.years[step]
        years, followed = years + to_come, followed + (to_come > 0)
    return years, followed


@kernel()
def _count_edges(
    events: Points,
    situations: Situations,
    ages: np.ndarray,
    columns: Columns,
    edge_starts: np.ndarray,
    last_person: np.ndarray,
    found: EdgeCounts,
) -> None:
    tied = found.people.shape[1] - 1
    for event, situation in enumerate(situations.of_point):
        owner, person = columns.owner[events.transition[event]], events.person[event]
        for entry in range(situations.offsets[situation], situations.offsets[situation + (owner >= 0)]):
            rank = columns.rank[owner, situations.node[entry]]
            if rank >= 0:
                edge, stage = edge_starts[owner] + rank, situations.stage[entry]
                for column in range(found.modifier_sums.shape[2]):
                    found.modifier_sums[edge, stage, column] += situations.columns[situation, columns.free + column]
                found.total_age[edge] += ages[event]
                found.people[edge, stage] += last_person[edge, stage] != person
                last_person[edge, stage] = person
                if stage != tied:
                    found.people_after[edge] += last_person[edge, -1] != person
                    last_person[edge, -1] = person
