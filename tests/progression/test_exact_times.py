"""The kernels against a design matrix written out, and the fit against statsmodels."""

from dataclasses import replace
from itertools import pairwise

import numba
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import multimorbid as mm
from multimorbid.compute.vectors import exp, load, store
from multimorbid.network import Transitions
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact import batch, information, poisson, sample
from multimorbid.progression.likelihood.exact._vectors import BLOCK
from multimorbid.progression.likelihood.exact.histories import stages_of_move
from multimorbid.progression.likelihood.exact.pairs import expected_by_phase
from multimorbid.progression.likelihood.exact.poisson import ExactTimes
from multimorbid.progression.priors import weak_prior
from multimorbid.progression.problem import TooLittleData
from multimorbid.simulation import planted_network, simulate_events
from tests.progression.cohorts import cohort_of, problem_of, small_tables
from tests.progression.literal import LONG_STANDING, event_counts, intervals_of, regressions

pytestmark = pytest.mark.kernels

TIMINGS = {
    "selection": lambda timing: timing,
    "one flag": lambda timing: timing.one_flag(),
    "prediction": lambda timing: timing.for_prediction(True),
}


def every_edge(problem, scores=0, timing="selection"):
    edgeless, nodes = problem.edgeless, problem.frame.nodes
    parents = [np.setdiff1d(range(nodes), node) for node in edgeless.numbering.node[edgeless.transitions]]
    weights = np.random.default_rng(0).uniform(-0.5, 1, (scores, nodes, edgeless.timing.stages))
    weights[..., 0] = 0
    return replace(edgeless, parents=parents, scores=weights, timing=TIMINGS[timing](edgeless.timing))


def check_against_matrix(problem, scores=0, kept=None, timings=TIMINGS):
    rows = intervals_of(problem)
    for timing in timings:
        structure = every_edge(problem, scores * (timing == "prediction"), timing)
        structure = structure if kept is None else structure.keeping(kept(structure))
        coefficients = problem.crude(structure) + np.random.default_rng(0).normal(0, 0.1, structure.size)
        objective, wanted = problem.exact.on(structure), range(len(structure.transitions))
        fits, gradient = objective.score(coefficients, wanted)
        assert objective.group_scores(coefficients, 3).sum(axis=0) == pytest.approx(gradient, rel=1e-4, abs=1e-2)
        found = zip(regressions(problem, structure, rows), objective.information(coefficients, wanted), strict=True)
        for owner, ((design, years, observed), matrix) in enumerate(found):
            indices = slice(*structure.starts[owner : owner + 2])
            expected = years * np.exp(design @ coefficients[indices])
            assert fits[owner] == pytest.approx(observed @ coefficients[indices] - expected.sum(), rel=1e-5)
            assert gradient[indices] == pytest.approx(observed - expected @ design, abs=1e-5 * len(design))
            assert matrix == pytest.approx((design.T * expected) @ design, rel=1e-5, abs=1e-4)
    check_counts(problem, rows)


def check_counts(problem, rows):
    structure, counts = every_edge(problem), problem.exact.counts
    at_risk, has, window, changes = (np.stack(rows[name]) for name in ("at_risk", "has", "window", "changes"))
    events, stage = (
        (changes * at_risk)[:, structure.edge_transition],
        np.where(window == LONG_STANDING, 1, 2 + window) * has,
    )
    assert counts.events.tolist() == (changes * at_risk).sum(axis=0).tolist()
    assert counts.people.tolist() == pd.DataFrame(changes * at_risk).groupby(rows["person"]).any().sum().tolist()
    edges = problem.exact.edge_counts(structure)
    for each in range(1, structure.timing.stages):
        within = events * (stage == each)[:, structure.edge_parent]
        assert edges.events[:, each].tolist() == within.sum(axis=0).tolist()
        assert edges.people[:, each].tolist() == pd.DataFrame(within).groupby(rows["person"]).any().sum().tolist()
        assert counts.years_in[:, each] == pytest.approx(rows["years"].to_numpy() @ (stage == each), rel=1e-5, abs=1e-4)
    ties = (events * changes[:, structure.edge_parent]).sum(axis=0) * structure.timing.ties
    assert edges.events[:, -1].tolist() == ties.tolist()
    by_phase = counts.pair_events[structure.edge_transition, structure.edge_parent]
    assert by_phase.sum(axis=1).tolist() == (edges.events_after + ties / 2).tolist()

    expected = expected_by_phase(problem.exact, structure, problem.crude(structure))[0]
    exposed = (rows["years"].to_numpy() * at_risk.T * counts.crude_rates()[:, None])[structure.edge_transition].T
    phase = np.where(window == LONG_STANDING, 2, window >= structure.timing.apart)
    literal = [(exposed * (has & (phase == each))[:, structure.edge_parent]).sum(axis=0) for each in range(3)]
    assert expected == pytest.approx(np.transpose(literal), rel=1e-4, abs=1e-3)


def as_dates(events, people):
    birth = pd.Timestamp("2005-01-01") - pd.to_timedelta((people["start_age"] * 365.25).round() + people.index, "D")

    def dated(ages, owners):
        return birth[owners].to_numpy() + pd.to_timedelta((ages * 365.25).round(), "D")

    times = {name: dated(people[f"{name}_age"], people.index) for name in ("start", "end", "death")}
    dates = {"date": dated(events["age"], events["person"]), "resolved": dated(events["resolved"], events["person"])}
    kept = events.assign(**dates).drop(columns="age").query("date != resolved")
    return kept, people[["person", "sex", "bmi"]].assign(birth=birth, **times)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"covariates": "age * sex + spline(bmi)", "modifiers": "age:bmi", "lag": 0.1},
        {"covariates": "age + year + sex", "modifiers": "year", "windows": "none"},
    ],
)
def test_kernels_match_the_design_matrix(given):
    check_against_matrix(problem_of(cohort_of(*as_dates(*small_tables(400)), washout=0.5), **given), scores=2)


def test_more_scores_than_a_vector_holds():
    check_against_matrix(problem_of(cohort_of(*small_tables(300))), scores=BLOCK + 3, timings=["prediction"])


def test_batches_pass_over_conditions_that_do_not_concern_them(monkeypatch):
    monkeypatch.setattr(poisson, "LARGEST_BATCH", 20)
    monkeypatch.setattr(poisson, "_MATRICES_AT_ONCE", 12)
    problem = problem_of(cohort_of(*simulate_events(planted_network(30), 250), small_count=0))
    check_against_matrix(problem, scores=1, kept=lambda structure: structure.edge_parent % 7 == 0)


def test_a_levelled_score_and_a_rescaled_information_are_those_at_the_new_intercepts():
    problem = problem_of(cohort_of(*small_tables(400)))
    structure = every_edge(problem)
    objective, wanted = problem.exact.on(structure), list(range(len(structure.transitions)))
    start = problem.crude(structure) + np.random.default_rng(0).normal(0, 0.3, structure.size)
    moved, prior = start.copy(), weak_prior(problem, structure)
    fit, gradient = objective.levelled(moved, wanted, *objective.score(start, wanted), prior)
    assert np.append(fit, gradient) == pytest.approx(np.append(*objective.score(moved, wanted)), rel=1e-5, abs=1e-2)
    assert gradient[structure.starts[:-1]] == pytest.approx(0, abs=0.05)
    matrices = zip(objective.information(start, wanted), objective.information(moved, wanted), strict=True)
    for ends, (before, after) in zip(pairwise(structure.starts), matrices, strict=True):
        assert objective.rescaled(before, slice(*ends), gradient) == pytest.approx(after, rel=1e-3, abs=1e-3)


def test_a_rescaled_information_keeps_collinear_columns_so():
    events, people = small_tables(400)
    events = events.assign(code=events["code"].map({"asthma": "J45", "back": "M54", "colitis": "N40"}))
    problem = problem_of(cohort_of(events, people), covariates="sex", windows="none")
    structure = every_edge(problem)
    objective, wanted = problem.exact.on(structure), range(len(structure.transitions))
    start = problem.crude(structure)
    gradient = objective.score(start + np.random.default_rng(0).normal(0, 0.3, structure.size), wanted)[1]
    flat = []
    for ends, before in zip(pairwise(structure.starts), objective.information(start, wanted), strict=True):
        sizes, directions = np.linalg.eigh(before)
        flat.append(unknown := directions[:, sizes < 1e-6 * sizes[-1]])
        assert objective.rescaled(before, slice(*ends), gradient) @ unknown == pytest.approx(0, abs=1e-3)
    assert any(each.size for each in flat)


def test_collapsed_patterns_match_the_design_matrix():
    problem = problem_of(cohort_of(*small_tables(3200)), covariates="sex", lag=0.3, windows="none")
    assert len(problem.exact.collapsed.steps.cell) < 500
    check_against_matrix(problem, scores=1)


def test_a_condition_of_one_sex_leaves_the_other_out():
    events, people = small_tables(400)
    events = events.assign(code=events["code"].map({"asthma": "J45", "back": "M54", "colitis": "N40"}))
    problem = problem_of(cohort_of(events, people))
    assert "M" in problem.nodes["sex"].tolist()
    check_against_matrix(problem)


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 5), st.sampled_from(["aa", "bb", "cc"]), st.integers(98, 120).map(lambda half: half / 2)
        ),
        min_size=12,
        max_size=30,
    ),
    st.sampled_from([0.0, 1.0]),
)
def test_ties_gaps_and_deaths_on_a_day_of_diagnosis(records, lag):
    periods = [(person, start, end) for person in range(6) for start, end in ((50, 53), (55, 58))]
    people = pd.DataFrame(periods, columns=["person", "start_age", "end_age"])
    people["death_age"] = np.where(people["person"] < 3, 58, np.nan)
    cohort = cohort_of(pd.DataFrame(records, columns=["person", "code", "age"]), people, small_count=0)
    try:
        problem = problem_of(cohort, covariates="1", lag=lag, windows=(1, 3))
    except TooLittleData:
        assert not cohort.people_with.any()
    else:
        check_against_matrix(problem, scores=1)


def model_structure(problem, model):
    structure, parents = every_edge(problem), model.network_.parents
    fitted = set(zip(parents.transition, parents.parent, strict=True))
    return structure.keeping(
        np.array([edge in fitted for edge in zip(structure.edge_transition, structure.edge_parent, strict=True)])
    )


def test_an_unpenalised_fit_matches_statsmodels():
    cohort = cohort_of(*small_tables(1500), small_count=0)
    given = {"covariates": "age + sex + bmi", "penalty": 0, "stability_draws": 0, "windows": "none"}
    model, problem = mm.FunctionalCTBN(**given).fit(cohort), problem_of(cohort, **given)
    rows, structure = intervals_of(problem), model_structure(problem, model)
    both = zip(event_counts(structure, rows), regressions(problem, structure, rows), strict=True)
    fits = [sm.GLM(counts, design, sm.families.Poisson(), exposure=years).fit() for counts, (design, years, _) in both]
    found = model.coefficients_
    assert found["estimate"].to_numpy() == pytest.approx(np.concatenate([fit.params for fit in fits]), abs=2e-4)
    assert found["standard_error"].to_numpy() == pytest.approx(np.concatenate([fit.bse for fit in fits]), rel=0.05)


def sample_few(monkeypatch):
    for name, value in {"_HOLDERS": 200, "_PEOPLE": 600, "_LARGEST_SHARE": 1}.items():
        monkeypatch.setattr(sample, name, value)


def test_the_rough_gradient_is_unbiased(monkeypatch):
    sample_few(monkeypatch)
    problem = problem_of(cohort_of(*small_tables(3000)), covariates="age + bmi")
    structure, wanted = every_edge(problem), range(len(problem.edgeless.transitions))
    at = problem.crude(structure) + np.random.default_rng(0).normal(0, 0.2, structure.size)
    redrawn = (ExactTimes.of(problem.cohort, problem.frame, structure.timing, seed).on(structure) for seed in range(40))
    errors = np.array([each.score(at, wanted, roughly=True)[1] - each.score(at, wanted)[1] for each in redrawn])
    errors = errors[:, errors.std(axis=0) > 1e-3]
    scores = errors.mean(axis=0) / errors.std(axis=0) * np.sqrt(len(errors))
    assert np.abs(scores).max() < 4.5
    assert 0.5 < scores.std() < 1.5


def test_people_are_drawn_by_their_rarest_condition_and_by_how_many_they_have():
    problem = problem_of(cohort_of(*small_tables(300)))
    steps = problem.exact.parts[0].load().steps
    chances = np.random.default_rng(0).random((problem.frame.nodes + 1, problem.edgeless.timing.stages), np.float32)
    chances[-1] = 0
    for person, found in enumerate(sample._arrivals(steps, chances).T):
        own = slice(*steps.offsets[person : person + 2])
        moves = zip(steps.node[own], *stages_of_move(steps.move[own]), strict=True)
        begun = [chances[node, after] for node, before, after in moves if not before and after]
        assert found.tolist() == [max(begun, default=0), len(begun)]


def information_of(problem, structure, coefficients):
    return problem.exact.on(structure).information(coefficients, range(len(structure.transitions)))


def test_the_sampled_information_is_close_even_for_a_rare_level_and_a_steep_rate(monkeypatch):
    events, people = small_tables(12_000)
    people = people.assign(site=np.where(people.index < 40, "rare", "usual"))
    problem = problem_of(cohort_of(events, people), covariates="age + bmi + site", modifiers="age")
    structure = every_edge(problem)
    steep = problem.crude(structure)
    steep[structure.edge_indices[:, 1]] = steep[structure.free_indices[:, 1]] = 1

    def errors(most_exact):
        monkeypatch.setattr(information, "_EXACT_POINTS", most_exact)
        objective, blocks = problem.exact.on(structure), [slice(*ends) for ends in pairwise(structure.starts)]
        found = [
            objective.rescaled(matrix, block, objective.score(at, range(len(blocks)))[1])
            for at in (problem.crude(structure), steep)
            for matrix, block in zip(information_of(problem, structure, at), blocks, strict=True)
        ]
        return np.sqrt(np.concatenate([np.linalg.inv(matrix).diagonal() for matrix in found]))

    assert 0 < np.abs(errors(0) / errors(10**9) - 1).max() < 0.05


def test_the_sampled_information_is_unbiased(monkeypatch):
    cohort = cohort_of(*small_tables(3000))
    problem = problem_of(cohort, covariates="age + bmi")
    structure = every_edge(problem, scores=1)
    coefficients = problem.crude(structure) + np.random.default_rng(0).normal(0, 0.2, structure.size)
    exact = np.concatenate(information_of(problem, structure, coefficients), axis=None)
    for name, value in {"_EXACT_POINTS": 0, "_FEWEST_POINTS": 100, "_MOST_POINTS": 100}.items():
        monkeypatch.setattr(information, name, value)
    monkeypatch.setattr(batch, "_POINTS_AT_ONCE", 500)
    sample_few(monkeypatch)
    redrawn = (ExactTimes.of(cohort, problem.frame, problem.exact.timing, seed) for seed in range(60))
    found = np.array(
        [
            np.concatenate(information_of(replace(problem, exact=each), structure, coefficients), axis=None)
            for each in redrawn
        ]
    )
    common = (found != 0).all(axis=0)  # Two short windows seldom overlap, so their mean is far from normal.
    scores = (found.mean(axis=0) - exact)[common] / found.std(axis=0)[common] * np.sqrt(len(found))
    assert np.abs(scores).max() < 4.5
    assert 0.7 < scores.std() < 1.3


def test_the_few_who_can_remit_are_all_sampled(monkeypatch):
    events, people = small_tables(6000)
    rare = events.query("code == 'asthma' and resolved > age").head(25).assign(code="rare")
    problem = problem_of(
        cohort_of(pd.concat([events.query("code == 'colitis'"), rare]), people), covariates="sex + bmi"
    )
    at, owner = problem.crude(problem.edgeless), problem.edgeless.transitions.tolist().index(3)
    exact = information_of(problem, problem.edgeless, at)[owner]
    for name, value in {"_EXACT_POINTS": 0, "_FEWEST_POINTS": 20, "_MOST_POINTS": 20}.items():
        monkeypatch.setattr(information, name, value)
    sample_few(monkeypatch)
    problem = problem_of(problem.cohort, covariates="sex + bmi")
    assert not problem.exact.sample.is_everybody
    assert information_of(problem, problem.edgeless, at)[owner].diagonal() == pytest.approx(exact.diagonal(), rel=0.02)


def test_transitions_with_the_same_parents_share_a_block():
    kind = np.random.default_rng(0).permutation(np.arange(3 * BLOCK) % 3)
    structure = Structure(
        Transitions(len(kind)), np.arange(len(kind)), [np.arange(4) + 3 * each for each in kind], 1, 1
    )
    order = batch.sharing_parents(structure)
    assert sorted(order) == list(range(len(kind)))
    assert not np.ptp(kind[order].reshape(3, BLOCK), axis=1).any()


def test_the_vector_exponential():
    values = np.linspace(-40, 20, 601, dtype=np.float32)
    found, in_place = (
        np.repeat(values, BLOCK).reshape(-1, BLOCK),
        numba.njit(lambda row: store(row, 0, exp(load(row, 0)))),
    )
    for row in found:
        in_place(row)
    assert found[:, -1] == pytest.approx(np.exp(values.astype(float)), rel=5e-7, abs=0)
    one_by_one = numba.njit(lambda value: exp(value), fastmath=True)
    assert list(map(one_by_one, values)) == pytest.approx(np.exp(values.astype(float)), rel=5e-7, abs=0)
