"""Days with a record, as one more outcome that liabilities raise. It shows which of them goes with use of care."""

import numpy as np
from scipy import sparse

from multimorbid.cohort import Cohort, Shard, owners
from multimorbid.cohort.sex import ANY_SEX
from multimorbid.progression.design.frame import Frame

_ENOUGH_PEOPLE = 30_000  # They are one more row among the pairs, and this many make it as precise as most.
_FEWEST_WITH_A_CONDITION = 30
_NEWTON_STEPS = 8


def record_day_ratios(cohort: Cohort, frame: Frame, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the log ratio of days with a record and its error, given age, sex and the other nodes.

    It is a quasi-Poisson regression on one year of each person in a sample. Rare nodes get NaN.
    """
    log_ratios, errors = np.full((2, frame.nodes), np.nan)
    years = []
    for part in cohort.shards:
        years.append(_one_year_each(part.load(), frame, seed))
        if sum(len(days) for days, *_ in years) >= _ENOUGH_PEOPLE:
            break
    days, age, sex = (np.concatenate(column) for column in list(zip(*years, strict=True))[:3])
    had = sparse.vstack([year[3] for year in years], "csc")
    common = np.flatnonzero(had.sum(axis=0) >= _FEWEST_WITH_A_CONDITION)
    if not len(common) or not days.any():
        return log_ratios, errors
    decades = (age - age.mean()) / 10
    covariates = np.column_stack([np.ones(len(age)), decades, decades**2, sex == ANY_SEX + 1])
    design = sparse.hstack([had[:, common], covariates], "csr")
    mean = (days + days.mean()) / 2
    for _ in range(_NEWTON_STEPS):
        information = (design.T @ (design * mean[:, None])).toarray() + 0.1 * np.eye(design.shape[1])
        coefficients = np.linalg.solve(information, design.T @ (mean * np.log(mean) + days - mean))
        mean = np.exp(design @ coefficients)
    variances = np.mean((days - mean) ** 2 / mean) * np.linalg.inv(information).diagonal()
    log_ratios[common], errors[common] = coefficients[: len(common)], np.sqrt(variances[: len(common)])
    return log_ratios, errors


def _one_year_each(
    shard: Shard, frame: Frame, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, sparse.csr_array]:
    """Days with a record, age, sex and the nodes present beforehand, in a random whole year of age at risk."""
    periods, contacts, episodes = shard.periods, shard.contacts, shard.episodes
    first, whole = np.ceil(periods.start), np.floor(periods.end) - np.ceil(periods.start)
    person, age = owners(periods.offsets)[whole >= 1], np.full(len(shard), np.nan)
    age[person] = first[whole >= 1] + np.floor(shard.uniform(seed, "year")[person] * whole[whole >= 1])
    visitor = owners(contacts.offsets)
    days = np.bincount(visitor, contacts.days * (contacts.age == age[visitor]), len(shard))
    patient, node = owners(episodes.offsets), frame.node_of[episodes.condition]
    present = (node >= 0) & (episodes.onset < age[patient]) & (episodes.end > age[patient])
    had = sparse.csr_array((np.ones(present.sum()), (patient[present], node[present])), (len(shard), frame.nodes))
    kept = np.flatnonzero(np.isfinite(age))
    return days[kept], age[kept], frame.sexes(shard)[kept], had[kept]
