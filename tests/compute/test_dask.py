"""Real worker processes, on loopback, give what threads give."""

import os
import shutil
import signal

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.simulation import simulate_clusters, simulate_realistic
from multimorbid.stages.pipeline import OPTIONAL_STAGES


class DieOnce(WorkerPlugin):
    """Kills its worker as a task starts, after a few have finished there."""

    def __init__(self, marker):
        self.marker, self.started = marker, 0

    def transition(self, key, start, finish, **details):
        self.started += finish == "executing"
        if self.started == 4 and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    loopback = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(**options, **loopback) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    simulated = simulate_clusters(4_000, conditions=12, rank=3, links=1, onsets=4)
    out = tmp_path_factory.mktemp("dask") / "study"
    return mm.Study.create(simulated.events, out, people=simulated.people, skip=["evaluate", "report"])


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_the_command_line_gives_the_same_files_on_a_scheduler(client, study):
    names = ["clusters.csv", "cluster_links.csv", "edges.csv"]
    on_threads = [(study.path / "results" / name).read_bytes() for name in names]
    for stage in ("clusters", "progression"):
        main([stage, str(study.path), "--scheduler", client.scheduler.address])
    assert tasks_run(client) > 10
    assert [(study.path / "results" / name).read_bytes() for name in names] == on_threads
    assert all(table.count(b"\n") > 2 for table in on_threads)


@pytest.mark.parametrize(("model", "result"), [("TemporalNMF", "weights_"), ("FunctionalCTBN", "edges_")])
def test_a_worker_killed_midway_changes_nothing(client, study, tmp_path, model, result):
    on_threads = getattr(mm, model)().fit(study.cohort)
    client.register_plugin(DieOnce(tmp_path / "died"), name="die-once")
    with mm.using(scheduler=client):
        on_workers = getattr(mm, model)().fit(study.cohort)
    client.unregister_worker_plugin("die-once")
    assert (tmp_path / "died").exists()
    pd.testing.assert_frame_equal(getattr(on_workers, result), getattr(on_threads, result), check_exact=True)


def test_everyones_risks_are_the_same_on_workers(client, study):
    model, table = study.progression, pd.DataFrame({"age": [50, 60], "sex": "F", "have": ""})
    for people in (study.cohort.split(0.1)[1], table):
        on_threads = model.predict(people, 2, samples=8)
        with mm.using(scheduler=client):
            pd.testing.assert_frame_equal(model.predict(people, 2, samples=8), on_threads, check_exact=True)


def test_every_command_gives_the_same_files_with_windows_liabilities_and_measurements(client, tmp_path):
    made, rng = simulate_realistic(2_000, conditions=8, frailty=1.2), np.random.default_rng(0)
    people = made.people.assign(bmi=np.where(made.people["person"] % 5, rng.normal(27, 4, 2_000), np.nan))
    taken = people.loc[people.index.repeat(3), ["person", "start"]]
    taken["date"] = taken.pop("start") + pd.to_timedelta(rng.integers(-300, 3_000, len(taken)), "D")
    taken = taken.assign(name="sbp", value=rng.normal(135, 18, len(taken)).round())
    study = mm.Study.create(made.events, tmp_path / "threads", people=people, measurements=taken, skip=OPTIONAL_STAGES)
    first = study.cohort.conditions["condition"][study.cohort.onsets_of.argmax()]
    assert len(study.cohort.shards) > 1
    commands = [
        f"describe STUDY --by {first}",
        "progression STUDY --covariates age+sex+bmi+sbp --missing impute --imputations 2 --stability-draws 5",
        f"follow STUDY --after {first} --adjust-for sbp",
        "variant STUDY older --min-age 60 --where bmi>20 --missing complete",
        f"project STUDY --years 3 --scale {first}=0.8 --entrants 50 --draws 3 --trajectories 2000",
        "evaluate STUDY --years 2 --by sex --models fctbn --evaluation-people 1000",
        "predict STUDY --cohort STUDY --on 2005-01-01 --years 2 --draws 0",
    ]
    on_workers = shutil.copytree(study.path, tmp_path / "workers")
    for command in commands:
        main(command.replace("STUDY", str(study.path)).split())
        before = tasks_run(client)
        main([*command.replace("STUDY", str(on_workers)).split(), "--scheduler", client.scheduler.address])
        assert tasks_run(client) > before, command

    def files(folder):
        found = [*folder.glob("results/*"), *folder.glob("private/**/*.csv")]
        return {path.relative_to(folder): path.read_bytes() for path in found}

    ours, theirs = files(study.path), files(on_workers)
    assert [name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)] == []
    study = mm.Study(on_workers)
    assert study.table("edge_timing.csv")["since"].nunique() > 1
    assert len(study.table("liabilities.csv"))
    assert "sbp" in set(study.table("covariate_effects.csv")["term"])
