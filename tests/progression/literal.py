"""The design matrix of the exact-time likelihood, written out straight from the definitions."""

from itertools import pairwise

import numpy as np
import pandas as pd

from multimorbid.network import profiles_of

LONG_STANDING = -1


def readings_of(readings, person):
    """A person's ages and values of one measurement, in order."""
    own = slice(*readings.offsets[person : person + 2])
    return list(zip(readings.age[own], readings.typed(readings.value[own]), strict=True))


def intervals_of(problem):
    """The time at risk, cut wherever anything changes: a row for each interval.

    `window` is 0 for a condition in its first window, and so on. `begins` marks the onsets at the interval's end.
    """
    frame, cuts, rows = problem.frame, problem.exact.timing.cuts, []
    grid, nodes = frame.grid, frame.nodes
    for shard in (part.load() for part in problem.cohort.shards):
        periods, episodes, profiles = shard.periods, shard.episodes, profiles_of(shard).to_dict("records")
        entries, deaths, births, persons = (
            shard.entry,
            shard.death,
            np.nan_to_num(shard.birth),
            shard.person.to_pylist(),
        )
        for person, profile in enumerate(profiles):
            spells = [
                (frame.node_of[episodes.condition[at]], episodes.onset[at], episodes.end[at], episodes.prevalent[at])
                for at in range(*episodes.offsets[person : person + 2])
                if frame.node_of[episodes.condition[at]] >= 0
            ]
            moments = {time for _, onset, end, _ in spells for time in (onset, end, *np.add(onset, cuts))}
            readings = {name: readings_of(shard.readings[name], person) for name in frame.design.changing}
            moments |= {age for series in readings.values() for age, _ in series}
            moments |= set(np.arange(0, 131, grid.age_step))
            moments |= set(np.arange(1990, 2030) - births[person]) if grid.years > 1 else set()
            allowed = np.array([sex in ("", profile.get("sex")) for sex in problem.nodes["sex"]])
            for period in range(*periods.offsets[person : person + 2]):
                first, last = np.fmax(periods.start[period], entries[person]), periods.end[period]
                for start, end in pairwise(sorted(time for time in {first, last, *moments} if first <= time <= last)):
                    has, window, changes = np.zeros(nodes, bool), np.full(nodes, LONG_STANDING), np.zeros(2 * nodes + 1)
                    for node, onset, ends, prevalent in spells:
                        if onset <= start < ends:
                            passed = sum(onset + cut <= start for cut in cuts)
                            has[node], window[node] = (
                                True,
                                LONG_STANDING if prevalent or passed == len(cuts) else passed,
                            )
                        changes[node] += onset == end and not prevalent
                        changes[nodes + node] += ends == end
                    changes[-1] = deaths[person] == end
                    middle = (start + end) / 2
                    age = (middle // grid.age_step + 0.5) * grid.age_step
                    held = {"age": age, "year": np.floor(births[person] + middle) + 0.5, "years": end - start}
                    for name, series in readings.items():
                        held[name] = [np.nan, *(value for taken, value in series if taken <= start)][-1]
                    state = {"at_risk": np.r_[~has & allowed, has, True], "has": has, "window": window}
                    rows.append(profile | held | state | {"changes": changes, "person": persons[person], "end": end})
    rows = pd.DataFrame(rows)
    rows["age"] = rows["age"].clip(*grid.middles()["age"].iloc[[0, -1]])
    return rows


def regressions(problem, structure, rows=None):
    """For each transition: its design matrix, its years, and the sum of the design's rows over its events.

    Where ties count, an event is half before each onset at the same time, and half in that onset's first window.
    """
    rows, timing = intervals_of(problem) if rows is None else rows, structure.timing
    baseline, modifiers = problem.frame.design.columns(rows)
    at_risk, has, window, changes = (np.stack(rows[name]) for name in ("at_risk", "has", "window", "changes"))
    stages = np.where(window == LONG_STANDING, 1, 2 + window) * has
    counts = [weights[np.arange(has.shape[1]), stages].sum(axis=1) for weights in structure.scores]
    free = np.column_stack([baseline, *(np.sign(count) * np.log1p(np.abs(count)) for count in counts)])

    def group(present, window, kept):
        lasting = present & ~((window >= 0) & (window < timing.apart))
        windows = [present & (window == each) for each in range(timing.windows)]
        return np.column_stack([lasting[:, None] * modifiers[kept], *windows])

    for transition, parents in zip(structure.transitions, structure.parents, strict=True):
        kept = at_risk[:, transition]
        design = np.column_stack([free[kept], *(group(has[kept, each], window[kept, each], kept) for each in parents)])
        begins = (changes[kept] > 0) & timing.ties
        tied = np.column_stack(
            [0 * free[kept], *(group(begins[:, each], 0 * window[kept, each], kept) for each in parents)]
        )
        yield design, rows["years"].to_numpy()[kept], changes[kept, transition] @ (design + tied / 2)


def event_counts(structure, rows):
    """For each transition, the events at the end of each row of its design matrix."""
    at_risk, changes = np.stack(rows["at_risk"]), np.stack(rows["changes"])
    return [changes[at_risk[:, transition], transition] for transition in structure.transitions]
