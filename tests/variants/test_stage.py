"""Variants of a study: beside its results, without its source, and as a study of their own would be."""

import shutil

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.simulation import planted_network, simulate_events
from multimorbid.study.disclosure import read_csv

SKIP = ["clusters", "describe", "evaluate", "report"]
RATIO = ["hazard_ratio", "low", "high"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    events, people = simulate_events(planted_network(4, parents=1), 5_000)
    people["bmi"] = np.where(people.index % 4, 20 + people.index % 13, np.nan)
    (folder / "source").mkdir()
    events.to_csv(folder / "source/events.csv", index=False)
    people.to_csv(folder / "source/people.csv", index=False)
    mm.Study.create(folder / "source", folder / "study", skip=SKIP, follow={"after": "cond0"})
    return folder


@pytest.fixture
def study(made, tmp_path):
    return mm.Study(shutil.copytree(made / "study", tmp_path / "study"))  # Its source is left behind.


def results(study):
    return {path.name: path.read_bytes() for path in (study.path / "results").iterdir()}


def overall(table, variant, method):
    rows = table.query("variant == @variant and method == @method and since != since")
    return rows.set_index(["parent", "child"]).sort_index()


def test_variants_stand_beside_the_results_and_equal_a_study_of_their_own(made, study, tmp_path, capsys):
    before, edges = results(study), study.table("edges.csv").set_index(["parent", "child"]).sort_index()
    changes = {"washout": 4, "covariates": "age + sex + bmi", "missing": "complete"}
    study.variant("strict", **changes)
    main(["variant", str(study.path), "Lag-2", "--lag", "2"])
    table = mm.Study(study.path).table("variants.csv")
    assert "lag_2" in capsys.readouterr().out
    assert results(study) == before | {"variants.csv": (study.path / "results/variants.csv").read_bytes()}
    assert set(table["changes"]) == {"", "lag: 2", "washout: 4; covariates: age + sex + bmi; missing: complete"}
    pd.testing.assert_frame_equal(overall(table, "main", "network")[RATIO], edges[RATIO])
    assert overall(table, "lag_2", "matched").empty
    assert len(edges) > 2

    same_edges = {"require": [f"{parent}->{child}" for parent, child in edges.index], "forbid": "*->*"}
    fresh = mm.Study.create(
        made / "source", tmp_path / "fresh", skip=SKIP, follow={"after": "cond0"}, **changes, **same_edges
    )
    exact = read_csv(study.path / "private/unsuppressed/variants.csv")
    expected = fresh.table("edges.csv").set_index(["parent", "child"]).sort_index()
    np.testing.assert_allclose(overall(exact, "strict", "network")[RATIO], expected[RATIO], rtol=2e-3)
    assert (abs(expected["hazard_ratio"] / edges["hazard_ratio"] - 1) > 0.01).any()
    expected = fresh.table("follow_ratios.csv").query("adjustment == 'adjusted' and since != since")
    found = overall(exact, "strict", "matched").loc["cond0"].loc[expected["outcome"]]
    np.testing.assert_allclose(found[RATIO], expected[RATIO], rtol=6e-3)


def test_a_variant_that_drops_a_few_events_is_blank_in_results_alone(study):
    shown = overall(study.variant("nearly_all", max_age=81), "nearly_all", "network")
    exact = read_csv(study.path / "private/unsuppressed/variants.csv")
    dropped = (overall(exact, "main", "network")["events"] - overall(exact, "nearly_all", "network")["events"]).dropna()
    few = dropped.index[dropped.between(1, 10)]
    assert len(few)
    assert shown.loc[few, [*RATIO, "events"]].isna().all(axis=None)
    assert overall(exact, "nearly_all", "network").loc[few, RATIO].notna().all(axis=None)


def test_variants_go_stale_with_the_main_analysis_and_can_be_renewed_or_removed(study):
    study.variant("women", where="sex=F")
    first = study.variant("lagged", lag=1)
    study.run("progression", covariates="age + sex + bmi")
    assert study.table("variants.csv") is None
    assert not (study.path / "private/variants/women").exists()
    renewed = study.variant()
    assert set(renewed["variant"]) == {"main", "women", "lagged"}
    assert not renewed.equals(first)
    assert "bmi" in set(read_csv(study.path / "private/variants/lagged/covariate_effects.csv")["term"])
    assert set(study.variant("women", remove=True)["variant"]) == {"main", "lagged"}
    assert study.variants == {"lagged": {"lag": 1}}
    assert study.variant("lagged", remove=True).empty
    assert "variants.csv" not in results(study)


def test_a_settings_file_holds_variants_and_the_study_repeats_them(made, tmp_path):
    plan = f"source = '{made / 'source'}'\nout = 'a'\nskip = {SKIP}\n[variants.old]\nmin-age = 60\nwindows = [2]\n"
    (tmp_path / "plan.toml").write_text(plan)
    main(["run", str(tmp_path / "plan.toml")])
    main(["run", str(tmp_path / "a/study.toml"), "--out", str(tmp_path / "b"), "--skip", ",".join(SKIP)])
    first, again = (mm.Study(tmp_path / name).table("variants.csv") for name in "ab")
    pd.testing.assert_frame_equal(first, again)
    assert set(first.query("variant == 'old'")["since"].dropna()) == {0, 2}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("x --conditions chapters", "Make another study from the source"),
        ("x --study-end 2010-01-01", "needs everyone's dates"),
        ("x --imputations 5", "no effect without --missing impute"),
        ("x --nodes clusters", "takes no --nodes"),
        ("x", "changes nothing"),
        ("x --remove", "has no variant 'x'"),
        ("main --lag 1", "cannot be named"),
        ("../x --lag 1", "cannot be named"),
        ("--lag 1", "Name the variant"),
        ("", "has no variants"),
    ],
)
def test_mistakes_are_refused_and_change_nothing(study, capsys, words, message):
    before = (study.path / "study.toml").read_bytes()
    with pytest.raises(SystemExit):
        main(["variant", str(study.path), *words.split()])
    assert message in " ".join(capsys.readouterr().err.split())
    assert (study.path / "study.toml").read_bytes() == before
