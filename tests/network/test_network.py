import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from multimorbid.errors import InputError
from multimorbid.network import Network
from multimorbid.network.expressions import evaluate
from multimorbid.network.network import coarsened
from tests.progression.cohorts import small_network


def test_rates_worked_out_by_hand():
    network = small_network(only={"colitis": "F"})
    rates = network.rates(pd.DataFrame({"age": [60, 68], "sex": ["F", "M"]}), [[0, 1, 1], [1, 0, 0]], np.array([0, 2]))
    older_man = np.exp(0.03 * 10 + 0.2)
    assert rates[0] == pytest.approx([0.12, 0, 0, 0, 0.16, 0, 0.03])
    assert rates[1] == pytest.approx([0, 0.08 * 2.5 * np.exp(-0.5) * older_man, 0, 0.3, 0, 0, 0.01 * older_man])


def test_draws_follow_the_saved_uncertainty():
    root = coarsened(np.tril(np.random.default_rng(0).uniform(0.02, 0.1, (6, 6))))
    network = replace(small_network(), uncertainty={1: root})
    network = Network.from_json(json.loads(json.dumps(network.to_json())))
    draws = network.draws(4000, np.random.default_rng(0))
    drawn = [[*draw.baseline[1], draw.burden[1], *draw.effect[network.transition == 1][0]] for draw in draws]
    assert np.cov(np.transpose(drawn)) == pytest.approx(root @ root.T, abs=2e-3)
    assert (draws[0].baseline[0] == network.baseline[0]).all()


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 2}, "Install a newer multimorbid"), ({"design": 3}, "damaged")]
)
def test_a_newer_or_damaged_model_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Network.from_json(small_network().to_json() | change)


@pytest.mark.parametrize("expression", ["x.sum()", "len(x)", "x[0]", "9**9**9", "'text'"])
def test_only_arithmetic_is_evaluated(expression):
    with pytest.raises(InputError, match="Cannot work out"):
        evaluate(expression, np.ones(2))
