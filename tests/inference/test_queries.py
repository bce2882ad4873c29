from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace as with_fields

import multimorbid as mm
from multimorbid.inference import Predictor
from multimorbid.network import InitialState, written_network
from tests.inference.networks import PROFILE, random_network, tangled


@pytest.fixture(scope="module")
def model():
    network = tangled()
    design = with_fields(network.design, ranges={"age": (40.0, 80.0)}, typical={"age": 60.0, "sex": "F"})
    return Predictor(replace(network, design=design, labels=("Asthma", "Back pain", "Cancer"), sex=("", "", "M")))


def people_for(network, count):
    rng = np.random.default_rng(0)
    flags = pd.DataFrame(rng.random((count, len(network.conditions))) < 0.2, columns=network.conditions)
    ages = rng.choice(rng.uniform(40, 80, count // 3), count)  # People who share a profile share some work.
    return flags.assign(person=[f"p{row}" for row in rng.permutation(count)], age=ages)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"have": "astma"}, "no condition 'astma'. The nearest are: a Asthma"),
        ({"profile": {"sex": "X"}}, "knows no sex 'X'. The nearest are: [FM], [FM]"),
        ({"profile": {"agee": 50}}, "does not use 'agee'. A profile may give: age"),
        ({"profile": {"age": "old"}}, "age must be a number"),
        ({"profile": {"age": 95}}, "age from 40 to 80"),
        ({"have": "c", "profile": {"sex": "F"}}, "Only people of sex M"),
        ({"have": "a", "unknown": "a"}, "both"),
        ({"years": -1}, "Years ahead"),
        ({"have": "b", "given": {1: {"b": False}}}, "impossible"),
        ({"have": "b", "given": {1: {"b": False}}, "method": "sampling"}, "impossible"),
    ],
)
def test_mistakes_get_a_message(model, arguments, message):
    with pytest.raises(mm.InputError, match=message):
        model.risk(**arguments)


def test_a_code_is_pointed_to_its_block():
    blocks = Predictor(written_network({"E00-E07": 0.1, "E10-E14": 0.1, "I10-I15": 0.1}))
    with pytest.raises(mm.InputError, match="nearest are: E10-E14"):
        blocks.risk("e11.9")


def test_names_are_read_as_people_type_them(model):
    typed = model.risk("asthma, BACK PAIN", {"Age": "62.5", "sex": "male"})
    pd.testing.assert_frame_equal(typed, model.risk(["a", "b"], PROFILE))


def test_a_label_may_hold_a_comma_in_a_list_and_a_name_may_be_ignored():
    model = Predictor(replace(tangled(), labels=("Asthma, severe", "b", "c")))
    people = pd.DataFrame({"have": ["b; asthma, severe;rare, other", "a,b"]}).assign(**PROFILE)
    first, second = model.predict(people, 1, only=",", ignore="Rare, other")["ever"].to_numpy().reshape(2, -1)
    assert first.tolist() == second.tolist()


def test_going_past_the_data_and_assuming_a_value_are_said(model, caplog):
    risks = model.risk(profile={"age": 77}, years=[1, 5])
    assert list(risks["extrapolated"]) == [False, True] * 4
    assert "age 40 to 80" in caplog.text
    assert "sex=F" in caplog.text
    assert not risks.query("condition == 'c'")["ever"].any()


def test_unknown_conditions_are_weighted_by_the_initial_network():
    arcs = {"parent": np.array([0]), "child": np.array([1]), "weight": np.log([9.0])}
    initial = InitialState(order=np.arange(2), baseline=np.log([[0.25], [1 / 9]]), **arcs)
    risks = Predictor(replace(written_network({"a": 0.1, "b": 0.1}), initial=initial)).risk("b", unknown="a", years=0)
    assert risks["present"][0] == pytest.approx(0.2 * 0.5 / (0.2 * 0.5 + 0.8 * 0.1))


def test_many_unknown_conditions_are_drawn_and_weighted():
    network = random_network(20, 0, ageing=False)
    arcs = {"parent": np.array([1]), "child": np.array([0]), "weight": np.log([9.0])}
    initial = InitialState(order=np.arange(20)[::-1], baseline=np.log([[1 / 9]] + [[0.25]] * 19), **arcs)
    risks = Predictor(replace(network, initial=initial)).risk("c0", unknown=network.conditions[1:], years=0)
    np.testing.assert_allclose(risks["present"][:3], [1, 5 / 9, 0.2], atol=0.015)


def test_trajectories_are_risks_by_month(model):
    curves = model.trajectories("a", {"sex": "M"}, months=12, by={"age": [45, 70]})
    assert len(curves) == 2 * 4 * 13
    last = curves.query("age == 70 and month == 12")["ever"]
    np.testing.assert_allclose(last, model.risk("a", {"age": 70, "sex": "M"}, 1)["ever"], atol=1e-5)


def test_contributions_are_differences_of_risks(model):
    table = model.contributions("a,c", PROFILE, 5).set_index(["condition", "held"])
    with_both, without = (model.risk(have, PROFILE, 5).set_index("condition")["ever"] for have in ("a,c", "c"))
    assert table["difference"].idxmax() == ("b", "a")
    assert table.loc[("b", "a"), "difference"] == pytest.approx(with_both["b"] - without["b"])


def test_intensities_are_the_networks_rates(model):
    table = model.intensities("a", PROFILE, [0, 3]).query("years == 3")
    rates = model.network_.rates(pd.DataFrame([PROFILE]), [[True, False, False]], 3.0)[0]
    np.testing.assert_allclose(table["rate"], rates[rates > 0])


@pytest.mark.parametrize(
    "network",
    [
        random_network(4, 0, remission=True),
        random_network(10, 0, remission=True),
        random_network(10, 0),
        written_network({"a": 0.3, "b": 0.1}, remission={"a": 0.5}, death=0.05, slopes={"age": 0.05}),
    ],
    ids=["exact", "sampled with remission", "sampled", "independent"],
)
def test_a_table_of_people_gets_each_ones_own_risks(network):
    model, people = Predictor(network), people_for(network, 12)
    table = model.predict(people, [0, 1, 4], samples=512)
    alone = pd.concat(
        [
            model.risk([name for name in network.conditions if row[name]], {"age": row["age"]}, [0, 1, 4])
            for _, row in people.iterrows()
        ],
        ignore_index=True,
    )
    assert list(table["person"].unique()) == list(people["person"])
    assert list(table["condition"]) == list(alone["condition"])
    for name in ("present", "ever"):
        gap = (table[name] - alone[name]).abs()
        assert (gap < 2.4 * table["error"] + 1e-4).mean() > 0.92
        assert gap.max() < 0.05


def test_a_row_does_not_depend_on_the_others_or_on_threads():
    network = random_network(30, 0)
    model, people = Predictor(network), people_for(network, 1200)
    with mm.using(threads=3):
        whole = model.predict(people, 5, samples=8)
    with mm.using(threads=1):
        few = model.predict(people.iloc[[700, 3]], 5, samples=8)
    expected = whole["ever"].to_numpy().reshape(1200, -1)[[700, 3]].ravel()
    np.testing.assert_allclose(few["ever"], expected, rtol=1e-5)


def test_a_table_may_lack_a_level_or_a_value_and_ages_outside_the_data_get_no_risk(model, caplog):
    people = pd.DataFrame({"age": [50, 50, 20, None], "sex": ["M", None, "M", "M"], "have": [["a"], [], [], None]})
    table = model.predict(people.assign(astma=1), 1)
    assert list(table["ever"].isna()) == list(table["extrapolated"]) == [False] * 8 + [True] * 8
    assert "2 of the people, first for person 2" in caplog.text
    assert "astma (is it asthma?)" in caplog.text


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"have": ["a", "cancr"]}, "Column have, row 2: .* nearest are: c Cancer"),
        ({"a": [1, 2]}, "Column a, row 2"),
        ({"sex": ["M", "2"]}, "Column sex, row 2"),
        ({"sex": "F", "c": [0, 1]}, "Row 2: only people of sex M"),
    ],
)
def test_a_mistake_in_a_table_names_its_place(model, column, message):
    with pytest.raises(mm.InputError, match=message):
        model.predict(pd.DataFrame({"age": [50, 60], **column}))
