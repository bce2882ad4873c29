"""How many changes each transition and each possible edge rests on."""

from typing import NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.likelihood.exact.histories import ACTS, HAS, Histories, Steps, toggle


class Tally(NamedTuple):
    """The first three are transitions × parents, with a last column for everybody."""

    events: np.ndarray
    people: np.ndarray
    total_age: np.ndarray
    """Summed over the events."""
    years_with: np.ndarray
    """For each node, the time at risk spent with it, and last all the time at risk."""
    holders: np.ndarray
    """For each node, the people in whom it ever acts, and last everybody."""
    squares: np.ndarray
    """Of each fixed part of the design, summed over people."""
    steps: int

    def prevalence(self) -> np.ndarray:
        return (self.years_with[:-1] / self.years_with[-1]).clip(1e-6, 1 - 1e-6)

    def crude_rates(self) -> np.ndarray:
        years, everybody = self.years_with[:-1], self.years_with[-1:]
        return (self.events[:, -1] + 0.5) / np.maximum(np.concatenate([everybody - years, years, everybody]), 1e-3)


def tally(histories: Histories, frame: Frame) -> Tally:
    nodes = frame.nodes
    shape = 2 * nodes + 1, nodes + 1
    counts = np.zeros(shape, np.int32), np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    sizes = np.square(histories.fixed).sum(axis=0), len(histories.steps.cell)
    found = Tally(*counts, np.zeros(nodes + 1), np.zeros(nodes + 1, np.int64), *sizes)
    ages = frame.grid.middles()["age"].to_numpy(copy=True)
    scratch = np.full(shape, -1, np.int32), np.full((3, nodes + 1), -1, np.int64)
    _tally(histories.steps, histories.sex, np.append(frame.only, np.int8(0)), ages, scratch, found)
    return found


@kernel()
def _tally(steps: Steps, sex: np.ndarray, only: np.ndarray, ages: np.ndarray, scratch: tuple, found: Tally) -> None:
    offsets, exposure, count, cells, targets, switches, _ = steps
    events, people, total_age, years_with, holders, _, _ = found
    counted, marks = scratch
    has, held, acting = marks[0], marks[1], marks[2]
    nodes = len(only) - 1
    for person in range(len(sex)):
        acting[0], size = nodes, 1
        to_come = 0.0
        for step in range(offsets[person], offsets[person + 1]):
            to_come += exposure[step]
        years_with[nodes] += to_come
        holders[nodes] += to_come > 0
        for step in range(offsets[person], offsets[person + 1]):
            to_come -= exposure[step]
            node = targets[step]
            if count[step] and only[node] + sex[person] != 3:
                transition = 2 * nodes if node == nodes else node + nodes * (has[node] == person)
                for place in range(size):
                    parent = acting[place]
                    events[transition, parent] += 1
                    total_age[transition, parent] += ages[cells[step]]
                    people[transition, parent] += counted[transition, parent] != person
                    counted[transition, parent] = person
            if switches[step] & HAS:
                years_with[node] += -to_come if has[node] == person else to_come
                has[node] = -1 if has[node] == person else person
            if switches[step] & ACTS:
                holders[node] += held[node] != person
                held[node] = person
                size = toggle(acting, size, node)
