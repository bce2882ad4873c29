"""How measurements change a person's columns between the steps of their history."""

from typing import NamedTuple

import numpy as np

from multimorbid.cohort import counting
from multimorbid.compute import kernel

NEVER = np.iinfo(np.int32).max


class Updates(NamedTuple):
    """Before a `step` spends its years, one `column` of the person's fixed parts takes a new `value`."""

    offsets: np.ndarray  # int32, for each person
    step: np.ndarray  # int32, counted from the person's first; NEVER if no time at risk follows
    column: np.ndarray  # uint16
    value: np.ndarray  # float32

    @classmethod
    def none(cls, people: int) -> "Updates":
        return cls(np.zeros(people + 1, np.int32), *(np.empty(0, kind) for kind in (np.int32, np.uint16, np.float32)))

    def of(self, people: np.ndarray) -> "Updates":
        lengths = np.diff(self.offsets)[people]
        kept = np.repeat(self.offsets[people], lengths) + counting(lengths)
        return Updates(np.cumsum(np.append(0, lengths), dtype=np.int32), *(values[kept] for values in self[1:]))

    def applied(self, fixed: np.ndarray, person: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For steps in order: the fixed parts during each, and its person's last update by then, or -1."""
        rows, latest = fixed[person], np.full(len(person), -1)
        _apply(self, person.astype(np.int64), step.astype(np.int64), rows, latest)
        return rows, latest

    def largest_squares(self, fixed: np.ndarray) -> np.ndarray:
        """People × fixed parts: the largest square that each ever has."""
        squares = np.square(fixed)
        if len(self.step):
            _raise_squares(self, squares)
        return squares


@kernel()
def _apply(updates: Updates, people: np.ndarray, steps: np.ndarray, rows: np.ndarray, latest: np.ndarray) -> None:
    update = 0
    for place, person in enumerate(people):
        if place and people[place - 1] == person:
            latest[place] = latest[place - 1]
            for column in range(rows.shape[1]):
                rows[place, column] = rows[place - 1, column]
        else:
            update = updates.offsets[person]
        while update < updates.offsets[person + 1] and updates.step[update] <= steps[place]:
            rows[place, updates.column[update]], latest[place] = updates.value[update], update
            update += 1


@kernel()
def _raise_squares(updates: Updates, squares: np.ndarray) -> None:
    for person in range(len(squares)):
        for update in range(updates.offsets[person], updates.offsets[person + 1]):
            column, value = updates.column[update], updates.value[update]
            squares[person, column] = max(squares[person, column], value * value)
