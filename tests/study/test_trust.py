"""A study's files are not taken on trust: not their paths, and not their word about disclosure control."""

import json
import os
import re
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomli_w

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.settings.disclosure import REGIMES
from multimorbid.study.paths import refuse_foreign

COHORT_ONLY = "clusters,progression,evaluate,report"
HIDDEN = "are hidden"


def made(folder, **settings):
    folder.mkdir(exist_ok=True)
    events = pd.DataFrame({"person": range(43), "code": ["common"] * 40 + ["rare"] * 3, "age": 50})
    events.to_csv(folder / "events.csv", index=False)
    pd.DataFrame({"person": range(99), "start_age": 40, "end_age": 60}).to_csv(folder / "people.csv", index=False)
    source, people = str(folder / "events.csv"), str(folder / "people.csv")
    return mm.Study.create(source, folder / "study", people=people, **{"skip": COHORT_ONLY} | settings).path


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return made(tmp_path_factory.mktemp("original")).parent


@pytest.fixture
def study(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return tmp_path / "study"


@pytest.fixture
def outside(tmp_path):
    """A scratch file beside the study, which must come through every test unharmed."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "thesis.txt").write_text("mine")
    yield folder / "thesis.txt"
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"thesis.txt": "mine"}


def edit(study, change):
    document = tomllib.loads((study / "study.toml").read_text())
    change(document)
    (study / "study.toml").write_text(tomli_w.dumps(document))


def claims(study):
    mm.Study(study).run("report")
    return [" ".join((study / name).read_text("utf-8").split()) for name in ("report.html", "results/disclosure.txt")]


@pytest.mark.parametrize("name", ["{absolute}", "../outside/thesis.txt", "results/../../outside/thesis.txt"])
def test_a_path_in_the_manifest_cannot_lead_outside(study, outside, name):
    record = {"fingerprint": "0", "follows": {}, "paths": [name.format(absolute=outside)]}
    edit(study, lambda document: document["record"].update(report=record))
    with pytest.raises(mm.InputError, match="not in the study's results/ or private/"):
        mm.Study(study).run("report")


@pytest.mark.parametrize(
    "name", ["", "private", "results/", "results/.", "results/.. ", "results/..\\a", "results/C:a"]
)
def test_only_plain_names_within_the_two_folders_are_a_studys_own(name):
    refuse_foreign("private/withheld/figures/network_é 1.graphml", Path("study.toml"))
    with pytest.raises(mm.InputError):
        refuse_foreign(name, Path("study.toml"))


@pytest.mark.parametrize(
    ("stage", "follows", "message"), [("../../../outside", {}, "no stage"), ("report", {"report": "0"}, "damaged")]
)
def test_a_record_that_no_run_could_have_made_is_refused(study, outside, stage, follows, message):
    edit(study, lambda document: document["record"].update({stage: {"fingerprint": "0", "follows": follows}}))
    with pytest.raises(mm.InputError, match=message):
        mm.Study(study)


@pytest.mark.parametrize(
    "moves", [[["../outside/thesis.txt", "results/taken"]], [["results/flow.csv", "../outside/put"]], {"a": 1}]
)
def test_a_journal_moves_nothing_in_or_out(study, outside, moves):
    (study / "private/journal.json").write_text(json.dumps(moves))
    with pytest.raises(mm.InputError, match=r"journal\.json"):
        mm.Study(study)
    assert (study / "results/flow.csv").exists()


def test_a_draft_cannot_lead_outside(study, outside):
    fingerprint = mm.Study(study).run("report").fingerprint("report")
    draft = study / "private/drafts/report" / fingerprint
    draft.mkdir(parents=True)
    (draft / "record.json").write_text(json.dumps({"fingerprint": "0", "follows": {}, "paths": [str(outside)]}))
    with pytest.raises(mm.InputError, match=r"record\.json names"):
        mm.Study(study).run("report")


@pytest.mark.parametrize("name", ["results", "private", "private/drafts", "private/next.toml", "results/flow.csv"])
def test_no_link_is_followed(study, outside, name):
    opened, link = mm.Study(study), study / name
    if link.exists():
        link.rename(study.parent / "set aside")
    link.symlink_to(outside if link.suffix else outside.parent)
    for use in (lambda: mm.Study(study), lambda: opened.run("report")):
        with pytest.raises(mm.InputError, match=f"{name} is a link"):
            use()


def test_a_second_name_of_a_file_is_not_written_through(study, outside):
    for name in ("next.toml", "journal.json.partial"):
        os.link(outside, study / "private" / name)
    assert mm.Study(study).run("report").has("report")


def test_a_study_may_itself_be_reached_by_a_link(study):
    (study.parent / "shortcut").symlink_to(study)
    assert mm.Study(study.parent / "shortcut").run("report").has("report")


def test_a_studys_own_file_runs_it_in_place_whatever_it_says(study, outside):
    edit(study, lambda document: document.update(out="../elsewhere"))
    main(["run", str(study / "study.toml")])
    assert (study / "report.html").exists()
    assert not (study.parent / "elsewhere").exists()


def test_untouched_results_are_certified(study):
    assert all(HIDDEN in text and "Not for export" not in text for text in claims(study))


@pytest.mark.parametrize("version", ["present", "0.1.0"])
@pytest.mark.parametrize("edited", ["the setting", "every mention"])
def test_editing_the_rule_certifies_nothing(tmp_path, edited, version):
    study = made(tmp_path, small_count=0)
    if version == "0.1.0":
        edit(study, lambda document: [document["record"]["cohort"].pop(name) for name in ("rule", "seals")])
    text, times = (study / "study.toml").read_text(), int(edited == "the setting")
    (study / "study.toml").write_text(re.sub(r"(small_count|largest_hidden) = 0", r"\1 = 10", text, count=times))
    assert all(HIDDEN not in text and "Not for export" in text for text in claims(study))


def test_a_swapped_table_is_not_certified_until_the_study_is_run_again(study):
    shutil.copy(study / "private/unsuppressed/flow.csv", study / "results/flow.csv")
    assert all(HIDDEN not in text and "Not for export: results/flow.csv" in text for text in claims(study))
    main(["run", str(study / "study.toml")])
    assert HIDDEN in (study / "results/disclosure.txt").read_text("utf-8")


def test_opensafely_gets_only_the_types_and_sizes_that_it_accepts(tmp_path, monkeypatch):
    simulated = mm.simulation.simulate_clusters(1_500, conditions=8, rank=2, links=1)
    settings = {"skip": "progression,evaluate", "rank": 2, "cluster_resamples": 0, "figures": ["svg", "pdf"]}
    study = mm.Study.create(simulated.events, tmp_path, people=simulated.people, disclosure="opensafely", **settings)
    files = [path for path in (tmp_path / "results").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".csv", ".svg", ".txt", ".json"}
    assert {path.suffix for path in (tmp_path / "private/withheld/figures").iterdir()} == {".pdf", ".graphml"}
    assert "private/withheld" in study.notes("report")[0]
    assert json.loads((tmp_path / "results/settings.json").read_text())["clusters"]["settings"]["rank"] == 2

    statement = (tmp_path / "results/disclosure.txt").read_text("utf-8")
    listed = re.findall(r"^(\S+)\.\{?([a-z,]+)\}?$", statement, flags=re.MULTILINE)
    names = {tmp_path / f"{stem}.{ending}" for stem, endings in listed for ending in endings.split(",")}
    assert names == set(files) - {tmp_path / "results/disclosure.txt"}

    monkeypatch.setitem(REGIMES, "opensafely", REGIMES["opensafely"]._replace(most_bytes=500))
    study.run("clusters", rank=1, cluster_resamples=0)
    assert not (tmp_path / "results/clusters.json").exists()
    assert len(study.clusters.weights_)
    assert not list((tmp_path / "private/withheld").rglob("*.pdf"))
