"""What the page says, against the tables that it says it of."""

import re

import pandas as pd
import pytest

from multimorbid.report import accuracy, words
from multimorbid.report.checklists import checklists
from multimorbid.report.evaluation_figures import evaluation_figures
from multimorbid.report.findings import cohort_finding, progression_finding
from multimorbid.report.progression_figures import cluster_edge_listing, progression_figures
from multimorbid.report.results import Results
from multimorbid.report.risk_figures import example_in_words
from multimorbid.report.risks import Risks
from multimorbid.report.search import search_terms


def with_tables(study, **tables):
    results = Results(study)
    results._tables |= tables
    return results


def test_the_cohort_is_described_as_its_people_are(study, simulated):
    finding, people = cohort_finding(Results(study)), simulated.people
    assert f"Women make up {(people['sex'] == 'F').mean():.0%}." in finding
    assert "read from a table of coded events" in finding
    low, high = map(float, re.search(r"first at risk was (\d+) to under (\d+)", finding).groups())
    assert low <= ((people["start"] - people["birth"]).dt.days / 365.25 + 1).median() < high


def test_a_quoted_ratio_has_its_age_and_is_in_the_forest(study):
    results = Results(study)
    quoted = re.findall(r"At age (\d+), \w+ with .*? at ([\d.]+) times", progression_finding(results))
    _, forest = progression_figures(results)
    assert len(quoted) == 2
    drawn = {(f"{row.age:g}", words.ratio(row.hazard_ratio)) for row in forest.data.itertuples()}
    assert set(quoted) <= drawn


@pytest.mark.parametrize(("low", "is_given"), [(8.0, True), (3.0, False)])
def test_a_ratio_that_clearly_changes_with_age_is_given_at_both_ends(study, low, is_given):
    edges = study.table("edges.csv").head(1).assign(age=60.0, specific=True)
    ratios = {"value": [0, 40, 80], "hazard_ratio": [50, 10.2, 2.8], "low": [40, low, 2], "high": [60, 13, 3.5]}
    modifiers = edges[["parent", "child", "transition"]].merge(pd.DataFrame(ratios), how="cross").assign(modifier="age")
    finding = progression_finding(with_tables(study, edges=edges, edge_modifiers=modifiers, edge_timing=pd.DataFrame()))
    assert finding.endswith("runs from 10 at 40 to 2.80 at 80.") == is_given


def test_a_link_that_only_women_can_have_is_said_to_be_about_women(study):
    edges = study.table("edges.csv").query("parent == 'N70-N77' and low > 1").head(1)
    assert ", women with pelvic inflammation " in progression_finding(with_tables(study, edges=edges))


@pytest.mark.parametrize("tested", [2, 5])
def test_the_quoted_risk_has_an_interval_and_goes_no_further_than_was_tested(study, tested):
    results = with_tables(study, evaluation=study.table("evaluation.csv").query("years <= @tested"))
    risks = Risks(results, results.network, 0)
    found = re.search(r"within (\d+) years is ([\d.]+)% \(95% CI ([\d.]+)% to ([\d.]+)%\)", example_in_words(risks))
    years, *shown = map(float, found.groups())
    (age, sex, have), outcome, _ = risks.examples[0]
    row = study.progression.risk(list(have), {"age": age, "sex": sex}, tested).set_index("condition").loc[outcome]
    assert years == tested
    assert shown == pytest.approx([100 * row[name] for name in ("ever", "ever_low", "ever_high")], rel=0.15)


def test_poor_calibration_is_named_and_a_near_miss_is_not(study):
    bins = pd.DataFrame(
        {"condition": ["E10-E14", "death"], "predicted": [0.64, 0.32], "observed": 0.21, "low": 0.15, "high": 0.29}
    ).assign(model="fctbn", years=5.0)
    none = pd.DataFrame()
    assert accuracy.calibration_finding(with_tables(study, calibration=bins, calibration_onset=none)) == (
        "Calibration was poor for 1 of 2 outcomes, and worst for diabetes: where 64% was predicted within 5 years,"
        " 21% (95% CI 15% to 29%) was observed."
    )
    finding = accuracy.calibration_finding(with_tables(study, calibration=bins.tail(1), calibration_onset=bins))
    assert "no group's" in finding
    assert finding.endswith("From the day of a diagnosis it was poor for 1 of 2 outcomes.")


def test_the_outcome_that_is_calibrated_worst_is_drawn_at_its_own_horizon(study):
    bins = study.table("calibration.csv").query("model == 'fctbn'").dropna(subset="observed")
    rarest = bins[bins["years"] == 2].groupby("condition")["cases"].sum().idxmin()
    is_worst = (bins["condition"] == rarest) & (bins["years"] == 2)
    results = with_tables(study, calibration=bins.assign(predicted=bins["predicted"].mask(is_worst, 0.99)))
    figure = next(figure for figure in evaluation_figures(results) if figure.name == "calibration")
    panels = figure.data[["condition", "years"]].drop_duplicates()
    assert panels["condition"].iloc[0] == rarest
    assert panels["years"].tolist() == [2] + [5] * 7


def test_the_network_among_clusters_is_listed_where_a_study_has_one(study):
    edges = study.table("edges.csv").head(13)
    assert cluster_edge_listing(Results(study)) is None
    listing = cluster_edge_listing(with_tables(study, cluster_edges=edges))
    assert "12 of the 13" in listing.caption
    assert listing.rows["Hazard ratio"].iloc[0].startswith(words.ratio(edges["hazard_ratio"].iloc[0]))


def test_specific_edges_come_first_and_liabilities_group_the_network(study):
    edges = study.table("edges.csv").head(12).assign(specific=[False, True] * 6)
    names = list(dict.fromkeys(edges["parent"]))[:4]
    loadings = pd.DataFrame({"liability": 1, "condition": study.table("conditions.csv")["condition"]})
    results = with_tables(
        study, edges=edges, liabilities=loadings.assign(loading=0.5 * loadings["condition"].isin(names))
    )
    figure, _ = progression_figures(results)
    network = figure.network
    assert network.doubtful.tolist() == [False] * 6 + [True] * 6
    assert network.clear == 6
    assert set(network.nodes["node"][network.nodes["group"] == 1]) == set(names)
    paths = [row["path"] for row in figure.spec["layer"][2]["data"]["values"]]
    assert ["L" in path for path in paths] == [False] * 6 + [True] * 6


@pytest.mark.parametrize(
    ("condition", "label", "term", "is_found"),
    [
        ("I20-I25", "Coronary heart disease", "heart attack", True),
        ("I20", "Angina pectoris", "heart attack", False),
        ("C00-D48", "Tumours", "d10", True),
        ("ckd3", "Chronic kidney disease, stage 3", "chronic renal disease", True),
        ("migraine", "Migraine", "heart attack", False),
    ],
)
def test_synonyms_follow_codes_or_else_names(condition, label, term, is_found):
    assert (term in search_terms(condition, label)) == is_found


def test_small_and_large_chances_are_not_rounded_away():
    assert list(map(words.chance, (0.00002, 1e-7, 0.087963, 0.999))) == ["0.002%", "under 0.001%", "8.8%", "over 99%"]


def test_a_checklist_leaves_to_the_author_what_the_report_lacks():
    (record,) = checklists({"flow"}, predicts=False)
    items = {item.number: item for item in record.items}
    assert len(items) == 13
    assert items["13.1"].where == ["flow"]
    assert (items["19.1"].where, items["19.1"].left) == ([], "All of it.")
