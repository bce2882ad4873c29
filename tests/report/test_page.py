"""The page, driven in a real browser."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

import multimorbid as mm
from multimorbid.study.disclosure import read_csv
from tests.report.finding_checks import check_findings


def visible_edges(figure):
    return figure.locator(".edges_marks > path").evaluate_all(
        "paths => paths.filter(path => !path.style.display).map(path => path.getAttribute('aria-label'))"
    )


def percentages(text):
    return [float(number) / 100 for number in re.findall(r"([\d.]+)%", text)]


def test_the_page_leads_with_findings_and_says_that_the_data_are_simulated(open_report, study):
    page = open_report(study)
    expect(page.locator(".banner")).to_contain_text("Simulated data")
    findings = page.locator(".findings dd").all_inner_texts()
    assert len(findings) == 6
    assert "6,000 people" in findings[0]
    assert "two or more conditions" in findings[1]
    assert "times the rate" in findings[3]
    for link in page.locator(".evidence a, #checklists a").evaluate_all("links => links.map(link => link.hash)"):
        assert page.evaluate("link => document.querySelectorAll(link).length", link) == 1
    expect(page.locator(".findings dd:has(.evidence a)")).to_have_count(6)
    details = page.locator("svg :not(g)[aria-label]").evaluate_all("marks => marks.map(mark => mark.ariaLabel)")
    assert not [detail for detail in details if re.search(r"[1-9]\.\d{3,}%|\.0*[1-9]\d{3,}%", detail)]
    assert not {"nan", "NaN", "None", "undefined"} & set(page.locator("body").inner_text().split())


def test_every_number_in_the_findings_is_in_the_results(open_report, study):
    check_findings(open_report(study), study, sections=6)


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
    assert len(visible_edges(figure)) == len(edges)
    assert sum("shared liability may explain" in detail for detail in visible_edges(figure)) == sum(~edges["specific"])
    figure.get_by_label("Strongest links").fill("3")
    assert len(visible_edges(figure)) == 3
    strongest = edges.loc[edges["hazard_ratio"][edges["specific"]].idxmax()]
    assert any(detail.startswith(label[strongest["parent"]]) for detail in visible_edges(figure))

    figure.get_by_label("Find").fill(parent.lower())
    assert len(visible_edges(figure)) == touching
    figure.get_by_label("Find").fill("no such condition")
    assert visible_edges(figure) == []
    expect(figure.locator("output")).to_have_text("Nothing matches")


def test_strata_are_tabs_and_a_card_takes_the_focus(open_report, study):
    page = open_report(study)
    expect(page.locator("#cluster_network_M")).to_be_hidden()
    expect(page.locator("figure:has-text('Matching clusters') th")).to_have_text(["Women", "Men", "Likeness"])
    likeness = page.locator("figure:has-text('Matching clusters') td.number").all_inner_texts()
    cosines = study.table("cluster_matches.csv")["cosine"].sort_values(ascending=False)
    assert cosines.min() < 0.7
    assert [cell for cell in likeness if cell != "–"] == [f"{cosine:.2f}" for cosine in cosines[cosines >= 0.7]]
    assert "–" in likeness
    page.get_by_role("button", name="Men", exact=True).click()
    expect(page.locator("#cluster_network_F")).to_be_hidden()
    figure = page.locator("#cluster_network_M")
    before = len(visible_edges(figure))
    card = figure.locator(".labels_marks > path").first
    card.click()
    assert 0 < len(visible_edges(figure)) < before
    card.hover()
    expect(page.locator("#tip")).to_contain_text("Cluster")

    members = study.table("clusters.csv").query("stratum == 'M' and weight >= 0.02")
    places = members.groupby("cluster")["weight"].rank(ascending=False).groupby(members["label"]).min()
    figure.get_by_label("Find").fill(places.idxmax())
    assert places.max() > 3
    expect(figure.locator(".labels_marks > .found").first).to_be_attached()

    page.locator(".findings dd").nth(2).get_by_role("link").click()
    expect(page.locator("#cluster_network_F")).to_be_in_viewport()


def test_the_explorer_shows_the_risks_and_intervals_that_predict_gives(open_report, study):
    explorer = open_report(study).locator("#explorer")
    conditions = study.table("conditions.csv").set_index("label")["condition"]
    chips = explorer.locator(".chips button")
    explorer.get_by_label("Sex").select_option("Men")
    explorer.get_by_label("Age").select_option(index=0)
    age = explorer.get_by_label("Age").input_value()
    expect(explorer.locator(".person")).to_have_text(f"A man of {age} with no condition.")
    expect(explorer.get_by_label("Outcomes").locator("option")).to_have_count(len(conditions) + 2)
    for _ in range(2):
        explorer.locator(".chips button[aria-pressed=false]:enabled").first.click()
    have = chips.and_(explorer.locator("[aria-pressed=true]")).all_inner_texts()
    expect(explorer.locator(".chips button:enabled")).to_have_count(2)
    expect(explorer).to_contain_text("Untick one")
    expect(explorer.locator("code")).to_contain_text(f'"{",".join(conditions[have])}" --profile age={age},sex=M')

    panel = explorer.locator(".curves > div").first
    outcome = conditions.get(panel.locator("b").inner_text(), "death")
    assert panel.locator("td:first-child").all_inner_texts() == ["1", "2", "5", "10*"]
    risks = study.progression.risk(list(conditions[have]), {"age": float(age), "sex": "M"}, years=[1, 2, 5, 10])
    rows = risks[risks["condition"] == outcome].itertuples()
    for cell, row in zip(panel.locator("td:nth-child(2)").all_inner_texts(), rows, strict=True):
        risk, low, high = percentages(cell)
        assert risk == pytest.approx(row.ever, rel=0.1)
        assert [low, high] == pytest.approx([row.ever_low, row.ever_high], rel=0.25)
        assert low < risk < high

    explorer.get_by_label("Outcomes").select_option(have[0])
    expect(explorer.locator(".curves")).to_contain_text("already has")


def test_a_condition_is_found_by_name_code_or_synonym_and_its_view_has_its_results(open_report, study):
    page = open_report(study)
    search, view = page.get_by_label("Condition", exact=True).first, page.locator(".view:visible")
    for query in ("diab", "E10-E14", "e11.9", "T2DM"):
        search.fill("no such condition")
        expect(view).to_have_count(0)
        search.fill(query)
        expect(view).to_have_attribute("data-code", "E10-E14")

    edge = study.table("edges.csv").iloc[0]
    search.fill(edge["parent"])
    labels = study.table("conditions.csv").set_index("condition")["label"]
    view.locator(".links").last.get_by_role("link", name=labels.get(edge["child"], "Death"), exact=True).click()
    expect(view).to_have_attribute("data-code", edge["child"])
    parents = view.locator(".links").first.locator("li")
    expect(parents).to_have_count(sum(study.table("edges.csv")["child"] == edge["child"]))
    own = parents.filter(has=page.get_by_role("link", name=labels[edge["parent"]], exact=True))
    expect(own.locator("b")).to_contain_text(f"at age {edge['age']:g}")
    windows = (
        study.table("edge_timing.csv").query("events > 0").merge(edge[["parent", "child"]].to_frame().T)["hazard_ratio"]
    )
    shown = [float(text.split()[0]) for text in own.locator("dd").all_inner_texts()]
    assert len(shown) > 1
    assert shown == pytest.approx(windows.tolist(), rel=0.05)

    key = {"model": "fctbn", "condition": edge["child"], "years": 5.0}
    score = study.table("evaluation.csv").merge(pd.DataFrame([key | {"scope": "new"}])).iloc[0]
    expect(view).to_contain_text(f"{score.auc:.2f} ({score.low:.2f} to {score.high:.2f})")
    bins = study.table("calibration.csv").merge(pd.DataFrame([key])).dropna(subset="observed")
    expect(view.locator(".sketch:has(.diagonal) circle")).to_have_count(len(bins))
    for title in ("Incidence.", "Its clusters.", "The chance of it."):
        expect(view).to_contain_text(title)


def test_a_figure_is_saved_with_its_numbers_and_the_methods_are_copied(open_report, study):
    page = open_report(study)
    saved = {}
    for ending in ("SVG", "PNG", "CSV"):
        with page.expect_download() as download:
            page.locator("#forest").get_by_role("button", name=ending).click()
        saved[ending] = download.value.path()
    assert saved["SVG"].read_text("utf-8").startswith("<svg")
    assert saved["PNG"].read_bytes().startswith(b"\x89PNG")
    numbers, exported = read_csv(saved["CSV"]), read_csv(study.path / "results/figures/forest.csv")
    pd.testing.assert_frame_equal(numbers.drop(columns=["parent_label", "child_label"]), exported)
    labels = study.table("conditions.csv").set_index("condition")["label"]
    assert numbers["parent_label"].tolist() == labels[numbers["parent"]].tolist()

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy with references").click()
    expect(page.locator("#methods output")).to_have_text("Copied")
    text = page.evaluate("navigator.clipboard.readText()")
    cited = re.search(r"matrix factorisation (\[\d\])", text)[1]
    assert f"\n{cited} Hassaine" in text


def test_a_static_page_is_made_without_private_and_has_every_figure(open_report, study, tmp_path):
    shutil.copytree(study.path, tmp_path / "copy", ignore=shutil.ignore_patterns("private"))
    copy = mm.Study(tmp_path / "copy").run("report", static=True)
    assert "<script" not in (copy.path / "report.html").read_text(encoding="utf-8")
    page = open_report(copy)
    for name in mm.report.figures(study):
        expect(page.locator(f"#{name} svg")).to_be_visible()
    page.locator(".view[data-code='E10-E14'] summary").click()
    expect(page.locator(".view[open]")).to_contain_text("What follows it")
