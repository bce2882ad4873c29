"""The paper's equations, and ours, written out slowly."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

AGES = 114


class Person(NamedTuple):
    sex: str
    onsets: dict[int, float]
    ever: set[int]
    years: set[int]


def people_of(cohort):
    (shard,) = (part.load() for part in cohort.shards)
    episodes, periods, people = shard.episodes, shard.periods, []
    for at, sex in enumerate(shard.covariates["sex"]):
        own = [e for e in range(*episodes.offsets[at : at + 2]) if episodes.first[e]]
        spells = range(*periods.offsets[at : at + 2])
        people.append(
            Person(
                sex=str(sex),
                onsets={int(episodes.condition[e]): episodes.onset[e] for e in own if not episodes.prevalent[e]},
                ever={int(episodes.condition[e]) for e in own},
                years={year for p in spells for year in range(int(periods.start[p]), int(periods.end[p]) + 1)},
            )
        )
    return people


def disease_matrix(people, conditions, sigma):
    """D, and log(N / N_c)."""
    matrices = np.zeros((len(people), AGES, conditions))
    for matrix, person in zip(matrices, people, strict=True):
        for condition, age in person.onsets.items():
            matrix[int(age), condition] = 1
    rarity = np.log(len(people) / matrices.sum(axis=(0, 1)))
    return gaussian_filter1d(matrices * rarity, sigma, axis=1, mode="constant").reshape(-1, conditions), rarity


def quotient(D, A, B):
    return np.divide(D, A @ B, out=np.zeros_like(D), where=D > 0)


def updated_courses(D, A, B):
    return A * (quotient(D, A, B) @ B.T) / B.sum(axis=1)


def updated_weights(D, A, B):
    return B * (A.T @ quotient(D, A, B)) / A.sum(axis=0)[:, None]


def time_courses(D, B, updates):
    A = np.ones((len(D), len(B)))
    for _ in range(updates):
        A = updated_courses(D, A, B)
    return A


def pair_table(people, conditions, sigma):
    found, background = np.zeros((2, conditions, conditions))
    for sex in {person.sex for person in people}:
        by_ages, at_age = np.zeros((AGES, AGES)), np.zeros((AGES, conditions))
        for person in (person for person in people if person.sex == sex):
            for condition, age in person.onsets.items():
                at_age[int(age), condition] += 1
            for (one, age), (other, other_age) in permutations(person.onsets.items(), 2):
                closeness = np.exp(-((int(age) - int(other_age)) ** 2) / (4 * sigma**2))
                found[one, other] += closeness
                by_ages[int(age), int(other_age)] += closeness
        shares = at_age / np.maximum(at_age.sum(axis=1, keepdims=True), 1)
        background += shares.T @ by_ages @ shares
    return found, background * (1 - np.eye(conditions))


def pair_sweep(table, background, H, gamma, diagonal):
    """One step for each entry of H, recomputing the whole fit each time."""
    H = H.copy()
    for c in range(H.shape[1]):
        others = np.arange(H.shape[1]) != c
        for k in range(len(H)):
            fitted, row = (H.T @ H + gamma * background)[c, others], H[k, others]
            numerator, cost = (row * table[c, others] / fitted).sum(), row.sum() + diagonal * H[k, c]
            curvature = (row**2 * table[c, others] / fitted**2).sum()
            H[k, c] = max(H[k, c] + (numerator - cost) / (cost * curvature / numerator + diagonal), 0)
    return H


def matches(order, sex, person):
    at = list(order).index(person)
    return [other for other in order[max(at - 2, 0) : at + 3] if other != person and sex[other] == sex[person]]


def order_counts(order, sex, span, ages, window):
    """`ages` is people × things, NaN where a person has no such thing."""
    before, compared, permuted = np.zeros((3, ages.shape[1], ages.shape[1]), int)

    def in_order(first, second):
        gaps = second - first[:, None]
        return (gaps > 0) & (gaps <= window)

    for person, own in enumerate(ages):
        before += in_order(own, own)
        for match in matches(order, sex, person):
            start, end = span[[person, match], 0].max(), span[[person, match], 1].min()
            mine, theirs = (np.where((start <= each) & (each <= end), each, np.nan) for each in (own, ages[match]))
            compared += in_order(mine, mine)
            permuted += in_order(mine, theirs)
    return before, compared, permuted


def overlap_counts(order, sex, observed, active, run):
    """`observed` is people × ages, and `active` people × clusters × ages."""
    terms = np.zeros((len(order), active.shape[1], active.shape[1]))
    for at, person in enumerate(order):
        for match in matches(order, sex, person):
            mine, theirs = (active[each] * 1.0 * (observed[person] & observed[match]) for each in (person, match))
            terms[at] += mine @ mine.T / 4
            if match in order[:at]:
                terms[at] -= (mine @ theirs.T + theirs @ mine.T) / 4
    return terms.sum(axis=0), (np.add.reduceat(terms, range(0, len(order), run)) ** 2).sum(axis=0)


def patel(v, w):
    """κ and τ of two binary time courses, at the posterior mean under a flat prior."""
    z = np.array([(v & w).sum(), (v & ~w).sum(), (~v & w).sum(), (~v & ~w).sum()])
    t1, t2, t3, _ = (z + 1) / (z.sum() + 4)
    E, most, least = (t1 + t2) * (t1 + t3), min(t1 + t2, t1 + t3), max(0, 2 * t1 + t2 + t3 - 1)
    D = (t1 - E) / (2 * (most - E)) + 0.5 if t1 >= E else 0.5 + (t1 - E) / (2 * (E - least))
    tau = 1 - (t1 + t3) / (t1 + t2) if t2 >= t3 else (t1 + t2) / (t1 + t3) - 1
    return (t1 - E) / (D * (most - E) + (1 - D) * (E - least)), tau
