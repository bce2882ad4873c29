"""Complete cases: only the time at risk in which every variable of the formulas is known."""

import numpy as np

from multimorbid.cohort import Periods, Shard, offsets_of, owners


def complete_time(shard: Shard, names: list[str]) -> Shard:
    """Someone who has no such time is left out."""
    (offsets, start, end), changing = shard.periods, [shard.readings[name] for name in names if name in shard.readings]
    owner = owners(offsets)
    marks = [(owner, start), (owner, end), *((owners(each.offsets), np.maximum(each.age, 0)) for each in changing)]
    moments = np.unique(np.concatenate([who + 1j * age for who, age in marks]))  # By person, and then by age.
    who, age = moments.real.astype(np.int32), moments.imag
    period = np.searchsorted(owner + 1j * start, moments, side="right") - 1
    at_risk = (np.append(owner, -1)[period] == who) & (age < np.append(end, 0)[period])
    counts = at_risk & shard.values_at(who, age, names).notna().all(axis=1).to_numpy()
    # Each person's last moment is at or past their end, so no run of moments that count reaches the next person.
    opens, closes = (np.flatnonzero(np.diff(counts.astype(np.int8), prepend=0) == sign) for sign in (1, -1))
    periods = Periods(offsets_of(who[opens], len(shard)), age[opens], age[closes])
    return shard.replace(periods).filter(np.diff(periods.offsets) > 0)
