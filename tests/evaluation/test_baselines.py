import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.evaluation.baselines.lrmcl import LRMCL
from multimorbid.evaluation.baselines.mtbn import MTBN, k2_search, tree_order
from multimorbid.evaluation.comparison import baseline_risks
from multimorbid.evaluation.landmarks import find_landmarks
from multimorbid.inference import Predictor
from multimorbid.network import written_network
from tests.evaluation.after_diagnosis import arrest_cohort
from tests.evaluation.cohorts import TRUTH, cohort_of, tables
from tests.inference.networks import random_network

MODELS = ["fctbn", "ctbn", "mtbn", "lrmcl", "boosting", "demographics"]


def panel_landmarks(flags, **covariates):
    """`flags` maps each condition to people × years."""
    people, years = next(iter(flags.values())).shape
    panel = pd.DataFrame({"person": np.repeat(np.arange(people), years), "age": np.tile(50 + np.arange(years), people)})
    panel = panel.assign(**{name: values.ravel().astype(int) for name, values in flags.items()})
    records = mm.read(panel, people=pd.DataFrame({"person": np.arange(people), **covariates}), format="panel")
    return find_landmarks(mm.Cohort.from_records(records), "entry", list(flags), np.arange(1.0, years))


def test_every_model_finds_planted_structure():
    cohort = cohort_of(*tables(8000))
    evaluation = mm.evaluate(cohort, models=MODELS, at=[55, 60, 65, 70, 75, 80], years=[1.5, 3])
    assert evaluation.table().shape == (2, 4 * len(MODELS))
    within = evaluation.scores.query("scope == 'new' and years == 3 and condition == 'b'").set_index("model")
    assert within.loc["demographics", "auc_within"] == pytest.approx(0.5)
    assert (within["auc_within"].drop("demographics") > 0.6).all()
    # The luck of those held out is the same for every model, the true one included.
    true = mm.evaluate(cohort.split(0.25)[1], saved_model=Predictor(TRUTH), at=[55, 60, 65, 70, 75, 80], years=3)
    fitted, best = (
        each.scores.query("scope == 'new' and years == 3")["observed_to_expected"] for each in (evaluation, true)
    )
    np.testing.assert_allclose(fitted.to_numpy().reshape(-1, 4) / best.to_numpy(), 1, atol=0.2)


def test_no_model_finds_anything_in_noise():
    noise = written_network({"a": 0.05, "b": 0.05}, death=0.02)
    summary = mm.evaluate(
        cohort_of(*tables(6000, network=noise)), models=MODELS, at=[55, 60, 65, 70, 75, 80], years=2
    ).summary
    np.testing.assert_allclose(summary.query("scope == 'new'")["auc"], 0.5, atol=0.035)


@pytest.mark.parametrize("name", ["mtbn", "lrmcl"])
def test_a_baseline_that_cannot_hold_the_conditions_says_so_before_any_fit(name, monkeypatch):
    monkeypatch.delattr(mm.FunctionalCTBN, "fit")
    with pytest.raises(mm.InputError, match=f"25 conditions for {name}"):
        mm.evaluate(cohort_of(*tables(2000, network=random_network(25, 0))), models=["fctbn", name])


def test_the_spanning_tree_follows_a_chain_and_k2_finds_its_link():
    rng = np.random.default_rng(0)
    values = np.zeros((4, 5000), np.int8)
    values[2] = rng.random(5000) < 0.5
    for before, node in ((2, 0), (0, 3), (3, 1)):
        values[node] = values[before] ^ (rng.random(5000) < 0.15)
    order = list(tree_order(values, np.ones(5000)))
    assert all(set(order[:place]) & {0: {2, 3}, 1: {3}, 2: {0}, 3: {0, 1}}[order[place]] for place in (1, 2, 3))
    node = k2_search(1, [0, 2, 3], values, np.ones(5000), np.zeros(5000, int), 1)
    assert node.parents == [3]
    np.testing.assert_allclose(node.chance, [[0.15, 0.85]], atol=0.02)


def test_mtbn_learns_a_dependence_that_skips_a_year():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 4000, 3)) < 0.5
    b[:, 2] = a[:, 0] ^ (rng.random(4000) < 0.1)
    landmarks = panel_landmarks({"a": a, "b": b})
    risks = MTBN([], 0).fit(landmarks).risks(landmarks)
    np.testing.assert_allclose(risks[1, 1], np.where(landmarks.have[:, 0], 0.9, 0.1), atol=0.03)
    np.testing.assert_allclose(risks[0, 1], 0.5, atol=0.04)


def test_lrmcl_recovers_two_chains_and_who_follows_which():
    rng, people = np.random.default_rng(0), 4000
    male = rng.random(people) < 0.5
    restless = rng.random(people) < np.where(male, 0.8, 0.2)
    flips = rng.random((people, 6)) < np.where(restless, 0.7, 0.05)[:, None]
    flips[:, 0] = rng.random(people) < 0.5
    landmarks = panel_landmarks({"a": flips.cumsum(axis=1) % 2}, sex=np.where(male, "M", "F"))
    risks = LRMCL(["sex"], 0).fit(landmarks).risks(landmarks)
    share = np.where(landmarks.profiles["sex"] == "M", 0.8, 0.2)
    for year in (1, 2, 3):
        changed = share * (1 - (-0.4) ** year) / 2 + (1 - share) * (1 - 0.9**year) / 2
        np.testing.assert_allclose(risks[year - 1, 0], np.abs(landmarks.have[:, 0] - changed), atol=0.03)


def test_boosting_learns_from_the_time_since_a_diagnosis():
    """Just after `arrest` most die, and years after it few do. Only its age tells the two apart."""
    train, test = arrest_cohort(20_000).split(0.3)
    landmarks = find_landmarks(test, "onset", ["arrest", "gout"], np.ones(1))
    risks = baseline_risks(train, ["age"], 0, "boosting", landmarks, np.array([[False, False, True]]))[0, -1]
    since = landmarks.years_since[:, 0]
    assert 0.65 < risks[since == 0].mean() < 0.9
    assert risks[since > 1].mean() < 0.15
