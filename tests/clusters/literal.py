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


def expected_to_follow(people, first, second, window=5):
    """The peaks of `second` that its rates by age and sex give in the years observed after each peak of `first`."""

    def lived(person, age):
        entered, left = min(person.years, default=0), max(person.years, default=0)
        return (entered <= age <= left) - (age == entered) / 2 - (age == left) / 2

    def rate(sex, age):
        alike = [(person, peak) for person, peak in zip(people, second, strict=True) if person.sex == sex]
        return sum(peak == age for _, peak in alike) / max(sum(lived(person, age) for person, _ in alike), 1)

    return sum(
        lived(person, age) * rate(person.sex, age)
        for person, peak in zip(people, first, strict=True)
        if not np.isnan(peak)
        for age in range(int(peak) + 1, int(peak) + window + 1)
    )


def patel(v, w):
    """κ and τ of two binary time courses, at the posterior mean under a flat prior."""
    z = np.array([(v & w).sum(), (v & ~w).sum(), (~v & w).sum(), (~v & ~w).sum()])
    t1, t2, t3, _ = (z + 1) / (z.sum() + 4)
    E, most, least = (t1 + t2) * (t1 + t3), min(t1 + t2, t1 + t3), max(0, 2 * t1 + t2 + t3 - 1)
    D = (t1 - E) / (2 * (most - E)) + 0.5 if t1 >= E else 0.5 + (t1 - E) / (2 * (E - least))
    tau = 1 - (t1 + t3) / (t1 + t2) if t2 >= t3 else (t1 + t2) / (t1 + t3) - 1
    return (t1 - E) / (D * (most - E) + (1 - D) * (E - least)), tau
