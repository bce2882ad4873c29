import threading
from typing import NamedTuple

import numpy as np
import pytest

import multimorbid as mm
from multimorbid.compute import checkpoints, checkpoints_in, derive, map_tasks, resumable, sum_over_shards


class Numbers(NamedTuple):
    values: np.ndarray

    def load(self):
        return self.values


PARTS = [Numbers(np.random.default_rng(seed).lognormal(0, 10, 50)) for seed in range(40)]


def statistics(values, scale):
    return Numbers(values * scale), {"count": len(values), int(values[0] > 1): 1}


def test_sums_are_the_same_to_the_last_bit_on_any_number_of_threads():
    expected = sum(part.values * 3 for part in PARTS)
    for threads in (1, 2, 5):
        with mm.using(threads=threads):
            total, counts = sum_over_shards(statistics, PARTS, 3)
        assert np.array_equal(total.values, expected)
        assert (counts["count"], counts[0] + counts[1]) == (2_000, 40)


def test_a_task_may_start_tasks():
    with mm.using(threads=2):
        threads = list(map_tasks(lambda _: set(map_tasks(lambda _: threading.get_ident(), range(4))), range(6)))
    assert [len(own) for own in threads] == [1] * 6


def test_derived_parts_are_kept_only_within_the_memory():
    made = []

    def hundred_megabytes(values):
        made.append(values[0])
        return np.broadcast_to(np.int8(1), 100_000_000)

    with mm.using(threads=1, memory="500MB"):
        parts = derive(hundred_megabytes, PARTS[:3], keep=True)
        assert sum_over_shards(len, parts) == sum_over_shards(len, parts)
        assert len(made) == 4
        newer = derive(hundred_megabytes, PARTS[:2], keep=True)
        assert sum_over_shards(len, newer) == sum_over_shards(len, newer)
        assert len(made) == 6
        made_from_those = derive(hundred_megabytes, derive(hundred_megabytes, PARTS[:2], keep=True), keep=True)
        assert sum_over_shards(len, made_from_those) == sum_over_shards(len, made_from_those)
    assert len(made) == 10


def test_a_slow_step_is_taken_up_after_an_interruption(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_WORTH_KEEPING_SECONDS", 0)
    with checkpoints_in(tmp_path):
        resumable("step", lambda: {"value": np.array(1)})
    with checkpoints_in(tmp_path):
        values = [resumable("step", lambda: {"value": np.array(2)})["value"] for _ in range(2)]
    assert values == [1, 2]


@pytest.mark.parametrize("resources", [{"memory": "lots"}, {"memory": "5MB"}, {"threads": 0}])
def test_impossible_resources_are_refused(resources):
    with pytest.raises(mm.InputError, match=f"--{next(iter(resources))}"), mm.using(**resources):
        pass
