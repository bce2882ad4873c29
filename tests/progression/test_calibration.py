import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.network import written_network
from multimorbid.progression.bursts import burst_years
from tests.evaluation.cohorts import cohort_of, tables

INDEPENDENT = written_network({"a": 0.05, "b": 0.02}, slopes={"age": 0.03})


def test_a_work_up_does_not_inflate_later_risks():
    events, people = tables(20_000, network=INDEPENDENT)
    assert burst_years(cohort_of(events, people)) == 0
    found = events.query("code == 'a'").sample(frac=0.2, random_state=0)
    cohort = cohort_of(pd.concat([events, found.assign(code="b", age=found["age"] + 0.02)]), people)
    assert burst_years(cohort) == pytest.approx(1 / 12)
    model = mm.FunctionalCTBN(stability_draws=0, care=False).fit(cohort)
    assert model.edges_.set_index(["parent", "child"]).loc[("a", "b"), "hazard_ratio"] > 1.3
    with_a, without = (model.risk(have, {"age": 60, "sex": "F"}, 2)["ever"][1] for have in ("a", ""))
    assert with_a < 1.1 * without


def test_terms_that_show_no_effect_are_zeroed_and_the_rest_are_kept():
    network = written_network({"a": 0.05, "b": 0.02}, hazard_ratios={("a", "b"): 3}, slopes={"age": 0.03})
    fitted = mm.FunctionalCTBN(stability_draws=0, care=False).fit(cohort_of(*tables(20_000, network=network))).network_
    baseline = dict(zip(fitted.design.baseline_names, fitted.baseline.coefficients[0], strict=True))
    assert baseline["age"] > 0.1
    assert baseline["sex[M]"] == 0
    assert not fitted.scores.coefficients.any()
    assert not fitted.parents.lasting[:, 1:].any()
    assert fitted.parents.lasting[0, 0] == pytest.approx(np.log(3), abs=0.1)
