"""The page of a wide study, a panel and a study with no edges, and under each disclosure regime."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import multimorbid as mm
from multimorbid.settings.disclosure import REGIMES
from multimorbid.simulation import planted_network, simulate_clusters, simulate_events, simulate_panel
from tests.report.finding_checks import check_findings

A4_WITHIN_MARGINS = {"width": 700, "height": 1_000}


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    made = simulate_clusters(1_500, rank=20, onsets=14, seed=7)
    quickly = {"rank": 8, "cluster_resamples": 0, "stability_draws": 0, "max_parents": 10, "at": "entry"}
    return mm.Study.create(made.events, tmp_path_factory.mktemp("wide") / "study", people=made.people, **quickly)


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    visits, people = simulate_panel(planted_network(3, parents=1, rates=(0.03, 0.05)), 2_000)
    out = tmp_path_factory.mktemp("panel") / "study"
    return mm.Study.create(visits, out, people=people, format="panel", disclosure="cms", skip="clusters")


@pytest.fixture(scope="module")
def unlinked(tmp_path_factory):
    rng = np.random.default_rng(0)
    rows = [(person, code, rng.uniform(42, 58)) for person in range(300) for code in "abc" if rng.random() < 0.7]
    people = pd.DataFrame({"person": range(300), "start_age": 40, "end_age": 60})
    events, out = pd.DataFrame(rows, columns=["person", "code", "age"]), tmp_path_factory.mktemp("unlinked") / "study"
    return mm.Study.create(events, out, people=people, skip="evaluate", disclosure="all-of-us")


@pytest.fixture(scope="module")
def scriptless(tmp_path_factory):
    events, people = simulate_events(planted_network(3, parents=1, rates=(0.01, 0.02)), 2_000)
    out = tmp_path_factory.mktemp("scriptless") / "study"
    return mm.Study.create(events, out, people=people, skip="clusters,describe,evaluate", disclosure="opensafely")


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    """One stratum of four conditions under CPRD's rule, with every stage that runs only on request."""
    events, people = simulate_events(planted_network(4, parents=1, rates=(0.01, 0.02)), 3_000)
    names = dict(zip(sorted(set(events["code"])), ["asthma", "gout", "migraine", "stroke"], strict=True))
    return mm.Study.create(
        events.assign(code=events["code"].map(names)),
        tmp_path_factory.mktemp("asked") / "study",
        people=people.assign(bmi=np.random.default_rng(0).normal(27, 4, len(people))),
        disclosure="cprd",
        clusters={"by": "none", "rank": 2, "cluster_resamples": 0},
        progression={"covariates": "age + sex + bmi", "stability_draws": 0},
        follow={"after": "gout"},
        project={"scale": "gout=0.5", "draws": 10},
        variants={"women": {"where": "sex=F"}, "lagged": {"lag": 1}},
    )


def test_each_of_over_100_conditions_has_a_view_and_the_page_is_under_10_mb(open_report, wide):
    conditions, edges = wide.table("conditions.csv"), wide.table("edges.csv")
    assert 135 < len(conditions) <= 142
    assert 2e6 < (wide.path / "report.html").stat().st_size < 10e6
    page = open_report(wide)
    page.get_by_role("button", name=f"List all {len(conditions) + 1}").click()
    expect(page.locator(".finder a")).to_have_count(len(conditions) + 1)
    page.locator(".finder").get_by_role("link", name="Death", exact=True).click()
    expect(page.locator(".view:visible")).to_have_attribute("data-code", "death")
    expect(page.locator("#explorer").get_by_label("Outcomes").locator("option")).to_have_count(len(conditions) + 2)

    views = page.locator(".view").evaluate_all(
        """views => views.map(view => [view.dataset.code, {
            parents: view.querySelector('.links').querySelectorAll('li').length,
            doubtful: view.querySelector('.links').querySelectorAll('em').length,
            isCalibrated: !!view.querySelector('.diagonal'),
            hasAuc: view.textContent.includes('How well it is predicted'),
        }])"""
    )
    views = pd.DataFrame(dict(views)).T
    scores = wide.table("evaluation.csv").query("model == 'fctbn' and scope == 'new'").dropna(subset="auc")
    bins = wide.table("calibration.csv").query("model == 'fctbn'").dropna(subset="observed")
    assert views["parents"][views["parents"] > 0].to_dict() == edges["child"].value_counts().to_dict()
    assert views["doubtful"].sum() == sum(~edges["specific"])
    assert set(views.index[views["hasAuc"].astype(bool)]) == set(scores["condition"])
    assert set(views.index[views["isCalibrated"].astype(bool)]) == set(bins["condition"])
    assert bins["condition"].nunique() > 8


def test_a_wide_network_shows_all_its_links_and_knows_a_condition_without_any(open_report, wide):
    conditions, edges = wide.table("conditions.csv"), wide.table("edges.csv")
    figure = open_report(wide).locator("#network")
    drawn = figure.locator(".edges_marks > path:not([style*='display: none'])")
    at_first = min(80, sum(edges["specific"]))
    assert 3 < at_first <= len(edges)
    expect(drawn).to_have_count(at_first)
    figure.get_by_label("Strongest links").fill("3")
    expect(drawn).to_have_count(3)
    figure.get_by_role("button", name="Show all").click()
    expect(drawn).to_have_count(len(edges))
    alone = conditions[~conditions["condition"].isin([*edges["parent"], *edges["child"]])].iloc[0]
    figure.get_by_label("Find").fill(alone["condition"])
    expect(figure.locator("output")).to_have_text(f"{alone['label']} was studied, but is not in this network")


def test_a_phone_keeps_figures_legible_and_the_explorer_works_by_keyboard(open_report, wide):
    page = open_report(wide, width=390)
    page.locator(".finder input").fill("diabetes")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    letters = page.locator("figure svg:visible").evaluate_all(
        """all => all.flatMap(svg => [...svg.querySelectorAll('text')].map(
            text => parseFloat(getComputedStyle(text).fontSize) * svg.clientWidth / svg.viewBox.baseVal.width))"""
    )
    assert 7 < min(letters) < np.median(letters) < 12
    forest = page.locator("#forest")
    natural = float(forest.locator("svg").get_attribute("width"))
    assert 0.8 * natural < forest.locator("svg").bounding_box()["width"] <= natural
    forest.get_by_label("Fit to the screen").check()
    assert forest.locator("svg").bounding_box()["width"] < 390

    explorer = page.locator("#explorer")
    last = explorer.locator(".chips button:enabled").last
    last.focus()
    page.keyboard.press("Enter")
    expect(explorer.locator(".person")).to_contain_text("long-standing")
    page.keyboard.press("Tab")
    expect(explorer.locator("table").first).to_be_focused()


def test_print_keeps_each_figure_on_a_page_and_shows_what_was_chosen(open_report, wide):
    page = open_report(wide, width=390)
    page.locator("#forest").get_by_label("Fit to the screen").check()
    page.locator("#explorer .chips button:enabled").first.click()
    page.set_viewport_size(A4_WITHIN_MARGINS)
    page.emulate_media(media="print")
    expect(page.locator("#condition")).to_be_hidden()
    page.evaluate("reveal('#condition-1')")
    expect(page.locator(".view:visible")).to_have_count(1)

    sizes = page.locator("figure:has(> .canvas > svg)").evaluate_all(
        """all => all.map(one => [one.id, one.querySelector('svg').clientWidth, one.offsetHeight,
                                  getComputedStyle(one).breakInside])"""
    )
    names, widths, heights, breaks = zip(*sizes, strict=True)
    assert set(names) == {path.stem for path in wide.path.glob("results/figures/*.svg")}
    assert 0 < min(widths) < max(widths) <= A4_WITHIN_MARGINS["width"]
    assert min(heights) > 0
    assert 800 < max(heights) <= A4_WITHIN_MARGINS["height"]
    assert set(breaks) == {"avoid"}
    expect(page.locator("button:visible, input:visible, select:visible")).to_have_count(0)
    expect(page.locator("#network output")).to_be_visible()
    expect(page.locator("#explorer .person")).to_be_visible()
    expect(page.locator("#explorer .person")).to_contain_text("long-standing")


def test_a_panel_has_links_and_risks_and_no_times_since_diagnosis(open_report, panel):
    page, edge = open_report(panel), panel.table("edges.csv").iloc[0]
    expect(page.locator("#methods")).to_contain_text("Conditions were seen at repeated visits.")
    expect(page.locator(".findings")).to_contain_text("read from a panel of visits")
    page.locator(".finder input").fill(edge["child"])
    view = page.locator(".view:visible")
    expect(view.locator(".links").first).to_contain_text(f"{edge['hazard_ratio']:.2f}")
    expect(view.locator("dd")).to_have_count(0)
    expect(page.locator("#explorer .curves table").first.locator("td:first-child").first).to_have_text("1")


def test_a_study_with_one_stratum_and_no_edges_has_views_and_no_explorer(open_report, unlinked):
    page = open_report(unlinked)
    page.locator(".finder input").fill("b")
    expect(page.locator(".view:visible")).to_contain_text("No link was found")
    expect(page.locator("#explorer, .tabs")).to_have_count(0)
    expect(page.locator("#checklists table")).to_have_count(1)


def test_one_stratum_has_no_tabs_and_stages_on_request_have_their_sections(open_report, asked):
    page = open_report(asked)
    expect(page.locator(".tabs")).to_have_count(0)
    for name in ("cluster_network", "follow_risks_gout", "projection_scaled"):
        expect(page.locator(f"#{name} svg")).to_be_visible()
    ids = page.locator("[id]").evaluate_all("all => all.map(one => one.id)")
    assert len(ids) == len(set(ids))

    table = page.locator("#sensitivity table").first
    expect(table.locator("th")).to_have_text(["", "main", "women", "lagged"])
    link, *cells = table.locator("tbody tr").first.locator("td").all_inner_texts()
    parent, child = link.lower().split(" → ")
    rows = asked.table("variants.csv").merge(pd.DataFrame([{"parent": parent, "child": child, "method": "network"}]))
    rows = rows[rows["since"].isna()]
    assert cells == [f"{row.hazard_ratio:.2f} ({row.low:.2f} to {row.high:.2f})" for row in rows.itertuples()]

    page.locator(".finder input").fill("gout")
    bmi = asked.table("covariate_effects.csv").query("child == 'gout' and term == 'bmi'").iloc[0]
    expect(page.locator(".view:visible tr", has_text="bmi")).to_contain_text(f"{bmi.hazard_ratio:.2f} ({bmi.low:.2f}")
    for phrase in ("The variant “lagged” used the settings “lag: 1”", "People with a missing covariate"):
        expect(page.locator("#methods")).to_contain_text(phrase)


@pytest.mark.parametrize(("name", "sections"), [("wide", 6), ("asked", 9)])
def test_every_number_in_the_findings_is_in_the_results(open_report, request, name, sections):
    study = request.getfixturevalue(name)
    check_findings(open_report(study), study, sections)


@pytest.mark.parametrize("regime", REGIMES)
def test_a_page_states_its_regime_and_keeps_to_it(open_report, request, regime):
    names = {"cms": "panel", "all-of-us": "unlinked", "opensafely": "scriptless", "cprd": "asked"}
    study, rule = request.getfixturevalue(names[regime]), REGIMES[regime]
    page = open_report(study)
    expect(page.locator(".byline")).to_contain_text(f"Counts from 1 to {rule.largest_hidden} are hidden")
    expect(page.locator(".banner")).to_have_count(0)
    assert (page.locator("script").count() > 0) == rule.allows_scripts
    text = " ".join(page.locator("h1, dd, .view > p, svg text").all_text_contents())
    counts = re.findall(r"(?<![\d.])(\d+(?:,\d{3})*) (?:people|onsets|records|deaths)", text)
    counts = np.array([int(count.replace(",", "")) for count in counts])
    assert len(counts) > 8
    assert (counts % 5 == 0).all()
    assert counts[counts > 0].min() > rule.largest_hidden
    assert not {"nan", "NaN", "None", "undefined"} & set(re.findall(r"\w+", page.locator("main").inner_text()))
    if not rule.allows_scripts:
        page.locator(".view summary").first.click()
        expect(page.locator(".view[open]")).to_contain_text("What follows it")
