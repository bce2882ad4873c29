"""Real worker processes, on loopback, give what threads give."""

import os
import signal

import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.simulation import simulate_clusters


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


def test_the_command_line_gives_the_same_files_on_a_scheduler(client, study):
    names = ["clusters.csv", "cluster_links.csv", "edges.csv"]
    on_threads = [(study.path / "results" / name).read_bytes() for name in names]
    for stage in ("clusters", "progression"):
        main([stage, str(study.path), "--scheduler", client.scheduler.address])
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 10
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
