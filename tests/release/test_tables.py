import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimorbid.outputs import Table
from multimorbid.release.counts import is_small, pooled_bands, rounded
from multimorbid.settings.disclosure import DisclosureSettings
from multimorbid.study.disclosure import disclose, read_csv, write_csv

DEFAULT, OFF = DisclosureSettings(), DisclosureSettings(small_count=0)


def shown(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("given_settings", "largest", "least_shown"),
    [
        ({}, 10, 15),
        ({"disclosure": "cms"}, 10, 15),
        ({"disclosure": "all-of-us"}, 20, 25),
        ({"disclosure": "opensafely"}, 7, 10),
        ({"disclosure": "cprd"}, 4, 5),
        ({"disclosure": "cms", "small_count": 0}, 10, 15),
        ({"disclosure": "cprd", "small_count": 12}, 12, 15),
    ],
)
def test_each_regime_hides_its_range_and_publishes_nothing_inside_it(given_settings, largest, least_shown):
    rule = DisclosureSettings.from_preset(None, **given_settings)
    published = disclose(Table(pd.DataFrame({"n": range(60)}), "", counts=("n",)), rule)["n"]
    assert published[published.isna()].index.tolist() == list(range(1, largest + 1))
    assert published[0] == 0
    assert published[1:].min() == least_shown
    assert (published.dropna() % 5 == 0).all()
    assert (abs(published - np.arange(60))[least_shown:] <= 2).all()


def test_turning_control_off_changes_no_count():
    rows = pd.DataFrame({"people": [12, 1, 11], "n": [1, 2, 3]})
    table = Table(rows, "", counts=("people",), support=("n",), total_first=True)
    assert disclose(table, OFF).to_dict("list") == {"people": [12, 1, 11]}


def test_a_row_that_rests_on_few_is_dropped_and_its_support_is_never_written():
    rows = pd.DataFrame({"edge": list("abc"), "exposed": [10, 11, 500], "unexposed": [99, 99, 3]})
    assert disclose(Table(rows, "", support=("exposed", "unexposed")), DEFAULT).to_dict("list") == {"edge": ["b"]}


def test_shares_are_made_from_rounded_counts():
    rows = pd.DataFrame({"cases": [3, 23, 0], "of": [101, 101, 0]})
    published = disclose(Table(rows, "", counts=("cases",), shares={"risk": ("cases", "of")}), DEFAULT)
    assert list(published) == ["cases", "risk"]
    assert shown(published["risk"]) == [None, 0.25, None]


def test_the_events_of_a_few_people_are_hidden_with_them():
    rows = pd.DataFrame({"people": [1, 0], "events": [37, 37]})
    assert shown(disclose(Table(rows, "", counts=("people", "events")), DEFAULT)["events"]) == [None, 35]


@given(st.lists(st.integers(0, 60), min_size=1, max_size=6), st.integers(1, 10), st.integers(1, 10))
def test_a_flow_table_is_the_same_whatever_its_hidden_cell(parts, one, another):
    def published(hidden):
        rows = pd.DataFrame({"people": [hidden + sum(parts), hidden, *parts]})
        return shown(disclose(Table(rows, "", counts=("people",), total_first=True), DEFAULT)["people"])

    assert published(one) == published(another)
    assert published(one)[0] != 0


def levels(**people):
    rows = pd.DataFrame({"group": "g", "level": list(people), "people": list(people.values())})
    published = disclose(Table(rows, "", counts=("people",), partition=("group", "level")), DEFAULT)
    return dict(zip(published["level"], published["people"], strict=True))


def test_rare_levels_leave_neither_a_name_nor_a_remainder():
    assert levels(a=100, b=50, rare=9, rarer=7) == {"a": 100, "b": 50, "Other": 15}
    assert levels(a=100, b=50, rare=9) == {"a": 110, "b": 50}
    assert levels(a=100, Other=50, rare=9) == {"a": 100, "Other": 60}
    assert levels(a=100, rare=9) == {}
    assert levels(**{f"id{number}": 1 for number in range(50)}) == {}


@given(st.lists(st.integers(0, 10_000)), st.integers(1, 30))
def test_rounding_twice_changes_nothing(counts, largest):
    once = rounded(counts, largest)
    np.testing.assert_array_equal(rounded(once, largest), once)


AWKWARD = ["=1+2", "+1", "-x", "@a", " =1", "\t=1", "'quoted", "NA", "007", "1e3", "True", "inf", 'a"b', "a,b", "a\nb"]
texts = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"), min_size=1)


@given(st.lists(st.tuples(texts, st.floats(allow_infinity=False), st.booleans()), min_size=1, max_size=4))
def test_a_table_reads_back_as_it_was_written(tmp_path_factory, rows):
    frame = pd.DataFrame(rows, columns=["=label", "number", "flag"])
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_csv(frame, path)
    pd.testing.assert_frame_equal(read_csv(path), frame, check_exact=True)


@pytest.mark.parametrize("text", AWKWARD)
def test_no_cell_starts_a_formula(text, tmp_path):
    stream = io.StringIO()
    write_csv(pd.DataFrame({"label": pd.Categorical([text]), "people": pd.array([None], "Int64")}), stream)
    label, people = list(csv.reader(io.StringIO(stream.getvalue())))[1]
    assert label.strip()[0] not in "=+-@"
    assert people == ""
    (tmp_path / "t.csv").write_text(stream.getvalue())
    assert read_csv(tmp_path / "t.csv")["label"].tolist() == [text]


def test_an_estimate_that_rests_on_few_is_blank_and_its_row_stays():
    rows = pd.DataFrame({"ratio": [2.0, 3.0], "clear": True, "exposed": [40, 40], "unexposed": [99, 3]})
    table = Table(rows, "", counts=("exposed",), rests_on={("ratio", "clear"): ("exposed", "unexposed")})
    published = disclose(table, DEFAULT)
    assert {name: shown(published[name]) for name in published} == {
        "ratio": [2.0, None],
        "clear": [True, None],
        "exposed": [40, 40],
    }


def test_a_rate_times_its_person_years_gives_the_rounded_count():
    rows = pd.DataFrame({"onsets": [3, 23], "years": [811.3, 1001.2]})
    rate = {"rate": lambda table: table["onsets"] / table["years"]}
    table = Table(rows, "", counts=("onsets",), amounts=("years",), derived=rate)
    assert [shown(column) for _, column in disclose(table, DEFAULT).items()] == [
        [None, 25],
        [None, 1000],
        [None, 0.025],
    ]
    assert disclose(table, OFF)["rate"].tolist() == [3 / 811.3, 23 / 1001.2]


def parts_shown(parts, rule=DEFAULT):
    return shown(disclose(Table(pd.DataFrame({"n": parts}), "", counts=("n",), sums={"n": [()]}), rule)["n"])


def test_a_sum_loses_its_smallest_other_part_only_where_one_is_hidden():
    assert parts_shown([3, 60, 0, 31]) == [None, 60, 0, None]
    assert parts_shown([20, 60, 0, 31]) == [20, 60, 0, 30]
    assert parts_shown([3, 60, 0, 31], OFF) == [3, 60, 0, 31]


@given(st.lists(st.integers(11, 40), min_size=1, max_size=4), st.sampled_from([4, 7, 10]), st.integers(1, 4))
def test_a_total_less_its_shown_parts_leaves_three_values_or_more(parts, largest, hidden):
    rule, counts = DisclosureSettings(small_count=largest), np.arange(200)
    published = parts_shown([hidden, *parts], rule)
    assert published == parts_shown([largest, *parts], rule)
    could_be = [counts[rounded(counts, largest) == part] for part in published if part is not None]
    total = counts[rounded(counts, largest) == rounded(hidden + sum(parts), largest)]
    most_in_blanks = total.max() - sum(values.min() for values in could_be)
    assert most_in_blanks - (published.count(None) - 1) * (largest + 1) >= 3 or published.count(None) > 2


def test_no_row_or_column_of_a_two_way_table_is_left_with_one_blank():
    rows = pd.DataFrame({"sex": list("FFFMMM"), "age": [1, 2, 3] * 2, "n": [2, 30, 50, 70, 90, 80]})
    published = disclose(Table(rows, "", counts=("n",), sums={"n": [("sex",), ("age",)]}), DEFAULT)
    assert shown(published["n"]) == [None, None, 50, None, None, 80]


def test_a_running_count_is_shown_only_where_it_has_grown_by_enough():
    rows = pd.DataFrame({"series": list("aaaaab"), "years": [1, 2, 3, 4, 5, 1], "events": [20, 24, 24, 31, 31, 33]})
    published = disclose(Table(rows, "", running={"events": ("series",)}), DEFAULT)
    assert published.to_dict("list") == {"series": list("aaab"), "years": [1, 4, 5, 1]}


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=1, max_size=8))
def test_pooled_bands_are_neighbours_and_none_is_small(counts):
    bands = pooled_bands(counts, 10)
    assert set(np.diff(bands, prepend=0)) <= {0, 1}
    assert bands.max() == 0 or not is_small(pd.DataFrame(counts).groupby(bands).sum(), 10).any()
    assert is_small(counts, 10).any() or bands.tolist() == list(range(len(counts)))
