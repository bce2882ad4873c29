"""Each person's time at risk as a run of steps. This is all that the exact-time likelihood reads."""

from typing import Any, NamedTuple

import numpy as np

from multimorbid.cohort import Shard
from multimorbid.compute import kernel
from multimorbid.progression.design.frame import Frame

HAS, ACTS = 1, 2
"""What a step may switch: whether the person has the condition, and whether it acts as a parent."""


class Steps(NamedTuple):
    """A step spends `exposure` years in a cell, then counts `changes` of `target`, then makes its switches."""

    offsets: np.ndarray  # int32, for each person
    exposure: np.ndarray  # float32
    changes: np.ndarray  # float32
    cell: np.ndarray  # int32
    target: np.ndarray  # int16: a node, the number of nodes for death, or -1
    switches: np.ndarray  # int8
    level: np.ndarray  # int16: the number of conditions acting, or the days with a record in the year before


class Histories(NamedTuple):
    steps: Steps
    fixed: np.ndarray
    sex: np.ndarray
    draws: np.ndarray
    """2 × people in [0, 1): for folds, and for sampling."""


def empty_steps(people: int, steps: int) -> Steps:
    kinds = (np.float32, np.float32, np.int32, np.int16, np.int8, np.int16)
    blank = Steps(np.zeros(people + 1, np.int32), *(np.zeros(steps, kind) for kind in kinds))
    blank.target[:] = -1
    return blank


def histories_of(shard: Shard, frame: Frame, lag: float, contacts: bool, seed: int) -> Histories:
    """With `contacts`, a step's level is the person's use of care, and otherwise their number of conditions."""
    periods, episodes, grid = shard.periods, shard.episodes, frame.grid
    age_step = min(grid.age_step, 1.0) if contacts else grid.age_step
    by_year = grid.years > 1
    cuts = (periods.end - periods.start).sum() * (1 / age_step + by_year) + 4 * len(periods.start)
    steps = empty_steps(len(shard), int(cuts) + 4 * len(episodes.onset) + len(shard))
    room = 4 * np.diff(episodes.offsets).max(initial=0) + 2
    node = frame.node_of[episodes.condition]
    _lay_out(
        (periods.offsets.copy(), periods.start.copy(), periods.end.copy()),
        (episodes.offsets.copy(), node, episodes.onset.copy(), episodes.end.copy(), episodes.prevalent.copy()),
        (shard.contacts.offsets.copy(), shard.contacts.age.copy(), shard.contacts.days.copy()),
        np.array([np.nan_to_num(shard.entry, nan=-np.inf), shard.death, np.nan_to_num(shard.birth)]),
        (grid.age_start, grid.age_step, grid.ages, grid.year_start, grid.years),
        (float(age_step), float(lag), contacts, frame.nodes),
        (np.empty(room), np.empty(room, np.int64)),
        steps,
    )
    steps = Steps(steps.offsets, *(values[: steps.offsets[-1]].copy() for values in steps[1:]))
    draws = np.array([shard.uniform(seed, "progression folds"), shard.uniform(seed, "progression sample")])
    return Histories(steps, frame.fixed(shard), frame.sexes(shard), draws)


@kernel(inline=True)
def toggle(members: np.ndarray, size: int, member: Any) -> int:
    """Add `member` to the first `size` of `members`, or take it out if it is there. Return the new size."""
    place = 0
    while place < size and members[place] != member:
        place += 1
    members[place] = member if place == size else members[size - 1]
    return size + 1 if place == size else size - 1


@kernel()
def _insert(times: np.ndarray, codes: np.ndarray, size: int, time: float, code: Any) -> int:
    """Keep the changes in order of time. At one time, all that a person has changes before anything acts."""
    place = size
    while place and (times[place - 1] > time or (times[place - 1] == time and codes[place - 1] & 3 > code & 3)):
        times[place], codes[place] = times[place - 1], codes[place - 1]
        place -= 1
    times[place], codes[place] = time, code
    return size + 1


@kernel()
def _lay_out(
    periods: tuple,
    episodes: tuple,
    contacts: tuple,
    people: np.ndarray,
    grid: tuple,
    rules: tuple,
    changes: tuple,
    steps: Steps,
) -> None:
    """A change is coded as 16 × node + 8 × (it is prevalent) + 4 × (it begins) + its switch."""
    age_start, cell_width, ages, year_start, years = grid
    age_step, lag, by_contacts, nodes = rules
    times, codes = changes
    offsets, exposure, count, cells, targets, switches, levels = steps
    made = 0
    for person in range(people.shape[1]):
        entry, death, birth = people[0, person], people[1, person], people[2, person]
        size: Any = np.int64(0)  # Not a literal, which would compile `_insert` twice.
        for episode in range(episodes[0][person], episodes[0][person + 1]):
            node, onset, end = np.int64(episodes[1][episode]), episodes[2][episode], episodes[3][episode]
            if node >= 0:
                size = _insert(times, codes, size, onset, 16 * node + 8 * episodes[4][episode] + 4 + HAS)
                size = _insert(times, codes, size, end, 16 * node + HAS) if end < np.inf else size
                if end > onset + lag:
                    size = _insert(times, codes, size, onset + lag, 16 * node + 4 + ACTS)
                    size = _insert(times, codes, size, end, 16 * node + ACTS) if end < np.inf else size
        size = _insert(times, codes, size, death, 16 * nodes + HAS)
        times[size] = np.inf

        change, acting, contact = 0, 0, np.int64(contacts[0][person])
        for period in range(periods[0][person], periods[0][person + 1]):
            now, end = max(periods[1][period], entry), periods[2][period]
            at_risk, cell, level = False, 0, 0
            while now < end or at_risk:
                opened = made
                while times[change] <= now:
                    node, switch = codes[change] >> 4, codes[change] & 3
                    last = made - 1
                    joins = last >= offsets[person] and targets[last] == node and switches[last] + 1 == switch == ACTS
                    if not joins and not (at_risk and made == opened and targets[last] < 0):
                        cells[made], levels[made], last = cell, level, made
                        made += 1
                    targets[last] = node
                    switches[last] |= switch if node < nodes else 0
                    count[last] += at_risk and switch == HAS and not codes[change] & 8
                    acting += (switch == ACTS) * (1 if codes[change] & 4 else -1)
                    change += 1
                at_risk = now < end
                if at_risk:
                    until = min(min(end, times[change]), (np.floor(now / age_step + 1e-12) + 1) * age_step)
                    if years > 1:
                        until = min(until, np.floor(birth + now + 1e-9) + 1 - birth)
                    middle = (now + until) / 2
                    cell = min(max(int((middle - age_start) / cell_width), 0), ages - 1) * years
                    cell += min(max(int(birth + middle - year_start), 0), years - 1)
                    level = acting
                    if by_contacts:
                        last_year, stop = int(np.floor(middle)) - 1, contacts[0][person + 1]
                        while contact < stop and contacts[1][contact] < last_year:
                            contact += 1
                        level = contacts[2][contact] if contact < stop and contacts[1][contact] == last_year else 0
                    exposure[made], cells[made], levels[made] = until - now, cell, level
                    made += 1
                    now = until
        offsets[person + 1] = made
