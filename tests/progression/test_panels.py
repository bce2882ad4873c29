import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

import multimorbid as mm
from multimorbid.network import written_network
from multimorbid.progression.estimates import Estimate
from multimorbid.progression.predictor import network_of
from multimorbid.progression.priors import weak_prior
from multimorbid.simulation.network import relapsing_network, simulate_panel
from tests.progression.cohorts import against_truth, panel_of, problem_of, recovery, small_panel
from tests.progression.test_exact_times import every_edge

CONDITIONS = ["asthma", "back", "colitis"]


def with_gaps(visits):
    rng = np.random.default_rng(0)
    flags = visits[CONDITIONS].astype(float).mask(rng.random((len(visits), 3)) < 0.15)
    first = ~visits["person"].duplicated()
    return visits.assign(**flags.where(~first, visits[CONDITIONS], axis=0))[first | (rng.random(len(visits)) < 0.8)]


def literal_log_likelihood(network, visits, people):
    states, total = np.array(list(product([0, 1], repeat=3))), 0.0
    for person, seen in visits.groupby("person"):
        life = people.loc[person]
        rates = network.rates(people.loc[[person] * len(states), ["sex"]], states) + 1e-9 * ~network.possible
        intensity = np.zeros((8, 8))
        for state, node in product(range(8), range(3)):
            intensity[state, state ^ (4 >> node)] = rates[state, node + 3 * states[state, node]]
        intensity -= np.diag(intensity.sum(axis=1) + rates[:, -1])
        ages, flags = [*seen["age"], life["end_age"]], [*seen[CONDITIONS].to_numpy(float), np.full(3, np.nan)]
        chances = (states == flags[0]).all(axis=1).astype(float)
        for years, flag in zip(np.diff(ages), flags[1:], strict=True):
            chances = chances @ expm(intensity * years) * ((states == flag) | np.isnan(flag)).all(axis=1)
        total += np.log(chances @ (rates[:, -1] if life["death_age"] > 0 else np.ones(8)))
    return total


def at_random(problem, scores):
    structure = every_edge(problem, scores)
    return structure, problem.crude(structure) + np.random.default_rng(0).normal(0, 0.2, structure.size)


@pytest.mark.kernels
def test_the_joint_likelihood_is_the_matrix_exponential():
    visits, people = small_panel(400, jitter=0.5)
    visits = with_gaps(visits)
    problem = problem_of(panel_of(visits, people), covariates="sex")
    structure, coefficients = at_random(problem, 2)
    covariances = [np.eye(size) for size in np.diff(structure.starts)]
    network = network_of(
        problem.frame,
        problem.nodes,
        Estimate(weak_prior(problem, structure), coefficients.round(6), covariances, np.nan),
    )
    fit = problem.likelihood.on(structure).score(coefficients.round(6), [0])[0]
    assert fit.sum() == pytest.approx(literal_log_likelihood(network, visits, people), abs=1e-3)


@pytest.mark.parametrize("method", ["joint", "two-state"])
def test_gradients_match_differences(method):
    visits, people = small_panel(400, jitter=0.5)
    problem = problem_of(panel_of(with_gaps(visits), people), panel_likelihood=method)
    structure, coefficients = at_random(problem, 1)
    objective = problem.likelihood.on(structure)
    wanted = range(len(objective.blocks) - 1)
    gradient = objective.score(coefficients, wanted)[1]
    assert objective.group_scores(coefficients, 4).sum(axis=0) == pytest.approx(gradient, abs=1e-6)
    for step in np.random.default_rng(1).normal(0, 1e-5, (4, structure.size)):
        ahead, behind = (objective.score(coefficients + sign * step, wanted)[0].sum() for sign in (1, -1))
        assert (ahead - behind) / 2 == pytest.approx(gradient @ step, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "covariates", "method"),
    [
        ("cav_alive_binary", "1", "joint"),
        ("cav_alive_binary", "1", "two-state"),
        ("cav_alive_binary_sex", "sex", "joint"),
        ("cav_alive_binary_sex", "sex", "two-state"),
        ("cav_illness_death", "1", "joint"),
    ],
)
def test_matches_r_msm(data, name, covariates, method):
    reference = json.loads((data / "reference" / "msm.json").read_text())[name]
    cav = pd.read_csv(data / "msm_panels" / "cav.csv.gz").rename(columns={"PTNUM": "person"})
    cav["age"] = cav["years"] + 20
    visits = cav[cav["state"] < 4].assign(ill=lambda rows: (rows["state"] > 1).astype(int))[["person", "age", "ill"]]
    people = cav.groupby("person").agg(sex=("sex", lambda sex: "MF"[sex.iloc[0]]))
    if name == "cav_illness_death":
        people = people.assign(start_age=20, end_age=cav.groupby("person")["age"].max())
        people["death_age"] = cav[cav["state"] == 4].set_index("person")["age"]
    cohort = panel_of(visits, people.reset_index(), small_count=0)
    model = mm.FunctionalCTBN(covariates=covariates, penalty=0, panel_likelihood=method).fit(cohort)

    assert -2 * model.log_likelihood_ == pytest.approx(reference["m2ll"], abs=1e-3)
    rates = model.network_.rates(pd.DataFrame({"sex": ["M", "M", "F", "F"]}), [[0], [1], [0], [1]])
    intensity = np.array(reference["Q_at_cov0"])
    assert [rates[0, 0], rates[1, 1]] == pytest.approx([intensity[0, 1], intensity[1, 0]], rel=1e-3)
    if name == "cav_illness_death":
        assert rates[:2, 2] == pytest.approx(intensity[:2, 2], rel=1e-3)
        classic = mm.ClassicCTBN().fit(cohort).rates_["rate"].to_numpy()
        assert classic == pytest.approx(intensity[[0, 1, 0, 1], [1, 0, 2, 2]], rel=2e-3)
    for ratios in reference["loghr"].values():
        found = np.log([rates[2, 0] / rates[0, 0], rates[3, 1] / rates[1, 1]])
        assert found == pytest.approx([ratios[0][1], ratios[1][0]], abs=2e-3)


def test_conditions_that_come_and_go_between_yearly_visits():
    network = relapsing_network()
    cohort = panel_of(*simulate_panel(network, 60_000, visits=5))
    worst = {}
    for method in ("auto", "two-state", "exact-times"):
        model = mm.FunctionalCTBN(covariates="sex", panel_likelihood=method).fit(cohort)
        edges = against_truth(model, network)
        assert recovery(edges)["recall"] == 1
        worst[method] = np.log(edges["hazard_ratio"] / edges["truth"]).abs().max()
    assert worst == pytest.approx({"auto": 0, "two-state": 0, "exact-times": 0.43}, abs=0.1)


@pytest.mark.parametrize(("onset", "remission"), [(0.04, 0.0), (0.15, 0.7)])
def test_above_eight_conditions_strong_ratios_are_recovered_without_shortcuts(onset, remission):
    names = [f"cond{number}" for number in range(9)]
    ratios = {(0, 1): 6, (1, 2): 6, (3, 4): 6, (4, 3): 2, (5, 6): 1 / 3}
    network = written_network(
        dict.fromkeys(names, onset),
        remission=dict.fromkeys(names, remission),
        death=0.02,
        hazard_ratios={(names[a], names[b]): ratio for (a, b), ratio in ratios.items()} | {(names[7], "death"): 6},
    )
    model = mm.FunctionalCTBN(covariates="1", stability_draws=0, predict_with="refit", false_edges=0.01)
    edges = against_truth(model.fit(panel_of(*simulate_panel(network, 25_000, seed=1))), network)
    assert model.likelihood_ == "two-state"
    assert len(edges) == len(edges.dropna(subset=["truth", "hazard_ratio"]))
    scores = np.log(edges["hazard_ratio"] / edges["truth"]) / np.log(edges["high"] / edges["hazard_ratio"]) * 1.96
    assert np.abs(scores).max() < 3


@pytest.mark.parametrize("method", ["joint", "two-state"])
def test_panel_intervals_cover(method):
    network = written_network(
        {"aa": 0.2, "bb": 0.2}, remission={"aa": 0.5, "bb": 0.5}, hazard_ratios={("aa", "bb"): 2.0}
    )
    visits, people = simulate_panel(network, 40_000, visits=4)
    cohort = panel_of(visits, people.assign(study=people.index % 40))
    model = mm.FunctionalCTBN(covariates="1", penalty=0, panel_likelihood=method, stability_draws=0)
    edges = pd.concat(against_truth(model.fit(cohort.where("study", study)), network) for study in range(40))
    assert 0.9 <= recovery(edges.reset_index())["coverage_of_selected"] <= 0.99


def test_many_conditions_use_the_approximation_and_say_so(data):
    cohort = mm.Cohort.from_records(mm.read(data / "synpuf_chronic_panel"))
    model = mm.FunctionalCTBN().fit(cohort)
    assert model.likelihood_ == "two-state"
    assert any("one condition at a time" in note for note in model.notes_)
    assert not any("converge" in note for note in model.notes_)
    assert np.isfinite(model.edges_[["hazard_ratio", "low", "high"]]).all(axis=None)
    assert {"onset", "remission"} == set(model.edges_["transition"])
