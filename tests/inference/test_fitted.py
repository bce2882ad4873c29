"""Risks from fitted models, against the truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace as with_fields

import multimorbid as mm
from multimorbid.inference import Predictor, batch
from multimorbid.simulation.network import relapsing_network, simulate_events, simulate_panel
from tests.evaluation.cohorts import TRUTH, cohort_of, tables
from tests.inference.networks import random_network

PROFILE = {"age": 62, "sex": "M"}
ENDS = ["present_low", "present_high"]


def test_risks_from_a_relapsing_panel_are_near_the_truth():
    truth = Predictor(relapsing_network())
    panel, people = simulate_panel(truth.network_, 60_000)
    cohort = mm.Cohort.from_records(mm.read(panel, people=people, format="panel"))
    model = mm.FunctionalCTBN(stability_draws=0).fit(cohort)
    starts = pd.DataFrame(np.arange(32)[:, None] >> np.arange(5) & 1, columns=list("abcde")).assign(**PROFILE)
    fitted, true = (each.predict(starts, [1, 3])[["present", "ever"]] for each in (model, truth))
    assert (fitted - true).abs().to_numpy().max() < 0.015


def test_intervals_cover_the_true_risks():
    """Covariates and modifiers are all at work here. Terms that are nil would only make intervals cover more."""
    effect = np.column_stack([TRUTH.parents.lasting, np.tile([-0.03, 0.5], (len(TRUTH.parents), 1))])
    design = with_fields(TRUTH.design, modifier_terms=TRUTH.design.baseline_terms)
    network = replace(TRUTH, design=design, parents=replace(TRUTH.parents, coefficients=effect))
    questions = {
        "risk": lambda model, **options: model.risk("a", PROFILE, 5, **options).iloc[1:].rename(columns=_plain),
        "sampled": lambda model, **options: (
            model.risk("a", PROFILE, 5, method="sampling", **options).iloc[1:].rename(columns=_plain)
        ),
        "table": lambda model, **options: model.predict(pd.DataFrame([PROFILE | {"have": ""}]), 5, **options).rename(
            columns=_plain
        ),
        "expected_years": lambda model, **options: model.expected_years("", PROFILE, 3, **options),
        "probability": lambda model, **options: model.next_conditions("", PROFILE, **options).sort_values("condition"),
        "difference": lambda model, **options: model.contributions("a", PROFILE, **options).sort_values("condition"),
    }
    truth = {name: ask(Predictor(network)) for name, ask in questions.items()}
    covered = {name: [] for name in questions}
    for seed in range(30):
        model = mm.FunctionalCTBN(stability_draws=0).fit(cohort_of(*tables(4000, seed, network=network)))
        for name, ask in questions.items():
            found, true = ask(model, draws=20, seed=seed), truth[name].get(name, truth[name].get("ever")).to_numpy()
            covered[name] += list((found["low"].to_numpy() <= true) & (true <= found["high"].to_numpy()))
    shares = {name: np.mean(hits) for name, hits in covered.items()}
    assert min(shares.values()) >= 0.88, shares
    assert 0.92 <= np.mean(list(shares.values())) <= 0.98, shares


def _plain(column):
    return column.removeprefix("ever_")


def test_no_risk_is_given_where_there_was_no_rate_to_estimate_and_a_far_covariate_is_marked(caplog):
    events, people = tables(2_000)
    at_entry = people.head(200).assign(code="inborn", age=people["start_age"] - 1)[["person", "code", "age"]]
    people["bmi"] = np.random.default_rng(0).normal(27, 4, len(people))
    model = mm.FunctionalCTBN(covariates="age + bmi").fit(cohort_of(pd.concat([events, at_entry]), people))
    assert list(model.risk([], {"age": 60}, 5)["condition"]) == ["a", "b", "c", "death"]
    assert "no risk of getting them is given: inborn" in caplog.text
    assert model.risk("inborn", {"age": 60}, 5).set_index("condition").loc["inborn", "ever"] == pytest.approx(1)
    table = model.predict(pd.DataFrame({"age": 60, "bmi": [27, 270], "have": ["", "inborn"]}), [1, 5])
    assert list(table["person"][table["condition"] == "inborn"]) == [1, 1]
    assert list(table["extrapolated"]) == [False] * 8 + [True] * 10


@pytest.mark.parametrize("remission", [False, True])
def test_sampled_intervals_for_a_table_cover_and_are_about_as_wide_as_exact_ones(remission, monkeypatch):
    network, hits, ratios = random_network(9, 0, remission), [], []
    people = pd.DataFrame({"age": np.linspace(55, 65, 9), "sex": "F", "have": network.conditions})

    def exactly(model, **options):
        with monkeypatch.context() as patch:
            patch.setattr(batch, "CHEAPLY_EXACT", 9)
            return model.predict(people, 2, **options)

    true = exactly(Predictor(network))["present"]
    for seed in range(8):
        cohort = cohort_of(*simulate_events(network, 6000, seed=seed))
        model = mm.FunctionalCTBN(covariates="age", penalty=0, stability_draws=0).fit(cohort)
        hits += list(true.between(*model.predict(people, 2, draws=20, seed=seed)[ENDS].to_numpy().T))
        fine, exact = model.predict(people, 2, draws=20, seed=seed, samples=20_000), exactly(model, draws=20, seed=seed)
        ratios += list(np.diff(fine[ENDS]).ravel() / np.diff(exact[ENDS]).ravel())
    assert 0.92 <= np.mean(hits) <= 0.99
    low, middle, high = np.quantile(ratios, [0.01, 0.5, 0.99])
    assert 0.7 < low < middle < 1.2
    assert high < 2
