import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from multimorbid.errors import InputError
from multimorbid.network import from_json, to_json
from multimorbid.network.expressions import evaluate
from multimorbid.network.saved import coarsened
from tests.progression.cohorts import small_network


def test_rates_worked_out_by_hand():
    network = small_network(only={"colitis": "F"})
    rates = network.rates(pd.DataFrame({"age": [60, 68], "sex": ["F", "M"]}), [[0, 1, 1], [1, 0, 0]], np.array([0, 2]))
    older_man = np.exp(0.03 * 10 + 0.2)
    assert rates[0] == pytest.approx([0.12, 0, 0, 0, 0.16, 0, 0.03])
    assert rates[1] == pytest.approx([0, 0.08 * 2.5 * np.exp(-0.5) * older_man, 0, 0.3, 0, 0, 0.01 * older_man])


def test_draws_follow_the_saved_uncertainty():
    root = coarsened(np.tril(np.random.default_rng(0).uniform(0.02, 0.1, (5, 5))))
    network = replace(small_network(), uncertainty={1: root})
    network = from_json(json.loads(json.dumps(to_json(network))))
    draws = network.draws(4000, np.random.default_rng(0))
    drawn = [
        [*draw.baseline.coefficients[1], *draw.parents.lasting[network.parents.transition == 1][0]] for draw in draws
    ]
    assert np.cov(np.transpose(drawn)) == pytest.approx(root @ root.T, abs=2e-3)
    assert (draws[0].baseline.coefficients[0] == network.baseline.coefficients[0]).all()


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 3}, "Install a newer multimorbid"), ({"design": 3}, "damaged")]
)
def test_a_newer_or_damaged_model_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        from_json(to_json(small_network()) | change)


@pytest.mark.parametrize("expression", ["x.sum()", "len(x)", "x[0]", "9**9**9", "'text'"])
def test_only_arithmetic_is_evaluated(expression):
    with pytest.raises(InputError, match="Cannot work out"):
        evaluate(expression, np.ones(2))
