import numpy as np
import pandas as pd
import pytest
from scipy import stats

import multimorbid as mm
from multimorbid.settings.simulation import SimulationSettings
from multimorbid.simulation import draw_realistic, realistic_world, simulate_realistic
from multimorbid.simulation.realistic._thinning import live
from multimorbid.stages.simulate import simulate


def live_in_small_steps(random, level, slope, lasting, early, since, mortal_from, until, onset, step=0.01):
    for age in np.arange(since + step / 2, until, step):
        present = onset[:, :-1] < age
        faded = np.where(present, np.exp(np.minimum(onset[:, :-1] - age, 0) / 1.5), 0)
        rate = np.exp(level + slope * (age - 60) + present @ lasting + faded @ early)
        rate[:, -1] *= age > mortal_from
        happens = (random.random(onset.shape) < -np.expm1(-rate * step)) & (onset == np.inf)
        onset[happens & (onset[:, -1:] == np.inf)] = age


@pytest.mark.kernels
def test_thinning_agrees_with_small_steps():
    people, random = 20_000, np.random.default_rng(0)
    level, slope = np.log([0.1, 0.2, 0.05, 0.05, 0.03]), np.array([0.0, 0.1, -0.2, 0.05, 0.1])
    lasting, early = np.zeros((2, 4, 5))
    lasting[1, 2], lasting[2, 4], lasting[0, 3] = 0.7, 0.8, 0.4
    early[0, 1], early[1, 3], early[2, 3], early[3, 4] = 1.5, 2.0, 1.0, 2.0
    fast = np.full((people, 5), np.inf)
    fast[::2, 0] = 57.5
    slow = fast.copy()
    ages = (np.full(people, age) for age in (58.0, 59.0, 63.0))
    live(random, np.tile(level, (people, 1)), np.tile(slope, (people, 1)), lasting, early, *ages, fast)
    live_in_small_steps(random, level, slope, lasting, early, 58, 59, 63, slow)
    fast, slow = np.minimum(fast, 70), np.minimum(slow, 70)
    for measure in (lambda onset: onset, lambda onset: (onset - np.roll(onset, 1, axis=1)).round(1)):
        assert stats.ks_2samp(measure(fast), measure(slow)).pvalue.min() > 0.001


def test_the_world_has_the_edges_asked_for_and_features_switch_off_alone():
    world = realistic_world(hub=12)
    edges = world.edges.query("transition == 'onset'")
    pairs = set(zip(edges["parent"], edges["child"], strict=True))
    assert len(pairs) == 46
    assert sum((child, parent) in pairs for parent, child in pairs) == 4
    assert world.edges["fades"].mean() == 0.5
    parent, child, _, _, first, _ = edges[edges["fades"]].iloc[0]
    assert world.log_ratio(parent, child, [0, 1.5, 100]) == pytest.approx(np.log(first) * np.exp([0, -1, -np.inf]))
    plain = realistic_world(hub=12, frailty=0, fading=0)
    assert list(plain.loadings.index) == ["habit 1", "habit 2", "habit 3"]
    assert plain.loadings.equals(world.loadings.iloc[1:])
    assert plain.edges[["parent", "child"]].equals(world.edges[["parent", "child"]])


@pytest.mark.parametrize("visits", [0, 1.5])
def test_records_follow_onsets_by_the_wait_for_a_visit(visits):
    made = simulate_realistic(3_000, visits=visits)
    names = dict(zip(made.world.codes, made.world.conditions, strict=True))
    first = made.events.assign(condition=made.events["code"].map(names)).groupby(["person", "condition"])["date"].min()
    both = made.onsets.astype({"condition": str}).merge(first.reset_index(), how="outer").merge(made.people)
    recorded = (both["date"] - both["birth"]).dt.days / 365.25
    prevalent = both["age"] < made.hidden.loc[both["person"], "start"].to_numpy()
    assert both["age"].notna().all()
    assert (both["date"] == both["start"])[prevalent].all()
    assert not (both["date"] > both["end"]).any()
    assert (recorded - both["age"])[~prevalent].mean() == pytest.approx(0.6 if visits else 0, abs=0.1 * visits + 0.003)
    cohort = mm.Cohort.from_records(mm.read(made.events, people=made.people))
    assert cohort.has_contacts == bool(visits)


def test_true_risks_are_calibrated():
    made = simulate_realistic(4_000, 10, gamma_frailty=True, classes=1, drift=0.3, practices=0.3)
    hidden = made.hidden
    assert hidden["frailty"].skew() == pytest.approx(-0.64, abs=0.15)
    died = made.people["death"].notna().to_numpy()
    risks = made.true_risks(hidden.index, hidden["start"], [0, 0.5], samples=40)
    years = made.onsets["age"] - hidden.loc[made.onsets["person"], "start"].to_numpy()
    assert risks[:, 0].sum() == (years <= 0).sum()
    happened = years.between(0, 0.5).sum() + (died & (hidden["end"] - hidden["start"] <= 0.5)).sum()
    assert np.diff(risks, axis=1).sum() == pytest.approx(happened, abs=3 * np.sqrt(happened))


def test_a_long_list_of_conditions_gives_each_person_a_realistic_number():
    made = draw_realistic(realistic_world(142), 2_000, visit_rows=False)
    assert 6 < len(made.events) / 2_000 < 9


def test_the_stage_writes_the_same_cohort_and_its_truth(tmp_path):
    simulate(tmp_path, SimulationSettings(kind="realistic", people=300, conditions=12, habits=0, seed=3))
    made = simulate_realistic(300, 12, habits=0, seed=3)
    assert pd.read_csv(tmp_path / "events.csv")["code"].tolist() == made.events["code"].tolist()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "truth/edges.csv"), made.world.edges)
    assert set(pd.read_csv(tmp_path / "truth/liabilities.csv")["liability"]) == {"frailty"}
