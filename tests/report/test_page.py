"""The page, driven in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect

import multimorbid as mm


def visible_edges(figure):
    return figure.locator(".edges_marks > path").evaluate_all(
        "paths => paths.filter(path => !path.style.display).map(path => path.getAttribute('aria-label'))"
    )


def test_the_page_leads_with_findings_and_says_that_the_data_are_simulated(open_report, study):
    page = open_report(study)
    expect(page.locator(".banner")).to_contain_text("Simulated data")
    findings = page.locator(".findings dd").all_inner_texts()
    assert len(findings) == 6
    assert "6,000 people" in findings[0]
    assert "two or more conditions" in findings[1]
    assert "times the rate" in findings[3]
    assert not {"nan", "NaN", "None", "undefined"} & set(page.locator("body").inner_text().split())


def test_search_focus_and_slider_narrow_the_network(open_report, study):
    figure = open_report(study).locator("#network")
    edges = study.table("edges.csv")
    label = mm.report.figures(study)["network"].network.nodes.set_index("node")["label"]
    parent = edges["parent"].iloc[0]
    touching = sum((edges["parent"] == parent) | (edges["child"] == parent))

    figure.locator(".labels_marks > text").get_by_text(label[parent], exact=True).click()
    assert len(visible_edges(figure)) == touching
    assert all(label[parent] in detail for detail in visible_edges(figure))
    expect(figure.locator(".neighbours li")).to_have_count(touching)

    figure.get_by_role("button", name="Show all").click()
    figure.get_by_label("Strongest links").fill("3")
    assert len(visible_edges(figure)) == 3
    strongest = edges.loc[edges["hazard_ratio"].idxmax()]
    assert any(detail.startswith(label[strongest["parent"]]) for detail in visible_edges(figure))

    figure.get_by_label("Find").fill(parent.lower())
    assert len(visible_edges(figure)) == touching
    figure.get_by_label("Find").fill("no such condition")
    assert visible_edges(figure) == []
    expect(figure.locator("output")).to_have_text("Nothing matches")


def test_strata_are_tabs_and_a_card_takes_the_focus(open_report, study):
    page = open_report(study)
    expect(page.locator("#cluster_network_M")).to_be_hidden()
    page.get_by_role("button", name="Men", exact=True).click()
    expect(page.locator("#cluster_network_F")).to_be_hidden()
    figure = page.locator("#cluster_network_M")
    before = len(visible_edges(figure))
    card = figure.locator(".labels_marks > path").first
    card.click()
    assert 0 < len(visible_edges(figure)) < before
    card.hover()
    expect(page.locator("#tip")).to_contain_text("Cluster")


def test_the_explorer_shows_the_risks_that_predict_gives(open_report, study):
    explorer = open_report(study).locator("#explorer")
    conditions = study.table("conditions.csv").set_index("label")["condition"]
    chips = explorer.locator(".chips button")
    explorer.get_by_label("Sex").select_option("Men")
    explorer.get_by_label("Age").select_option(index=0)
    explorer.locator(".chips button[aria-pressed=false]:enabled").first.click()
    have = chips.and_(explorer.locator("[aria-pressed=true]")).all_inner_texts()
    assert len(have) == 2

    panel = explorer.locator(".curves > div").first
    outcome = conditions.get(panel.locator("b").inner_text(), "death")
    shown, _, _, year, *_ = panel.locator("span").inner_text().replace(",", "").split()
    profile = {"age": float(explorer.get_by_label("Age").input_value()), "sex": "M"}
    risks = study.progression.risk(have=list(conditions[have]), profile=profile, years=[float(year)])
    assert float(shown.rstrip("%")) / 100 == pytest.approx(risks.set_index("condition")["ever"][outcome], rel=0.1)

    explorer.get_by_label("Outcomes").select_option(have[0])
    expect(explorer.locator(".curves")).to_contain_text("already has")


def test_nothing_spills_out_of_a_phone(open_report, study):
    page = open_report(study, width=380)
    forest = page.locator("#forest")
    assert forest.locator("svg").bounding_box()["width"] < 380
    forest.get_by_label("Enlarge").check()
    assert forest.locator("svg").bounding_box()["width"] > 600
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_a_static_page_is_made_without_private_and_has_every_figure(open_report, study, tmp_path):
    shutil.copytree(study.path, tmp_path / "copy", ignore=shutil.ignore_patterns("private"))
    copy = mm.Study(tmp_path / "copy").run("report", static=True)
    assert "<script" not in (copy.path / "report.html").read_text(encoding="utf-8")
    page = open_report(copy)
    for name in mm.report.figures(study):
        expect(page.locator(f"#{name} svg")).to_be_visible()
