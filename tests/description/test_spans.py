"""Cutting time at risk, against one span at a time."""

from itertools import pairwise

import numpy as np
import pytest

from multimorbid.description.person_time import Spans

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("seed", range(5))
def test_spans_are_cut_at_each_edge_and_counted_after_an_age(seed):
    random = np.random.default_rng(seed)
    ends = np.sort(random.permuted(np.tile(np.arange(30.0), (8, 1)), axis=1)[:, :4]).reshape(-1, 2)
    kept = random.random(len(ends)) < 0.7
    spans = Spans(np.repeat(np.arange(8), 2)[kept], *ends[kept].T)
    edges, origin, pieces = np.array([0.0, 3, 4, 12]), random.integers(0, 9, 8).astype(float), []
    for who, start, end in zip(*spans, strict=True):
        own = origin[who] + edges
        cuts = [start, *own[(start < own) & (own < end)], end]
        pieces += [(who, low, high, np.sum(own <= low)) for low, high in pairwise(cuts)]
    cut, place = spans.cut(edges, origin)
    assert list(zip(*cut, place, strict=True)) == pieces

    people, ages = random.integers(0, 8, 40), random.integers(-2, 33, 40)
    years = [
        sum(
            who == person and year >= age
            for who, start, end in zip(*spans, strict=True)
            for year in np.arange(start, end)
        )
        for person, age in zip(people, ages, strict=True)
    ]
    assert spans.remaining(people, ages).tolist() == years
