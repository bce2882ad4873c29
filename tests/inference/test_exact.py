import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from multimorbid.inference import Predictor
from multimorbid.network import written_network
from tests.inference.literal import Literal
from tests.inference.networks import PROFILE, random_network, tangled, with_joint_effects

pytestmark = pytest.mark.kernels

LATER = {1.5: {"a": True}, 4: {"b": True, "c": False}}


def test_matches_pyagrum(data):
    reference = json.loads((data / "reference" / "pyagrum_cycle.json").read_text())
    onset, remission, ratios = {}, {}, {}
    for child, parents in reference["parents"].items():
        matrices = {state: reference["cims"][child][str(state)] for state in product((0, 1), repeat=len(parents))}
        (_, onset[child]), (remission[child], _) = matrices[(0,) * len(parents)]
        for parent in parents:
            (_, up), (down, _) = matrices[tuple(int(other == parent) for other in parents)]
            ratios |= {(parent, child): up / onset[child], (parent, child, "remission"): down / remission[child]}
    model = Predictor(written_network(onset, remission=remission, hazard_ratios=ratios))
    risks = model.risk(unknown=list(onset), years=[1, 5])
    expected = [reference["marginals"][f"{row.years:g}"][row.condition][1] for row in risks.itertuples()]
    np.testing.assert_allclose(risks["present"], expected, rtol=0, atol=1e-10)


def test_illness_and_death_in_closed_form():
    onset, well, ill, t = 0.2, 0.05, 0.15, np.array([0, 0.5, 3, 40])
    model = Predictor(written_network({"a": onset}, death=well, hazard_ratios={("a", "death"): ill / well}))
    risks = model.risk(years=t).set_index("condition")
    healthy = np.exp(-(onset + well) * t)
    present = onset / (onset + well - ill) * (np.exp(-ill * t) - healthy)
    np.testing.assert_allclose(risks.loc["a", "present"], present, atol=1e-10)
    np.testing.assert_allclose(risks.loc["a", "ever"], onset / (onset + well) * (1 - healthy), atol=1e-10)
    np.testing.assert_allclose(risks.loc["death", "ever"], 1 - healthy - present, atol=1e-10)
    spent = onset / (onset + well - ill) * (-np.expm1(-ill * t) / ill - (1 - healthy) / (onset + well))
    np.testing.assert_allclose(
        model.expected_years(years=t).query("condition == 'a'")["expected_years"], spent, atol=1e-9
    )
    first = model.next_conditions(years=3)
    assert list(first["condition"]) == ["a", "death"]
    np.testing.assert_allclose(first["probability"], np.array([onset, well]) / (onset + well) * (1 - healthy[2]))


def test_ageing_follows_gompertz():
    model = Predictor(written_network({"a": 0.02}, death=0.01, slopes={"age": {"a": 0.03, "death": 0.1}}))
    risks = model.risk(profile={"age": 60}, years=20).set_index("condition")["ever"]

    def alive(t):
        return np.exp(-0.1 * np.expm1(0.1 * t))

    onset = quad(lambda t: 0.02 * np.exp(0.03 * t - 0.02 / 0.03 * np.expm1(0.03 * t)) * alive(t), 0, 20)[0]
    assert risks["death"] == pytest.approx(1 - alive(20), abs=1e-7)
    assert risks["a"] == pytest.approx(onset, abs=1e-7)


@pytest.mark.parametrize("network", [tangled(), tangled(remission=False), with_joint_effects()])
@pytest.mark.parametrize("later", [None, LATER, {3: {"death": True}}])
def test_marginals_match_the_literal_process(network, later):
    literal = Literal(network, PROFILE)
    have = [] if later else ["c"]
    risks = Predictor(network).risk(have, PROFILE, [2.25, 5], given=later)
    for years, rows in risks.groupby("years"):
        expected = literal.marginals(literal.start(have), years, later)
        np.testing.assert_allclose(rows[["present", "ever"]].T, expected, atol=3e-5)
    assert not risks["error"].any()


def test_joint_events_at_two_times():
    literal, model = Literal(tangled(), PROFILE), Predictor(tangled())
    event, later = {1: {"a": True, "b": False}, 3: {"b": True}}, {3: {"c": False}}

    def chance(observations):
        return literal.chance(literal.start(["c"]), observations)[0].sum()

    assert model.probability(event, ["c"], PROFILE)["probability"] == pytest.approx(chance(event), abs=1e-5)
    both = chance(event | {3: {"b": True, "c": False}}) / chance(later)
    assert model.probability(event, ["c"], PROFILE, given=later)["probability"] == pytest.approx(both, abs=1e-5)
    assert model.probability({3: {"c": True}}, ["c"], PROFILE, given=later)["probability"] == 0


def test_very_fast_rates_do_not_underflow():
    risks = Predictor(written_network({"a": 300}, remission={"a": 100})).risk(years=10)
    assert risks["present"].item() == pytest.approx(0.75)


@settings(max_examples=25)
@given(st.integers(1, 6), st.integers(0, 1000), st.booleans())
def test_risks_are_coherent(count, seed, remission):
    risks = Predictor(random_network(count, seed, remission)).risk(["c0"], {"age": 50}, [0, 1, 7])
    present, ever = (risks[name].to_numpy().reshape(-1, 3) for name in ("present", "ever"))
    assert list(ever[:, 0]) == [1] + [0] * count
    assert (np.diff(ever) > -1e-10).all()
    assert (present <= ever).all()
    assert (present[:-1] + ever[-1] <= 1 + 1e-10).all()
