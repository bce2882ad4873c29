"""A study survives whatever happens to a run."""

import errno
import hashlib
import shutil
import signal
import stat
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.simulation import simulate_clusters
from multimorbid.study import disclosure, manifest

QUICK = {"skip": ["describe", "progression", "evaluate", "report"], "rank": 3, "by": "none", "cluster_resamples": 0}


def exported(study):
    files = [study / "study.toml", *(study / "results").rglob("*")]
    return {path.relative_to(study): path.read_bytes() for path in files if path.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    simulated = simulate_clusters(800, conditions=12, rank=3, links=1, onsets=4)
    (folder / "source").mkdir()
    simulated.events.to_csv(folder / "source" / "events.csv", index=False)
    simulated.people.to_csv(folder / "source" / "people.csv", index=False)
    mm.Study.create(str(folder / "source"), folder / "study", **QUICK)
    return folder


@pytest.fixture
def study(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Path("study")


def test_only_the_owner_can_read_private(study):
    assert all(not path.stat().st_mode & 0o077 for path in [study / "private", *(study / "private/onsets").iterdir()])
    onsets = pd.read_parquet(study / "private/onsets")
    assert list(onsets) == ["person", "condition", "age", "prevalent"]
    assert not onsets.duplicated(["person", "condition"]).any()


def test_the_manifest_records_settings_versions_and_checksums(study):
    document = tomllib.loads((study / "study.toml").read_text())
    assert (document["format_version"], document["cohort"]["washout"], document["clusters"]["rank"]) == (2, 1, 3)
    assert set(document["record"]["cohort"]["checksums"]) == {"files found in the source"}
    assert document["record"]["clusters"]["versions"]["multimorbid"] == mm.__version__


def test_a_named_file_has_its_own_checksum_and_a_pattern_is_found_again(study):
    options = {"people": "source/people.csv", "column": {"person": "person"}, "skip": ["clusters", *QUICK["skip"]]}
    record = mm.Study.create("source/ev*.csv", "other", **options).records["cohort"]
    digest = hashlib.sha256(Path("source/people.csv").read_bytes()).hexdigest()
    assert record.checksums["../source/people.csv"] == f"sha256:{digest}"
    assert record.settings["source"] == ["../source/ev*.csv"]


def test_unchanged_stages_are_skipped_and_a_changed_input_is_not(study, caplog):
    def skipped(**settings):
        caplog.clear()
        with caplog.at_level("INFO", "multimorbid"):
            mm.Study.create("source", study, **QUICK | settings)
        return [message.split(":")[0] for message in caplog.messages if message.endswith("unchanged.")]

    assert skipped() == ["Cohort", "Clusters"]
    assert skipped(rank=2) == ["Cohort"]
    events = Path("source/events.csv")
    events.write_text("".join(events.read_text().splitlines(keepends=True)[:-1]))
    assert skipped(rank=2) == []


def test_a_new_cohort_takes_stale_results_out_of_the_export_and_keeps_them(study):
    before = (study / "results/clusters.csv").read_bytes()
    changed = mm.Study.create("source", study, skip="clusters,describe,progression,evaluate,report", small_count=20)
    assert not changed.has("clusters")
    assert changed.table("clusters.csv") is None
    assert not (study / "results/clusters.csv").exists()
    assert (study / "private/stale/clusters/results/clusters.csv").read_bytes() == before
    assert changed.run("clusters", rank=3, cluster_resamples=0).has("clusters")
    assert not (study / "private/stale/clusters").exists()


def test_a_run_that_fails_in_a_later_stage_leaves_every_result_as_it_was(study):
    before = exported(study)
    with pytest.raises(mm.InputError, match="rank"):
        mm.Study.create("source", study, **QUICK | {"washout": 2, "rank": 50})
    assert exported(study) == before
    assert mm.Study(study).settings("cohort")["washout"] == 1


def test_a_full_disk_at_any_write_loses_nothing_and_the_next_run_completes(study, monkeypatch):
    before, failures = exported(study), 0
    writes = {"left": 0}

    def until_full(write):
        def counted(*arguments, **options):
            writes["left"] -= 1
            if writes["left"] < 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(*arguments, **options)

        return counted

    monkeypatch.setattr(disclosure, "write_csv", until_full(disclosure.write_csv))
    monkeypatch.setattr(Path, "write_text", until_full(Path.write_text))
    while True:
        writes["left"] = failures
        try:
            finished = mm.Study.create("source", study, **QUICK | {"washout": 2})
            break
        except OSError:
            failures += 1
            assert exported(study) == before
    assert failures > 10
    assert (finished.settings("cohort")["washout"], finished.has("clusters")) == (2, True)


def test_a_stop_between_any_two_renames_is_finished_on_the_next_opening(study, monkeypatch):
    shutil.copytree(study, "whole")
    mm.Study("whole").run("clusters", rank=2, by="none", cluster_resamples=0)
    rename, renames = Path.rename, []

    def one_then_stop(source, target):
        rename(source, target)
        renames.append(target)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", one_then_stop)
    with pytest.raises(KeyboardInterrupt):
        mm.Study(study).run("clusters", rank=2, by="none", cluster_resamples=0)
    while (study / "private/journal.json").exists():
        try:
            mm.Study(study)
        except KeyboardInterrupt:
            continue
    assert len(renames) > 10
    assert exported(study) == exported(Path("whole"))


KILLED_IN_STAGE = """
import os, signal, sys
from multimorbid.cli import main
from multimorbid.study.writer import Writer
write = Writer._write
def dying(self, outputs, record, files):
    write(self, outputs, record, files)
    if sys.argv[1] in files.parts:
        os.kill(os.getpid(), getattr(signal, sys.argv[2]))
Writer._write = dying
options = "--washout 2 --rank 3 --by none --cluster-resamples 0 --skip describe,progression,evaluate,report"
main(f"run source --out study {options}".split())
"""


@pytest.mark.parametrize(
    ("stage", "stop", "status"),
    [("cohort", "SIGKILL", -signal.SIGKILL), ("clusters", "SIGKILL", -signal.SIGKILL), ("clusters", "SIGINT", 130)],
)
def test_a_killed_run_loses_nothing_and_the_next_resumes(study, monkeypatch, stage, stop, status):
    before = exported(study)
    ended = subprocess.run([sys.executable, "-c", KILLED_IN_STAGE, stage, stop], capture_output=True, text=True)
    assert ended.returncode == status
    assert "Traceback" not in ended.stderr
    assert exported(study) == before
    if stage == "clusters":
        monkeypatch.setattr("multimorbid.stages.cohort.run", lambda *_: pytest.fail("The cohort was built again"))
    assert mm.Study.create("source", study, **QUICK | {"washout": 2}).settings("cohort")["washout"] == 2


def test_a_second_run_is_refused_while_one_is_writing(study):
    before = exported(study)
    with mm.Study(study).locked():
        command = [sys.executable, "-m", "multimorbid", "clusters", study, "--rank", "2"]
        second = subprocess.run(command, capture_output=True, text=True)
    assert (second.returncode, "Another run is writing" in second.stderr) == (2, True)
    assert exported(study) == before


def test_a_folder_that_is_not_a_study_is_left_alone(study):
    Path("source/study.toml").write_text("washout = 2\n")
    with pytest.raises(mm.InputError, match="not a study"):
        mm.Study.create("source", "source", **QUICK)
    assert sorted(path.name for path in Path("source").iterdir()) == ["events.csv", "people.csv", "study.toml"]


def test_a_first_run_that_fails_on_its_input_leaves_no_folder(study):
    with pytest.raises(mm.InputError):
        mm.Study.create("nowhere.csv", "new", **QUICK)
    assert not Path("new").exists()


def test_a_newer_format_gets_a_clear_message(study):
    path = study / "study.toml"
    path.write_text(path.read_text().replace("format_version = 2", f"format_version = {manifest.FORMAT_VERSION + 1}"))
    with pytest.raises(mm.InputError, match="Install a newer multimorbid"):
        mm.Study(study)


def test_models_open_without_private(study):
    expected = mm.Study(study).clusters.weights_
    shutil.rmtree(study / "private")
    pd.testing.assert_frame_equal(mm.Study(study).clusters.weights_, expected)
    with pytest.raises(mm.InputError, match="holds no cohort"):
        mm.Study(study).run("clusters")
    assert stat.S_IMODE((study / "private").stat().st_mode) == 0o700
