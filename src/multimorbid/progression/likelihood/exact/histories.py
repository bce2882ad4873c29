"""Each person's time at risk as a run of steps. This is all that the exact-time likelihood reads."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from multimorbid import limits
from multimorbid.cohort import Shard
from multimorbid.cohort.sex import can_have
from multimorbid.compute import kernel
from multimorbid.network.windows import ABSENT, FIRST_WINDOW, LONG_STANDING
from multimorbid.progression.design.changing import Changes, changes_of
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.likelihood.exact.updates import NEVER, Updates

NO_NODE = -1
EVENT = 128
"""Added to a move that is an onset, remission or death during time at risk."""
_STAGES = FIRST_WINDOW + limits.WINDOWS + 1  # The last is for a lag. Its square must stay below EVENT.


class Steps(NamedTuple):
    """A step spends `years` in a cell of age and calendar time, and then moves one node from a stage to another.

    Moves at one time follow each other in steps of no years.
    """

    offsets: np.ndarray  # int32, for each person
    years: np.ndarray  # float32
    cell: np.ndarray  # uint16
    node: np.ndarray  # int16; death is the node after the last condition
    move: np.ndarray  # uint8


class Histories(NamedTuple):
    steps: Steps
    fixed: np.ndarray
    """People × the parts of the design's columns that do not move with age or year, before any `updates`."""
    sex: np.ndarray
    draws: np.ndarray
    """2 × people in [0, 1): for folds, and for sampling."""
    updates: Updates

    def load(self) -> "Histories":
        return self


@register_jitable
def move_between(before: Any, after: Any) -> Any:
    return before * _STAGES + after


@register_jitable
def stages_of_move(move: Any) -> tuple[Any, Any]:
    """The stage before, and the stage after."""
    return (move & (EVENT - 1)) // _STAGES, (move & (EVENT - 1)) % _STAGES


def empty_steps(people: int, steps: int) -> Steps:
    years, cell, move = (np.zeros(steps, kind) for kind in (np.float32, np.uint16, np.uint8))
    return Steps(np.zeros(people + 1, np.int32), years, cell, np.full(steps, NO_NODE, np.int16), move)


class _People(NamedTuple):
    entry: np.ndarray
    death: np.ndarray
    birth: np.ndarray
    sex: np.ndarray


class _Moves(NamedTuple):
    """One person's, in order of time, with one more at infinity."""

    time: np.ndarray
    code: np.ndarray
    """256 × the node + the move."""


def histories_of(shard: Shard, frame: Frame, cuts: np.ndarray, seed: int) -> Histories:
    """`cuts` holds the years after an onset at which a condition passes to its next stage."""
    periods, grid, sex = shard.periods, frame.grid, frame.sexes(shard)
    episodes = shard.episodes._replace(condition=frame.node_of[shard.episodes.condition])
    cells = (periods.end - periods.start).sum() * (1 / grid.age_step + (grid.years > 1)) + 4 * len(periods.start)
    fixed = frame.fixed(shard)
    changes = changes_of(shard, frame.design, frame.fixed_columns, fixed)
    updates = Updates(changes.offsets, np.full(len(changes.age), NEVER, np.int32), changes.column, changes.value)
    cells += len(changes.age)
    steps = empty_steps(len(shard), int(cells) + (2 + len(cuts)) * len(episodes.onset) + len(shard))
    most_moves = (2 + len(cuts)) * np.diff(episodes.offsets).max(initial=0) + 2
    people = _People(np.nan_to_num(shard.entry, nan=-np.inf), shard.death, np.nan_to_num(shard.birth), sex)
    moves = _Moves(np.empty(most_moves), np.empty(most_moves, np.int64))
    given = _copied(periods), _copied(episodes), changes, _copied(people)
    _lay_out(*given, frame.limited_to, grid, cuts, moves, steps, updates.step)
    steps = Steps(steps.offsets, *(values[: steps.offsets[-1]].copy() for values in steps[1:]))
    draws = np.array([shard.uniform(seed, "progression folds"), shard.uniform(seed, "progression sample")])
    return Histories(steps, fixed, sex, draws, updates)


def _copied(arrays: Any) -> Any:
    """Copies are always writable, and so need the kernel compiled only once."""
    return arrays._make(map(np.array, arrays))


@kernel(inline=True)
def _insert(moves: _Moves, count: int, time: float, code: int) -> int:
    times, codes = moves
    index = count
    while index and times[index - 1] > time:
        times[index], codes[index] = times[index - 1], codes[index - 1]
        index -= 1
    times[index], codes[index] = time, code
    return count + 1


@kernel(inline=True)
def _list_moves(episodes: Any, people: _People, person: int, limited_to: Any, cuts: np.ndarray, moves: _Moves) -> None:
    """A prevalent condition's date is often just the day of registration, so it is long-standing from the start."""
    count: Any = np.int64(0)  # Not a literal, which would compile `_insert` twice.
    for episode in range(episodes.offsets[person], episodes.offsets[person + 1]):
        node, onset, end = np.int64(episodes.condition[episode]), episodes.onset[episode], episodes.end[episode]
        if node < 0:
            continue
        is_new, event = not episodes.prevalent[episode], EVENT * can_have(people.sex[person], limited_to[node])
        stage = FIRST_WINDOW if is_new and len(cuts) else LONG_STANDING
        count = _insert(moves, count, onset, 256 * node + move_between(ABSENT, stage) + event * is_new)
        while stage != LONG_STANDING and onset + cuts[stage - FIRST_WINDOW] < end:
            later = stage + 1 if stage + 1 - FIRST_WINDOW < len(cuts) else LONG_STANDING
            count = _insert(moves, count, onset + cuts[stage - FIRST_WINDOW], 256 * node + move_between(stage, later))
            stage = later
        if end < np.inf:
            count = _insert(moves, count, end, 256 * node + move_between(stage, ABSENT) + event)
    count = _insert(moves, count, people.death[person], 256 * len(limited_to) + EVENT)
    moves.time[count] = np.inf


@kernel()
def _lay_out(
    periods: Any,
    episodes: Any,
    changes: Changes,
    people: _People,
    limited_to: np.ndarray,
    grid: Any,
    cuts: np.ndarray,
    moves: _Moves,
    steps: Steps,
    step_of_change: np.ndarray,
) -> None:
    made = 0
    for person in range(len(people.sex)):
        _list_moves(episodes, people, person, limited_to, cuts, moves)
        birth, coming = people.birth[person], 0
        change, last_change = changes.offsets[person], changes.offsets[person + 1]
        for period in range(periods.offsets[person], periods.offsets[person + 1]):
            now, end = max(periods.start[period], people.entry[person]), periods.end[period]
            at_risk = False
            while now < end or at_risk:
                step = made - at_risk  # The first move ends the step that has just spent its years.
                while moves.time[coming] <= now:
                    code = moves.code[coming]
                    steps.node[step], steps.move[step] = code >> 8, code & (EVENT - 1 + EVENT * at_risk)
                    made = step = step + 1
                    coming += 1
                at_risk = now < end
                if at_risk:
                    until = min(end, moves.time[coming], (np.floor(now / grid.age_step + 1e-12) + 1) * grid.age_step)
                    while change < last_change and changes.age[change] <= now:
                        step_of_change[change] = made - steps.offsets[person]
                        change += 1
                    if change < last_change:
                        until = min(until, changes.age[change])
                    if grid.years > 1:
                        until = min(until, np.floor(birth + now + 1e-9) + 1 - birth)
                    middle = (now + until) / 2
                    age = min(max(int((middle - grid.age_start) / grid.age_step), 0), grid.ages - 1)
                    year = min(max(int(birth + middle - grid.year_start), 0), grid.years - 1)
                    steps.years[made], steps.cell[made] = until - now, age * grid.years + year
                    made, now = made + 1, until
        steps.offsets[person + 1] = made
