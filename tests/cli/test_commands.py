import io
import subprocess
import sys
from collections import Counter
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.settings.compute import ComputeSettings
from multimorbid.settings.study import STAGES


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    main(command.split())


def refusal(command, capsys):
    with pytest.raises(SystemExit) as stop:
        run(command)
    assert stop.value.code
    return " ".join(capsys.readouterr().err.split())


@pytest.fixture
def source():
    run("simulate --people 1500 --conditions 10 --rank 2 --out source")


def test_every_stage_runs_in_turn_and_writes_the_promised_columns(source, capsys):
    run("cohort source/events.csv --people source/people.csv --out study --seed 1 --threads 2")
    for stage in ("clusters", "progression", "evaluate", "report"):
        run(f"{stage} study --seed 1")
    promised = {
        "flow": "step people events",
        "conditions": "condition label people",
        "clusters": "stratum cluster condition weight",
        "cluster_links": "stratum source target kappa tau lead lead_low lead_high",
        "pair_scores": "stratum list score top value null_mean p_value",
        "edges": "parent child transition hazard_ratio low high",
        "evaluation": "model condition years scope auc low high brier",
    }
    for name, columns in promised.items():
        assert set(columns.split()) <= set(pd.read_csv(f"study/results/{name}.csv"))
    assert Path("study/report.html").stat().st_size > 10_000
    capsys.readouterr()
    run("predict study --profile age=50,sex=F --years 1,5")
    risks = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert set(risks["years"]) == {1, 5}
    assert risks[["present", "ever"]].stack().dropna().between(0, 1).all()


def test_a_settings_file_gives_what_the_options_give(source):
    run("run source --out typed --washout 2 --rank 2 --by none --skip progression,evaluate,report")
    Path("plans").mkdir()
    Path("plans/plan.toml").write_text(
        'source = "../source"\nout = "../filed"\nskip = ["progression", "evaluate", "report"]\nWashout = 2\n'
        '[clusters]\nrank = 2\nby = "none"\n'
    )
    run("run plans/plan.toml")
    run("run typed/study.toml --out again")
    typed, filed, again = (Path(name, "results/clusters.csv").read_text() for name in ("typed", "filed", "again"))
    assert typed == filed == again


def test_an_option_outranks_the_preset(source):
    run("cohort source --out study --preset hassaine --min-age 30")
    settings = mm.Study("study").settings("cohort")
    assert (settings["min_age"], settings["min_follow_up"]) == (30, 5)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("cohort empty.csv --out study", "empty.csv"),
        ("cohort nowhere.csv --out study", "nowhere.csv"),
        ("cohort undated.csv --out study", "date"),
        ("cohort undated.csv --out study --washout soon", "--washout cannot be 'soon'"),
        ("cohort undated.csv --out study --washout=-1", "--washout must be at least 0"),
        ("run undated.csv --out study --objective best", "pairs, matrix"),
        ("run undated.csv --out study --skip cluster", "--skip cannot be 'cluster'"),
        ("run undated.csv", "--out"),
        ("run mistyped.toml", "Did you mean 'washout'"),
        ("run empty.toml", "Give a source"),
        ("run broken.toml", "not valid TOML"),
        ("clusters nowhere", "is not a study"),
    ],
)
def test_a_mistake_gets_one_plain_message(command, words, capsys):
    files = {"empty.csv": "", "undated.csv": "person,code\n1,E11\n"}
    for name, text in (files | {"mistyped.toml": "washot = 1", "empty.toml": "", "broken.toml": "a ="}).items():
        Path(name).write_text(text)
    assert words in refusal(command, capsys)
    assert not Path("study").exists()


def test_a_rank_above_the_number_of_conditions_is_refused(source, capsys):
    run("cohort source --out study")
    assert "rank" in refusal("clusters study --rank 11", capsys)


def test_help_loads_no_numerical_library():
    script = "import sys; from multimorbid.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "clusters" in loaded
    assert not {"numpy", "pandas", "duckdb", "numba", "pyarrow"} & set(loaded)


def test_two_settings_share_a_name_only_where_one_value_suits_both():
    distinct = {field for group in (*STAGES.values(), ComputeSettings) for field in fields(group)}
    shared = {name for name, count in Counter(field.name for field in distinct).items() if count > 1}
    assert shared == {"by", "nodes", "years", "windows"}
