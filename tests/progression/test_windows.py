"""Effects that change with the time since diagnosis, ties, lags and separation."""

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.network import written_network
from multimorbid.simulation import simulate_events, simulate_panel
from tests.progression.cohorts import KEYS, cohort_of, panel_of
from tests.progression.fading import found, recovery, simulated, with_true_ratios

INDEPENDENT = written_network({"first": 0.05, "second": 0.02}, slopes={"age": 0.03})
WOMAN = {"age": 60, "sex": "F"}


def fit(cohort, **settings):
    return mm.FunctionalCTBN(stability_draws=0, **settings).fit(cohort)


def with_work_up(people, after, share=0.3):
    """Two independent conditions, but a share of the first's onsets bring the second to light."""
    events, persons = simulate_events(INDEPENDENT, people, history=0)
    brought = events.query("code == 'first'").sample(frac=share, random_state=0)
    return cohort_of(pd.concat([events, brought.assign(code="second", age=brought["age"] + after)]), persons)


@pytest.mark.parametrize("people", [4000, 60_000])
def test_independent_conditions_that_are_recorded_on_one_day_get_no_edge(people):
    cohort = with_work_up(people, after=0.0)
    assert fit(cohort).edges_.empty
    assert fit(cohort, windows="none").edges_["hazard_ratio"].tolist() == pytest.approx([0.6], abs=0.1)


def test_a_work_up_makes_no_edge_and_is_in_the_risks_only_while_it_lasts():
    model = fit(with_work_up(30_000, after=0.02, share=0.2), modifiers="1")
    assert model.edges_.empty
    alone = 1 - np.exp(-0.02 * np.expm1(0.03 * 2) / 0.03)
    today, long_ago = (model.risk(have, WOMAN, 2, draws=0)["ever"][1] for have in ("first@0", "first"))
    assert long_ago == pytest.approx(alone, rel=0.08)
    assert today == pytest.approx(1 - 0.8 * (1 - alone), rel=0.08)


def test_a_tie_is_half_an_event_in_the_first_window_of_each_order():
    timing = fit(with_work_up(4000, after=0.0), require="first->second,second->first").edge_timing_
    onsets = with_work_up(4000, after=0.0).onsets().pivot(index="person", columns="condition", values="age")
    gaps, early = onsets["second"] - onsets["first"], timing.query("since == 0").set_index("parent")["events"]
    for parent, gap in (("first", gaps), ("second", -gaps)):
        assert early[parent] == (gap == 0).sum() / 2 + gap.between(0, 0.25, "right").sum()


def test_a_lag_counts_its_years_as_neither_exposed_nor_unexposed():
    early = {"windows": (1.0,), "early_ratios": {("aa", "bb"): [8]}}
    network = written_network({"aa": 0.15, "bb": 0.03}, hazard_ratios={("aa", "bb"): 1.5}, **early)
    cohort = cohort_of(*simulate_events(network, 10_000, history=0))
    onsets = cohort.onsets().pivot(index="person", columns="condition", values="age")
    people = simulate_events(network, 10_000, history=0)[1].set_index(pd.RangeIndex(10_000).astype(str))
    start, (aa, bb) = people["start_age"], (onsets[name].reindex(people.index).fillna(np.inf) for name in ("aa", "bb"))
    end = np.minimum(people["end_age"], bb)
    exposed, unexposed = ((bb > aa + 1) & (bb < np.inf)).sum() / (end - aa - 1).clip(0).sum(), (bb < aa).sum()
    by_hand = exposed / (unexposed / (np.minimum(end, aa) - start).sum())
    for windows in ("none", (0.25, 1, 3)):
        model = fit(cohort, covariates="1", lag=1, windows=windows)
        edge = model.edges_.set_index(KEYS[:2]).loc[("aa", "bb")]
        assert edge["hazard_ratio"] == pytest.approx(by_hand, rel=2e-3)
        assert edge["events"] == ((bb > aa + 1) & (bb < np.inf)).sum()
        assert model.edge_timing_["since"].min() == 1
    assert by_hand == pytest.approx(1.5, rel=0.1)


def test_ratios_by_window_are_recovered_for_onset_remission_and_death():
    truth = {
        ("aa", "bb"): [6, 3, 2, 1.5],
        ("aa", "death"): [10, 3, 1, 1],
        ("bb", "cc", "remission"): [0.3, 0.3, 0.6, 1],
    }
    network = written_network(
        {"aa": 0.08, "bb": 0.05, "cc": 0.2},
        remission={"cc": 0.5},
        death=0.02,
        hazard_ratios={edge: ratios[-1] for edge, ratios in truth.items()},
        windows=(0.25, 1.0, 3.0),
        early_ratios={edge: ratios[:-1] for edge, ratios in truth.items()},
    )
    model = fit(cohort_of(*simulate_events(network, 30_000, history=0)))
    timing = model.edge_timing_.set_index(KEYS).sort_index(kind="stable")
    assert len(model.edges_) == len(truth)
    for edge, ratios in truth.items():
        rows = timing.loc[[(*edge, "onset")[:3]]]
        assert rows["until"].tolist() == pytest.approx([0.25, 1, 3, np.nan], nan_ok=True)
        assert (np.abs(np.log(rows["hazard_ratio"] / ratios)) < 1.7 * np.log(rows["high"] / rows["hazard_ratio"])).all()
    situations = pd.DataFrame([WOMAN] * 4), [[1, 0, 0]] * 4, 0.0, np.array([[0.1], [0.5], [2], [9]])
    assert model.network_.rates(*situations) == pytest.approx(network.rates(*situations), rel=0.2)


def test_where_nothing_changes_with_time_the_model_that_predicts_is_markov():
    network = written_network({"aa": 0.05, "bb": 0.02}, hazard_ratios={("aa", "bb"): 3}, slopes={"age": 0.03})
    model = fit(cohort_of(*simulate_events(network, 20_000)))
    assert model.network_.windows == ()
    assert model.edge_timing_["hazard_ratio"].tolist() == pytest.approx([3] * 4, rel=0.25)


@pytest.mark.parametrize(("unit", "ends"), [(1, [1, 3]), (1 / 12, [0.25, 1, 3])])
def test_coarse_dates_make_no_edges(unit, ends):
    events, people = simulate_events(
        written_network(dict.fromkeys(["aa", "bb"], 0.1)), pd.DataFrame({"start_age": [50.0] * 40_000}), history=0
    )
    cohort = cohort_of(events.assign(age=np.ceil(events["age"] / unit) * unit), people)
    model = fit(cohort, covariates="1")
    assert model.edges_.empty
    assert list(model.windows_) == ends
    assert any("dated only to" in note for note in model.notes_) == (unit == 1)
    later = fit(cohort, covariates="1", require="aa->bb").edge_timing_.query("since > 0")
    assert later["hazard_ratio"].tolist() == pytest.approx([1] * len(ends), abs=0.1)


def test_a_panel_has_no_windows():
    cohort = panel_of(*simulate_panel(written_network({"aa": 0.2, "bb": 0.1}, hazard_ratios={("aa", "bb"): 3}), 2000))
    model = fit(cohort)
    assert model.edge_timing_[["since", "hazard_ratio"]].to_numpy().tolist() == [[0, model.edges_["hazard_ratio"][0]]]
    with pytest.raises(mm.InputError, match="a panel has none"):
        fit(cohort, windows=(1, 2))


@pytest.mark.parametrize("settings", [{}, {"penalty": 0}, {"windows": "none"}])
def test_a_separated_term_is_modest_and_is_named(settings):
    events, people = simulate_events(written_network({"cause": 0.05, "other": 0.03}), 3000, history=0)
    only_after = events.query("code == 'cause'").head(120).assign(code="effect", age=lambda rows: rows["age"] + 1.5)
    site = np.where(
        people.index.isin(events.query("code == 'other'")["person"]) | (people.index % 3 > 0), "usual", "quiet"
    )
    model = fit(
        cohort_of(pd.concat([events, only_after]), people.assign(site=site)), covariates="age + site", **settings
    )
    edge = model.edges_.set_index(KEYS[:2]).loc[("cause", "effect")]
    assert 10 < edge["low"] < edge["hazard_ratio"] < 300
    assert edge["high"] < 1000
    note = next(note for note in model.notes_ if "separation" in note)
    assert note.endswith("cause → effect, site for other.")
    assert (
        2
        < 2
        * model.coefficients_.query("child == 'other' and parent == '' and term == 'site[usual]'")["estimate"].item()
        < 6
    )


def test_fading_and_lasting_edges_are_found_and_intervals_by_window_cover():
    rows, timings = [], []
    for seed in range(2):
        made, cohort = simulated(60_000, seed=seed)
        model = fit(cohort, predict_with="refit")
        rows.append(found(made, model.edges_))
        timings.append(with_true_ratios(made, model.edge_timing_))
    shares = recovery(pd.concat(rows))
    assert shares["fading"] >= 0.9
    assert shares["lasting"] >= 0.95
    assert shares["precision"] >= 0.9
    assert 0.92 <= pd.concat(timings)["covered"].mean() <= 0.98


def test_visits_give_no_true_edge_a_false_reverse():
    made, cohort = simulated(60_000, visits=1.5)
    shares = recovery(found(made, fit(cohort, predict_with="refit").edges_))
    assert shares["reverses"] == 0
    assert shares["lasting"] >= 0.95
    assert shares["precision"] >= 0.9
