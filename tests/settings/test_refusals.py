"""An option works or is refused, before any model is fitted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.errors import InputError
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.study import STAGES
from tests.cli.test_commands import in_an_empty_folder, refusal, run  # noqa: F401


@pytest.fixture
def tables():
    people = pd.DataFrame({"person": range(600), "start_age": 40, "end_age": 70, "bmi": np.linspace(18, 40, 600)})
    people["doctor"] = [f"Dr {number // 2}" for number in range(600)]
    events = pd.DataFrame({"person": range(600), "code": ["E11", "I10", "J45"] * 200, "age": np.linspace(42, 69, 600)})
    people.to_csv("people.csv", index=False)
    events.to_csv("events.csv", index=False)
    Path("panel.csv").write_text("person,age,gout,acne\n1,50,0,1\n1,51,1,1\n")
    return events, people


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--require a->b --max-parents 0", "--require has no effect"),
        ("--kernel-pca", "without --components"),
        ("--rank 3 --search-ranks 2,3", "--rank has no effect"),
        ("--clusters-from other --sigma 2", "--sigma has no effect"),
        ("--pair-map people.csv", "without --pairs"),
        ("--saved-model other --held-out 0.5", "--held-out has no effect"),
        ("--conditions as-is --code-map people.csv", "--code-map has no effect"),
        ("--death-state 3", "without --format panel"),
        ("--schema cdm", "no database"),
        ("--encoding ansi-2", "--encoding cannot be"),
        ("--pairs nowhere.csv", "--pairs names nowhere.csv"),
        ("--saved-model nowhere", "--saved-model names nowhere"),
    ],
)
def test_options_that_cannot_work_are_refused_before_the_cohort_is_built(tables, capsys, options, words):
    assert words in refusal(f"run events.csv --people people.csv --out study {options}", capsys)
    assert not Path("study").exists()


@pytest.mark.parametrize(
    ("options", "words", "by_check"),
    [
        ("--covariates age+doctor", "300 levels of doctor", True),
        ("--modifiers bmj", "'bmj', which the cohort lacks", True),
        ("--forbid E10-E14->gout", "'gout', which is no condition", True),
        ("--forbid E10-E14->I10-I15 --require e10-e14->i10-i15", "in both", True),
        ("--panel-likelihood joint", "no panel", True),
        ("--at fifty", "--at takes ages", False),
        ("--saved-model people.csv", "Cannot read a saved model", False),
    ],
)
def test_options_that_do_not_suit_the_cohort_are_refused_before_the_clusters(tables, capsys, options, words, by_check):
    message = refusal(f"run events.csv --people people.csv --out study {options}", capsys)
    assert words in message
    assert "Clusters…" not in message
    assert not mm.Study("study").has("clusters")
    if by_check:
        assert words in refusal(f"check events.csv --people people.csv {options}", capsys)


def test_check_passes_a_formula_that_suits(tables, capsys):
    run("check events.csv --people people.csv --covariates age+bmi")
    assert '"event rows","600"' in capsys.readouterr().out


@pytest.mark.parametrize("rule", ["--min-age 100", "--washout 100", "--min-age 69.95"])
def test_a_cohort_too_small_for_any_formula_still_runs(tables, rule):
    run(f"run events.csv --people people.csv --out study --covariates age+spline(bmi) --skip evaluate,report {rule}")
    assert "few people" in mm.Study("study").notes("progression")[0].replace("enough", "few")


def test_people_with_no_end_stop_a_run_before_the_clusters_unless_rates_are_skipped(tables, capsys):
    assert "--until-last-record" in refusal("run events.csv --out study", capsys)
    assert not mm.Study("study").has("clusters")
    run("run events.csv --out study --skip progression,evaluate,report --lag 1")
    assert mm.Study("study").has("clusters")
    assert "skipped: --lag" in capsys.readouterr().err


def test_a_panel_is_not_grouped(tables, capsys):
    assert "on a panel" in refusal("cohort panel.csv --format panel --out study --conditions chapters", capsys)


def test_the_estimator_refuses_what_it_would_ignore(tables):
    cohort = mm.Cohort.from_records(mm.read(*tables))
    with pytest.raises(InputError, match="as_conditions"):
        mm.FunctionalCTBN(nodes="clusters").fit(cohort)
    with pytest.raises(InputError, match="--require has no effect"):
        mm.FunctionalCTBN(require="E10-E14->I10-I15", max_parents=0).fit(cohort)


@pytest.mark.parametrize("preset", ["hassaine", "faruqui"])
def test_what_a_preset_sets_is_never_refused(preset):
    given = {"clusters": {"search_ranks": "2,3"}, "evaluate": {"saved_model": "other"}}
    for stage, settings in STAGES.items():
        assert settings.from_preset(preset, **given.get(stage, {})).checked()


def test_edges_are_named_by_condition_or_by_label():
    conditions = pd.DataFrame({"condition": ["C00-C14", "M10"], "label": ["Lip, mouth and throat", "Gout"]})
    settings = ProgressionSettings.from_preset(None, forbid="lip, mouth and throat->gout,M10→Death,*->c00-c14")
    assert settings.edges("forbid", conditions) == [("C00-C14", "M10"), ("M10", "death"), ("*", "C00-C14")]
