"""A whole study with secrets and hostile labels planted in it."""

import csv
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import multimorbid as mm
from multimorbid.study.disclosure import read_csv

SECRETS = ["ZQPERSON", "ZQRARE", "ZQLONER", "ZQTINYTOWN", "ZQNOTE", "ZQSEX", "93.71", "8675309"]
SCRIPT = "</script><img src=x onerror=alert(1)>"
HOSTILE = ["<b>x</b>", "=1+2", SCRIPT, "007", "bell\x07", "__proto__"]
OLDEST = 117


@pytest.fixture(scope="module")
def planted(simulated, tmp_path_factory):
    people, events = simulated.people.copy(), simulated.events.copy()
    place = np.arange(len(people))
    common = events["code"].value_counts().index[:16]
    events = events[events["code"].isin(common)]
    events["code"] = events["code"].astype("str").replace(dict(zip(common, HOSTILE, strict=False)))

    long_observed = people[people["end"] - people["start"] > pd.Timedelta(days=5_000)]
    holders = long_observed.head(10)
    rare = pd.DataFrame(
        {"person": holders["person"], "code": "ZQRARE", "date": holders["start"] + pd.Timedelta(days=900)}
    )
    stranger = rare.head(1).assign(person=-1, code="ZQLONER")
    events = pd.concat([events, rare, stranger])

    oldest = long_observed.index[20]
    people.loc[oldest, "birth"] = people.loc[oldest, "end"] - pd.Timedelta(days=365.25 * OLDEST + 100)
    people = people.assign(
        region=np.where(place < 9, "ZQTINYTOWN", np.where(place % 2, "<i>north</i>", "@south")),
        sex=np.where(place % 1_000 == 500, "ZQSEX", people["sex"].astype("str")),
        note=[f"ZQNOTE{number}" for number in place],
        bmi=np.where(place == 0, 93.71, np.random.default_rng(0).normal(27, 4, len(people))),
        card=867_530_900_000 + place * 100,
    )
    for table in (people, events):
        table["person"] = "ZQPERSON" + table["person"].astype("str")
    out = tmp_path_factory.mktemp("planted") / "study"
    formula = "age + sex + region + bmi"
    return mm.Study.create(events, out, people=people, conditions="as-is", by="region", rank=4, covariates=formula)


def exported(study, pattern="*"):
    paths = (path for path in study.path.rglob(pattern) if path.is_file())
    return [path for path in paths if path.relative_to(study.path).parts[0] != "private"]


def test_no_secret_leaves_private(planted):
    assert len(planted.table("edges.csv"))
    assert len(planted.table("clusters.csv"))
    assert "ZQRARE" in (planted.path / "private/unsuppressed/conditions.csv").read_text()
    # A number counts only where it stands alone: the coordinates in a picture hold any run of digits.
    patterns = [secret if secret.startswith("ZQ") else rf"(?<![\d.]){re.escape(secret)}" for secret in SECRETS]
    for path in exported(planted):
        text = path.name + re.sub(r' (d|transform|[xy][12]?)="[^"]*"', "", path.read_text(encoding="utf-8"))
        assert not re.findall("|".join(patterns), text, flags=re.IGNORECASE), path


def test_no_count_is_small_or_exact_and_no_age_is_extreme(planted):
    named = {name for listed in planted.listing() for name in listed["counts"]}
    assert {"people", "events", "cases"} <= named
    for path in exported(planted, "*.csv"):
        table = read_csv(path)
        for name in table.select_dtypes("number"):
            values = table[name].dropna()
            if name in named and (values % 1 == 0).all():
                assert ((values % 5 == 0) & ~values.between(1, 10)).all(), (path, name)
            if name in ("age", "median_age"):
                assert (values < OLDEST - 5).all(), path
    assert planted.saved("progression.json")["design"]["ranges"]["age"][1] < OLDEST - 5
    assert planted.saved("progression.json")["design"]["ranges"]["bmi"][1] < 60


def test_no_cell_is_a_formula_and_labels_read_back(planted):
    for path in exported(planted, "*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert not [cell for cell in cells if re.match(r"[=+@]|-(?![\d.]|inf)", cell)], path
    assert set(HOSTILE) <= set(planted.table("conditions.csv")["condition"])
    graph = nx.read_graphml(planted.path / "results/figures/network.graphml")
    assert {"<b>x</b>", "=1+2"} <= set(graph)


def test_labels_stay_text_in_the_page(open_report, planted):
    page = open_report(planted)
    for label in ("<b>x</b>", "=1+2", "007", "__proto__"):
        expect(page.locator("#conditions").get_by_text(label, exact=True)).to_be_visible()
    page.get_by_role("button", name="<i>north</i>").click()
    page.locator("#network").get_by_label("Find").fill("<b>")
    expect(page.locator("#network .neighbours")).to_contain_text("<b>x</b>")
    page.locator(".finder input").fill("</script>")
    expect(page.locator(".view:visible summary")).to_have_text(SCRIPT)
    page.locator("#explorer").get_by_label("Outcomes").select_option(SCRIPT)
    expect(page.locator("img, i, b:text-is('x')")).to_have_count(0)


def test_the_statement_lists_every_exported_file(planted):
    statement = (planted.path / "results/disclosure.txt").read_text(encoding="utf-8")
    listed = {"results/disclosure.txt"}
    for stem, endings in re.findall(r"^(\S+)\.\{?([a-z,]+)\}?$", statement, flags=re.MULTILINE):
        listed |= {f"{stem}.{ending}" for ending in endings.split(",")}
    assert listed == {path.relative_to(planted.path).as_posix() for path in exported(planted)}
    assert "Counts from 1 to 10 are hidden" in statement
