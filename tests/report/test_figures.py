import html
import re
import shutil
import subprocess
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import multimorbid as mm
from multimorbid.release.progression import ReleasedCTBN
from multimorbid.report.drawing import drawing
from multimorbid.report.figure import Figure
from multimorbid.report.marks import mark, plot
from multimorbid.report.methods import methods
from multimorbid.report.network import NetworkDiagram, Ring
from multimorbid.report.results import Results
from multimorbid.settings.disclosure import REGIMES
from multimorbid.study.disclosure import read_csv


@pytest.fixture(scope="module")
def figures(study):
    return mm.report.figures(study.path)


@pytest.fixture(scope="module")
def searched(study, simulated, tmp_path_factory):
    """With the papers' searches and stops switched on."""
    folder = tmp_path_factory.mktemp("searched")
    shutil.copytree(study.path, folder / "study")
    tops = simulated.weights.apply(lambda row: row.nlargest(2).index.tolist(), axis=1)
    pd.DataFrame(tops.tolist(), columns=["first", "second"]).to_csv(folder / "known.csv", index=False)
    lists = {"pairs": folder / "known.csv", "directed_pairs": folder / "known.csv"}
    searches = {"search_ranks": (6, 12), "search_sigmas": (2, 3), "search_cuts": (0.5, 0.75), "top": (2, 3)}
    copy = mm.Study(folder / "study").run("clusters", by="none", cluster_resamples=2, **lists, **searches)
    return copy.run("progression", mixture_stop=True, penalty="bic", stability_draws=0)


def test_a_default_study_has_the_main_figures(figures):
    by_sex = ["cluster_network", "cluster_weights", "cluster_ages", "cluster_kappa", "cluster_tau", "held_out"]
    expected = {"flow", "conditions", "characteristics", *(f"{name}_{sex}" for name in by_sex for sex in "FM")}
    expected |= {"network", "forest", "cross_validation", "path", "thinning", "coefficients"}
    expected |= {"trajectories", "network_over_time", "auc_summary", "auc_new", "calibration"}
    assert expected <= set(figures)


def test_the_papers_searches_add_their_figures(searched):
    figures = mm.report.figures(searched)
    for name in ("sigma_by_rank", "cophenetic", "cut", "score_C_known", "score_A_known", "mixture"):
        assert figures[name].svg.count("<path") > 3
        assert "NaN" not in figures[name].svg


def test_the_methods_follow_the_settings_that_were_used(study, searched):
    default, other = (" ".join(methods(Results(each)).paragraphs) for each in (study, searched))
    for phrase in (
        "separately by sex",
        "by 5-fold cross-validation",
        "likelihood of held-out people",
    ):
        assert phrase in default
        assert phrase not in other
    assert "time since its parent began" in default
    assert "set by the Benjamini-Hochberg bound for a false discovery rate of 5%" in default
    for phrase in ("by BIC", "Gaussian mixture", "cophenetic"):
        assert phrase in other
        assert phrase not in default


def test_a_stale_stage_is_said_to_be_so(searched):
    page = (searched.run("report").path / "report.html").read_text(encoding="utf-8")
    assert "This stage is out of date" in page
    assert 'id="calibration"' not in page


def test_every_figure_is_an_altair_chart_with_numbers(figures):
    for figure in figures.values():
        assert figure.chart.to_dict(validate=False)["config"]["background"] == "white"
        assert len(figure.data)


@pytest.mark.parametrize(("ending", "start"), [("svg", b"<svg"), ("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_a_figure_is_saved_in_the_format_of_its_name(figures, tmp_path, ending, start):
    figures["forest"].save(tmp_path / f"forest.{ending}")
    assert (tmp_path / f"forest.{ending}").read_bytes().startswith(start)


@pytest.mark.parametrize("threads", [1, 2])
def test_figures_drawn_in_another_process_are_the_same(figures, threads):
    wide_letters = Figure("wide", "", "", pd.DataFrame(), plot(mark({"type": "text", "text": "糖尿病" * 20, "x": 0})))
    wide_letters.spec["data"] = {"values": [{}]}
    originals = [figures["flow"], wide_letters, figures["forest"], figures["cluster_kappa_F"]]
    copies = [replace(figure) for figure in originals]
    with mm.using(threads=threads), drawing() as drawings:
        drawings.begin(copies)
        assert ("svg" in vars(copies[-1])) == (threads == 1)
    assert ["svg" in vars(copy) for copy in copies] == [True, False, True, True]
    assert [copy.svg for copy in copies] == [figure.svg for figure in originals]


def test_a_figure_that_cannot_be_drawn_stops_the_report():
    with pytest.raises(subprocess.CalledProcessError), drawing() as drawings:
        drawings.begin([Figure("broken", "", "", pd.DataFrame(), {"mark": "no such mark"})])


def test_an_unknown_format_is_refused(figures, tmp_path):
    with pytest.raises(mm.InputError, match=r"Use \.svg"):
        figures["forest"].save(tmp_path / "forest.graphml")


def test_the_exported_numbers_and_graph_are_those_of_the_results(study):
    edges = study.table("edges.csv").set_index(["parent", "child"])["hazard_ratio"]
    forest = read_csv(study.path / "results/figures/forest.csv").set_index(["parent", "child"])["hazard_ratio"]
    pd.testing.assert_series_equal(forest, edges[forest.index])
    graph = nx.read_graphml(study.path / "results/figures/network.graphml")
    assert {(parent, child): ratio for parent, child, ratio in graph.edges(data="hazard_ratio")} == edges.to_dict()


def test_a_persons_figure_peaks_at_their_onsets(study):
    onsets = study.cohort.onsets().query("not prevalent")
    person = onsets["person"].value_counts().index[0]
    figure = mm.report.person_figure(study.clusters, study.cohort, person)
    matrix = figure.data.query("panel == 'matrix'").reset_index()
    peaks = matrix.loc[matrix.groupby("row")["value"].idxmax(), "age"]
    assert sorted(peaks) == sorted(onsets["age"][onsets["person"] == person].astype(int))
    assert "Time course" in figure.svg


@given(st.integers(1, 30), st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_a_ring_gives_every_node_a_line_of_its_own(count, ends):
    edges = pd.DataFrame(
        [pair for pair in ends if max(pair) < count and len(set(pair)) > 1], columns=["source", "target"]
    )
    network = NetworkDiagram(pd.DataFrame({"node": range(count)}), edges.assign(strength=1.0), {}, str).arranged()
    assert sorted(network.nodes["node"]) == list(range(count))
    for _, side in Ring(count, row_height=14, half_width=100, label_width=100).places().groupby("side"):
        assert np.allclose(np.diff(side["y"]), 14)


@pytest.mark.parametrize("people", [4, 60])
def test_too_little_data_still_makes_a_page_that_says_so(simulated, tmp_path, people):
    few = simulated.people.head(people)
    events = simulated.events[simulated.events["person"].isin(few["person"])]
    study = mm.Study.create(events, tmp_path / "study", people=few, disclosure="opensafely")
    page = (study.path / "report.html").read_text(encoding="utf-8")
    assert ("Too few people were kept" in page) == (people == 4)
    assert "too few cases to judge predictions" in page
    assert "<script" not in page
    assert "Counts from 1 to 7 are hidden" in page


def test_the_report_gives_the_aucs_of_the_library(study, figures):
    library = mm.evaluate(study.cohort, ReleasedCTBN(), min_cases=11)
    keys = ["model", "condition", "years", "scope"]
    drawn = figures["auc_new"].data.set_index(keys)["auc"]
    assert len(drawn) > 20
    assert drawn.tolist() == pytest.approx(library.scores.set_index(keys)["auc"][drawn.index].tolist(), abs=5e-5)
    means = library.summary.query("scope == 'new'")
    assert figures["auc_summary"].data["auc"].tolist() == pytest.approx(means["auc"].tolist(), abs=5e-5)
    quoted = means.query("model == 'fctbn' and years == 5").iloc[0]
    assert f"was {quoted.auc:.2f} (95% CI {quoted.low:.2f} to" in (study.path / "report.html").read_text("utf-8")


def test_a_regime_that_limits_rows_gets_long_tables_in_parts(simulated, tmp_path, monkeypatch):
    monkeypatch.setitem(REGIMES, "opensafely", REGIMES["opensafely"]._replace(most_rows=50))
    settings = {"people": simulated.people, "skip": "progression,evaluate", "rank": 4, "cluster_resamples": 0}
    study = mm.Study.create(simulated.events, tmp_path / "parts", disclosure="opensafely", **settings)
    assert max(len(read_csv(path)) for path in (study.path / "results").rglob("*.csv")) == 50
    assert (study.path / "results/figures/cluster_ages_F.part2.csv").exists()
    whole = read_csv(study.path / "private/unsuppressed/clusters.csv")
    pd.testing.assert_frame_equal(study.table("clusters.csv"), whole)
    assert len(list((study.path / "results").glob("clusters.part*.csv"))) >= 10
    statement = (study.path / "results/disclosure.txt").read_text("utf-8")
    assert "results/clusters.{part1.csv,part2.csv," in statement
    assert f"One table of {len(whole)} rows" in statement
    assert not list((study.run("clusters", rank=1, by="none").path / "results").glob("clusters.part3.csv"))


@pytest.mark.parametrize(
    ("people", "codes", "age", "sex"),
    [(12, "abc", 50, True), (300, "a", 50, True), (300, "abc", 30, True), (300, "abc", 50, False)],
    ids=["a dozen people", "one condition", "no onsets", "no sex"],
)
@pytest.mark.parametrize("preset", [None, "hassaine"])
def test_every_stage_copes_with_a_thin_cohort(tmp_path, preset, people, codes, age, sex):
    rng = np.random.default_rng(0)
    rows = [(n, code, age + rng.uniform(-8, 8)) for n in range(people) for code in codes if rng.random() < 0.7]
    table = pd.DataFrame({"person": range(people), "start_age": 40, "end_age": 60})
    table = table.assign(sex=["F", "M"] * (people // 2)) if sex else table
    study = mm.Study.create(
        pd.DataFrame(rows, columns=["person", "code", "age"]), tmp_path, people=table, preset=preset
    )
    page = html.unescape((study.path / "report.html").read_text(encoding="utf-8"))
    assert study.notes("clusters")
    assert all(note in page for note in study.notes("clusters"))
    assert study.table("edges.csv").empty
    assert not re.search(r"\bnan\b", page)


def test_the_slider_of_a_cluster_network_falls_with_the_overlap_above_chance(study):
    figure = mm.report.figures(study)["cluster_network_F"]
    above_chance = (figure.data["kappa"] - figure.data["kappa_expected"]).tolist()
    assert len(above_chance) > 3
    assert above_chance == pytest.approx(sorted(above_chance, reverse=True), abs=2e-4)
    for excess, (_, _, label) in zip(above_chance, figure.network.for_controls()["edges"], strict=True):
        assert label == (f"κ ≥ {excess * 100 // 1 / 100:.2f} above chance" if excess >= 0.01 else "however weak")
    assert "permuting clusters" in (study.path / "report.html").read_text(encoding="utf-8")
