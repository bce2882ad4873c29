"""The best prediction that the realistic simulator's true model allows from a person's records.

It has the true coefficients, and weighs each value of the unseen traits by how well it explains the records so far.
Three things are approximate: a diagnosis is taken to begin on its date, a prevalent one halfway through its
cumulative rate, and a parent that has yet to begin acts by its chance of having begun.
"""

import numpy as np
from scipy.special import ndtri, softmax
from scipy.stats import qmc

from multimorbid.simulation.clusters_plan import sex_of
from multimorbid.simulation.realistic._thinning import FADING_YEARS, REFERENCE_AGE

FIRST_AGE, REFERENCE_YEAR = 20.0, 2010
DRAWS, STEPS, ROWS_AT_ONCE = 512, 12, 2_000


def best_prediction(world, landmarks):
    """Times × outcomes × rows."""
    places = [world.conditions.index(name) for name in landmarks.conditions]
    since = np.full((len(landmarks), len(world.conditions)), np.nan)
    since[:, places] = landmarks.years_since
    age, entry, year = (landmarks.profiles[name].to_numpy(float) for name in ("age", "entry_age", "year"))
    male = (landmarks.profiles["sex"] == "M").to_numpy()
    level = world.log_rate + np.outer(male, world.male) + np.outer(year - REFERENCE_YEAR, world.by_year)
    level += np.outer(age - REFERENCE_AGE, world.by_age)
    possible = np.ones(level.shape, bool)
    limited = np.array([sex_of(code) for code in world.codes])
    possible[:, :-1] = (limited == "") | (limited == np.where(male, "M", "F")[:, None])
    traits = ndtri(qmc.Sobol(len(world.loadings), seed=0).random(DRAWS)) @ world.loadings.to_numpy(float)
    level[~possible] = -np.inf
    risks = []
    for rows in np.array_split(np.arange(len(age)), -(-len(age) // ROWS_AT_ONCE)):
        weights = _posterior(world, traits, level[rows], since[rows], (age - entry)[rows], entry[rows] - FIRST_AGE)
        risks.append(_risks(world, weights @ np.exp(traits), level[rows], since[rows], landmarks.times))
    return np.concatenate(risks, axis=2)[:, [*places, -1]].astype(np.float32)


def _rates(world, level, since, years_on):
    """At average traits, `years_on` from the landmark, with the parents that were recorded by then."""
    since = since + years_on
    fading = np.exp(-np.where(since >= 0, since, np.inf) / FADING_YEARS)
    return np.exp(
        level + years_on * (world.by_age + world.by_year) + (since >= 0) @ world.lasting + fading @ world.early
    )


def _posterior(world, traits, level, since, observed, before):
    """Rows × draws of the traits, from the years `observed` and those `before` them."""
    slope, prevalent = world.by_age + world.by_year, np.isinf(since)
    until_entry = np.exp(level - observed[:, None] * slope) * -np.expm1(-before[:, None] * slope) / slope
    until_entry *= np.exp(prevalent @ np.log((1 + np.exp(world.lasting)) / 2))
    since_any = np.column_stack([since, np.full(len(since), np.nan)])
    exposure = until_entry * ~np.isinf(since_any)
    exposure[:, -1] = 0  # Nobody could die before entry.
    for share in (np.arange(STEPS) + 0.5) / STEPS:
        back = share * observed[:, None]
        exposure += _rates(world, level, since, -back) * ~(since_any >= back) * observed[:, None] / STEPS
    fit = np.isfinite(since_any) @ traits.T - exposure @ np.exp(traits).T
    for condition in range(since.shape[1]):
        rows = prevalent[:, condition]
        fit[rows] += np.log(-np.expm1(-np.outer(until_entry[rows, condition], np.exp(traits[:, condition]))) + 1e-300)
    return softmax(fit, axis=1)


def _risks(world, multiplier, level, since, times):
    step, absent = 0.25, np.column_stack([np.isnan(since), np.ones(len(since), bool)])
    free, begun, fading = absent.astype(float), np.zeros(since.shape), np.zeros(since.shape)
    ever, found = np.zeros(level.shape), {}
    for end in np.arange(step, times[-1] + step / 2, step):
        rates = _rates(world, level, since, end - step / 2) * multiplier
        rates *= 1 + begun @ np.expm1(world.lasting) + fading @ (np.exp(world.lasting) * np.expm1(world.early * 0.75))
        new = free * -np.expm1(-rates * step)
        ever += new * np.column_stack([free[:, [-1] * since.shape[1]], np.ones(len(since))])
        free, begun, fading = free - new, begun + new[:, :-1], fading * np.exp(-step / FADING_YEARS) + new[:, :-1]
        found[end] = (ever + ~absent).T
    return np.array([found[time] for time in times])
