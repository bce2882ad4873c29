"""Effects that depend on the time since a diagnosis, made before the prediction or after it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

import multimorbid as mm
from multimorbid.inference import People, Predictor, carry_forward, people_at
from multimorbid.network import written_network
from tests.inference.literal import Literal
from tests.inference.literal_paths import literal_risks
from tests.inference.networks import PROFILE, WINDOWS, fading, tangled, with_scores

YEARS = [0.5, 4]
CASES = [(False, {}), (False, {"c": 0.1, "a": 0.8}), (True, {"a": 0.0})]


@cache
def twin(case):
    remission, have = CASES[case]
    return literal_risks(fading(remission), PROFILE, have, YEARS, size=30_000, step=0.25)


def by_years(table):
    return table[["present", "ever"]].to_numpy(float).reshape(-1, len(YEARS), 2).T


@pytest.mark.parametrize("case", range(len(CASES)))
@pytest.mark.kernels
def test_every_way_of_asking_agrees_with_the_literal_process(case):
    (remission, have), (expected, error) = CASES[case], twin(case)
    model, size = Predictor(fading(remission)), 30_000
    row = PROFILE | {"have": ";".join(f"{name}@{since}" for name, since in have.items())}
    events, people = model.simulate(pd.DataFrame(row, index=range(size)), years=4)
    died = (people["death_age"] - PROFILE["age"]).to_numpy()
    first = events.groupby(["code", "person"])["age"].min() - PROFILE["age"]
    simulated = [[*((first <= years).groupby("code").sum() / size), np.mean(died <= years)] for years in YEARS]
    assert np.abs((simulated - expected[1]) / error[1]).max() < 4 * np.sqrt(2)

    since = np.tile([have.get(name, np.nan) for name in "abc"], (size, 1))
    starts = People({name: np.full(size, value) for name, value in PROFILE.items()}, since)
    alive, present = carry_forward(model.network_, starts, np.array(YEARS), 0)
    carried = np.column_stack([(alive[..., None] * present).mean(axis=1), 1 - alive.mean(axis=1)])
    assert np.abs((carried - expected[0]) / error[0]).max() < 4 * np.sqrt(2)

    for table in (
        model.risk(have, PROFILE, YEARS),
        model.risk(have, PROFILE, YEARS, given={0: {"b": False}}),
        model.predict(pd.DataFrame([row]), YEARS, samples=20_000),
    ):
        spread = np.hypot(error, table["error"].to_numpy().reshape(-1, len(YEARS)).T)
        assert np.abs((by_years(table) - expected) / spread).max() < 4
        assert spread.max() < 0.02


def arrest(first_ratio=300.0):
    edge = "arrest", "death"
    return written_network(
        {"arrest": 0.02},
        death=0.01,
        hazard_ratios={edge: 1.5},
        windows=WINDOWS,
        early_ratios={edge: (first_ratio, 4, 2)},
    )


def survival(since, years, first_ratio=300.0):
    spent = np.diff(np.clip([0, *WINDOWS, np.inf], since, since + years))
    return np.exp(-0.01 * spent @ [first_ratio, 4, 2, 1.5])


@pytest.mark.parametrize("since", [0, 0.1, 0.25, 2.5, 8])
def test_risks_are_exact_once_every_onset_that_matters_has_happened(since):
    model = Predictor(arrest())
    death = model.risk(f"arrest@{since}", years=[0.05, 5], method="exact").query("condition == 'death'")
    np.testing.assert_allclose(death["ever"], [1 - survival(since, years) for years in (0.05, 5)], atol=1e-9)
    assert model.next_conditions({"arrest": since})["probability"].item() == pytest.approx(1 - survival(since, 5))
    lost = model.expected_years({"arrest": since}, years=2)["expected_years"].iloc[-1]
    assert lost == pytest.approx(quad(lambda t: 1 - survival(since, t), 0, 2, limit=200)[0], rel=1e-5)
    alive = model.probability({1: {"death": False}}, {"arrest": since})["probability"]
    assert alive == pytest.approx(survival(since, 1))


def test_a_later_onset_passes_through_its_windows():
    model = Predictor(arrest())
    survivors = quad(lambda t: 0.02 * np.exp(-0.03 * t) * survival(0, 5 - t), 0, 5, points=[2, 4, 4.75])[0]
    risks = model.risk(years=5)
    np.testing.assert_allclose(risks["present"], [survivors, 1 - np.exp(-0.15) - survivors], atol=3e-4)
    with pytest.raises(mm.InputError, match="Use sampling"):
        model.risk(method="exact")


def test_no_rate_is_above_once_a_day():
    model = Predictor(arrest(first_ratio=1e9))
    for method in ("exact", "sampling"):
        risk = model.risk("arrest@0", years=1 / 365.25, method=method)["ever"].iloc[-1]
        assert risk == pytest.approx(1 - np.exp(-1), rel=1e-4)


def test_several_scores_without_windows_stay_exact():
    coefficients = np.random.default_rng(1).uniform(-0.5, 1, (7, 2))
    network = with_scores(tangled(), [[0.5, 0.8, 0.3], [-0.9, 0.6, 0.2]], coefficients)
    literal, model = Literal(network, PROFILE), Predictor(network)
    for table in (model.risk("c@0", PROFILE, 3), model.predict(pd.DataFrame([PROFILE | {"have": "c"}]), 3)):
        np.testing.assert_allclose(table[["present", "ever"]].T, literal.marginals(literal.start("c"), 3), atol=3e-5)
        assert not table["error"].any()


def test_rates_and_contributions_follow_the_time_since_diagnosis():
    model = Predictor(fading())
    table = model.intensities("a@0.1,c", PROFILE, [0, 0.5, 4])
    for years, rows in table.groupby("years"):
        rates = model.network_.rates(pd.DataFrame([PROFILE]), [[1, 0, 1]], years, np.array([0.1 + years, 0, np.inf]))
        np.testing.assert_allclose(rows["rate"], rates[rates > 0])
    added = model.contributions("c@0,a@2", PROFILE, 1).set_index(["condition", "held"]).loc["death", "c"]
    both, without = (model.risk(have, PROFILE, 1)["ever"].iloc[-1] for have in ("c@0,a@2", "a@2"))
    assert added["difference"] == pytest.approx(both - without)


def test_every_spelling_of_a_time_means_the_same():
    model = Predictor(replace(fading(), labels=("Asthma, severe", "Back pain", "Cancer")))
    for have in ("Asthma, severe @ .5, c", ["A@0.5", "c"], {"a": 0.5, "Cancer": None}, "c@3;a@5e-1"):
        pd.testing.assert_frame_equal(model.intensities(have, PROFILE), model.intensities("a@0.5,c", PROFILE))
    tables = [
        {"have": ["a@0.5;c", "b@0"]},
        {"have": ["c, Asthma, severe@0.50", " Back pain @ 0 "]},
        {"have": [["a@.5", "c"], {"b": 0}]},
        {"a": [1, 0], "c": ["yes", "no"], "years_since_a": [0.5, None], "Years_since_B": ["", "0"]},
    ]
    first, *others = (model.predict(pd.DataFrame(table).assign(**PROFILE), 1) for table in tables)
    for other in others:
        pd.testing.assert_frame_equal(other, first)
    assert not first.equals(model.predict(pd.DataFrame({"have": ["a;c", "b"]}).assign(**PROFILE), 1))


@pytest.mark.parametrize(
    ("have", "message"),
    [
        ("a@-1", "years since it began"),
        ("a@2019", "years since it began.*'2019'"),
        ("a@soon", "years since it began"),
        ("a@", "years since it began"),
        ("d@1", "no condition 'd'"),
        ("a@0,5", "no condition '5'"),
    ],
)
def test_a_mistaken_time_gets_a_message(have, message):
    model = Predictor(fading())
    with pytest.raises(mm.InputError, match=message):
        model.risk(have, PROFILE)
    with pytest.raises(mm.InputError, match=f"row 2: .*{message}"):
        model.predict(pd.DataFrame({"have": ["b@1", have]}).assign(**PROFILE))


def test_records_give_what_was_known_by_each_age():
    events = pd.DataFrame({"person": 1, "code": ["old", "a", "b", "other"], "age": [40, 52, 55, 53]})
    people = pd.DataFrame({"person": [1], "start_age": 50, "end_age": 60, "sex": "F"})
    cohort = mm.Cohort.from_records(mm.read(events, people=people), washout=0, small_count=0)
    (shard,) = (shard for shard in (part.load() for part in cohort.shards) if len(shard))
    found = people_at(shard, np.zeros(3, int), np.array([51.0, 52, 56.5]), cohort, ["b", "a", "old", "lacking"])
    expected = [[np.nan, np.nan, np.inf, np.nan], [np.nan, 0, np.inf, np.nan], [1.5, 4.5, np.inf, np.nan]]
    np.testing.assert_array_equal(found.years_since, expected)
    assert [list(found.profiles[name]) for name in ("age", "entry_age", "sex")] == [[51, 52, 56.5], [50] * 3, ["F"] * 3]


@pytest.mark.parametrize("factor", [0, 0.5])
def test_one_onset_can_be_scaled(factor):
    network, rows = fading(), (pd.DataFrame([PROFILE]), [[1, 0, 0]])
    expected = network.rates(*rows) * np.where(np.arange(7) == 1, factor, 1)
    np.testing.assert_allclose(network.with_onset_scaled("b", factor).rates(*rows), expected)
