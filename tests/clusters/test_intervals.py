"""Coverage of 95% intervals, in samples from a population so simple that each true value can be worked out."""

from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.clusters import condition_pairs
from multimorbid.clusters.links.patel import kappa, tau
from multimorbid.clusters.validation.matching import match_rows
from tests.clusters.cohorts import cohort_of
from tests.clusters.episodes import model_with

SAMPLES, PEOPLE = 40, 2_000
# A person has at most one episode of each cluster, in one of YEARS, and it brings each condition with its chance.
EPISODE = np.array([0.3, 0.15, 0.25, 0.2, 0.35])
CHANCES = np.kron(np.eye(5), [0.8, 0.65, 0.5, 0.35])
CONDITIONS = [f"thing_{c:02}" for c in range(20)]
YEARS, OBSERVED_YEARS = 30, 59
LAGS = np.array([0.1, 0.3, 0.3, 0.2, 0.1])


def timing(cluster):
    """The chance of an episode in each year, and last of none. Later clusters lean towards later years."""
    shape = np.linspace(1, 0.4 + 0.4 * cluster, YEARS)
    return np.append(EPISODE[cluster] * shape / shape.sum(), 1 - EPISODE[cluster])


def joint_timing(linked):
    """Of the first two clusters. If they are linked, 40% of the first's episodes bring the second soon after."""
    given_first = np.tile(timing(1), (YEARS + 1, 1))
    for year in range(YEARS - len(LAGS) if linked else 0):
        given_first[year] *= 0.6
        given_first[year, year : year + len(LAGS)] += 0.4 * LAGS
    return timing(0)[:, None] * given_first


@cache
def cohort(linked):
    random, people = np.random.default_rng(0), SAMPLES * PEOPLE
    first_two = np.divmod(random.choice((YEARS + 1) ** 2, people, p=joint_timing(linked).ravel()), YEARS + 1)
    year = np.array([*first_two, *(random.choice(YEARS + 1, people, p=timing(k)) for k in (2, 3, 4))]).T.repeat(4, 1)
    person, condition = np.nonzero((year < YEARS) & (random.random(year.shape) < CHANCES.sum(axis=0)))
    age = 35.5 + year[person, condition]
    events = pd.DataFrame({"person": person, "code": np.array(CONDITIONS)[condition], "age": age})
    spells = pd.DataFrame({"person": np.arange(people), "start_age": 20, "end_age": 79.9})
    return cohort_of(events, spells.assign(sample=spells["person"] % SAMPLES), conditions="as-is")


def true_links():
    """For each source and target: κ, τ and lead, and the relative risk of a condition of each."""
    joint, seen = joint_timing(linked=True), 1 - (1 - CHANCES).prod(axis=1)
    margins = [joint.sum(axis=1), joint.sum(axis=0), *map(timing, (2, 3, 4))]
    gap = np.arange(YEARS) - np.arange(YEARS)[:, None]
    overlap = np.maximum(5 - np.abs(gap), 0)  # A course is above 0.75 of its peak for two years on each side.
    for a, b in permutations(range(5), 2):
        independent = np.outer(margins[a], margins[b])[:-1, :-1]
        both = {(0, 1): joint[:-1, :-1], (1, 0): joint.T[:-1, :-1]}.get((a, b), independent)
        first, second = (5 * seen[k] * margins[k][:-1].sum() / OBSERVED_YEARS for k in (a, b))
        found, expected = (seen[a] * seen[b] * (each * overlap).sum() / OBSERVED_YEARS for each in (both, independent))
        yield {
            "source": a + 1,
            "target": b + 1,
            "kappa": float(kappa(found, first, second, expected)),
            "tau": float(tau(first, second)),
            "lead": both[(gap > 0) & (gap <= 5)].sum() / both[(gap != 0) & (np.abs(gap) <= 5)].sum(),
            "relative_risk": both.sum() / independent.sum(),
        }


def weight_coverage(objective, resamples, samples):
    truth = CHANCES * -np.log(EPISODE @ CHANCES)
    truth /= truth.sum(axis=1, keepdims=True)
    some = cohort(linked=False).where("sample", lambda sample: sample < samples)
    model = mm.TemporalNMF(rank=5, objective=objective, by="sample", cluster_resamples=resamples).fit(some)
    covered = []
    for stratum in model.strata_:
        partners = match_rows(truth, stratum.weights)[1]
        covered.append((np.abs(stratum.weights[partners] - truth) <= stratum.margins[partners])[truth > 0])
    return np.mean(covered)


def link_coverage():
    model = model_with(np.sign(CHANCES) / 4, np.ones(20), CONDITIONS)
    found = pd.concat(model.links(cohort(linked=True).where("sample", at)) for at in range(SAMPLES))
    found = found.merge(pd.DataFrame(true_links()), on=["source", "target"], suffixes=("", "_true"))
    return {
        name: found[f"{name}_true"].between(found[f"{name}_low"], found[f"{name}_high"]).mean()
        for name in ("kappa", "tau", "lead")
    }


def relative_risk_coverage():
    found = pd.concat(condition_pairs(cohort(linked=True).where("sample", at)) for at in range(SAMPLES))
    home = {condition: at // 4 + 1 for at, condition in enumerate(CONDITIONS)}
    found = found.assign(source=found["first"].map(home), target=found["second"].map(home))
    with_episode = [*(1 - joint_timing(linked=True).sum(axis=axis)[-1] for axis in (1, 0)), *EPISODE[2:]]
    within = [{"source": k, "target": k, "relative_risk": 1 / share} for k, share in enumerate(with_episode, 1)]
    found = found.merge(pd.DataFrame([*true_links(), *within]), on=["source", "target"], suffixes=("", "_true"))
    return (
        found["relative_risk_true"].between(found["low"], found["high"]).groupby(found.eval("source == target")).mean()
    )


@pytest.mark.parametrize(("objective", "resamples", "samples"), [("pairs", 10, SAMPLES), ("matrix", 3, 12)])
def test_weights(objective, resamples, samples):
    assert 0.91 < weight_coverage(objective, resamples, samples) < 0.99


def test_links():
    assert all(0.92 < share < 0.985 for share in link_coverage().values())


def test_relative_risks():
    across_clusters, within = relative_risk_coverage()
    assert 0.92 < across_clusters < 0.985
    assert 0.92 < within < 0.985


def test_relative_risks_that_differ_by_age():
    """Each of ten pairs is rare and closely tied in the young, and common and loosely tied in the old."""
    random, people = np.random.default_rng(1), SAMPLES * 1_000
    # The chances of neither, the first alone, the second alone and both.
    chances = np.array([[0.93, 0.01, 0.02, 0.04], [0.25, 0.15, 0.2, 0.4]])
    is_old = random.integers(2, size=people)
    state = (random.random((people, 10, 1)) > chances.cumsum(axis=1)[is_old, None]).sum(axis=2)
    person, pair, member = np.nonzero(state[..., None] & [1, 2])
    start = 30 + 40 * is_old
    events = pd.DataFrame({"person": person, "code": np.take(CONDITIONS, 2 * pair + member), "age": start[person] + 3})
    spells = pd.DataFrame({"person": np.arange(people), "start_age": start, "end_age": start + 5})
    everyone = cohort_of(events, spells.assign(sample=spells["person"] % SAMPLES), conditions="as-is")
    found = pd.concat(condition_pairs(everyone.where("sample", at)) for at in range(SAMPLES))
    is_tied = found["first"].map(CONDITIONS.index) // 2 == found["second"].map(CONDITIONS.index) // 2
    tied = chances[:, 3].sum() / ((chances[:, 1] + chances[:, 3]) @ (chances[:, 2] + chances[:, 3]))
    covered = pd.Series(np.where(is_tied, tied, 1), found.index).between(found["low"], found["high"])
    assert covered.groupby(is_tied.to_numpy()).mean().between(0.92, 0.985).tolist() == [True, True]
