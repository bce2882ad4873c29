import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.report.methods import methods
from multimorbid.report.results import Results
from tests.description.cohorts import awkward, cohort_of, gompertz, lives, recorded
from tests.description.test_stage import study_of


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("follow"), np.random.default_rng(0)
    people = lives(3_000, rng, years=(5, 20))
    since = people["start_age"].to_numpy()
    rates = {"a": 0.03, "b": 0.05, "c": 0.02, "d": 0.008, "e": 0.003, "f": 0.001, "scurvy": 0.0001}
    events, people = recorded(
        people, {name: gompertz(rng, since, rate) for name, rate in rates.items()}, gompertz(rng, since, 0.02)
    )
    events.to_csv(folder / "events.csv", index=False)
    people.to_csv(folder / "people.csv", index=False)
    path = study_of(folder / "events.csv", folder / "people.csv", folder).path
    main(["follow", str(path), "--after", "a", "B", "--years", "1,5,10"])
    return mm.Study(path)


def test_the_command_writes_what_python_gives(study):
    table, exact = study.table("follow.csv"), mm.follow(study.cohort, ["a", "b"]).risks
    assert list(table)[:8] == ["after", "outcome", "years", "risk", "low", "high", "at_risk", "comparison_risk"]
    both = table.merge(exact, on=["after", "outcome", "years"])
    assert len(both) == len(table) > 15
    assert both["risk_x"].to_numpy() == pytest.approx(both["risk_y"], rel=0.005)
    assert both["at_risk_x"].to_numpy() == pytest.approx(both["at_risk_y"], abs=2)


def test_no_step_of_a_curve_and_no_window_holds_a_few_events(study):
    exact, keys = mm.follow(study.cohort, ["a", "b"]), ["after", "outcome", "years"]
    shown = pd.concat([study.table(name)[keys] for name in ("follow.csv", "follow_curves.csv")]).drop_duplicates()
    events = exact.curves.merge(shown).groupby(["after", "outcome"])["events"]
    assert not events.diff().fillna(events.transform("first")).between(1, 10).any()
    assert len(study.table("follow.csv")) + 20 < len(shown) < len(exact.curves)

    ratios = study.table("follow_ratios.csv")
    assert (
        not exact.all_ratios.merge(ratios[["after", "outcome", "adjustment", "since", "until"]])["events"]
        .between(1, 10)
        .any()
    )
    windows = ratios.dropna(subset="since").groupby(["after", "outcome", "adjustment"])
    assert set(windows.size()) >= {2, 3}
    assert (windows["since"].first() == 0).all()
    assert windows["until"].last(skipna=False).isna().all()
    assert "scurvy" in set(exact.risks["outcome"]) - set(ratios["outcome"]) - set(shown["outcome"])


def test_the_report_has_it_and_the_study_s_own_file_runs_it_again(study, tmp_path):
    figures = mm.report.figures(study)
    assert all("NaN" not in figures[name].svg for name in ("follow_risks_a", "follow_ratios_b", "follow_timing_b"))
    others = "clusters,describe,progression,evaluate,report"
    main(["run", str(study.path / "study.toml"), "--out", str(tmp_path / "again"), "--skip", others])
    again = mm.Study(tmp_path / "again")
    pd.testing.assert_frame_equal(again.table("follow_ratios.csv"), study.table("follow_ratios.csv"))
    assert not again.has("project")
    assert "Aalen-Johansen" in " ".join(methods(Results(again)).paragraphs)
    assert "Aalen-Johansen" in (again.run("report").path / "report.html").read_text("utf-8")


def test_a_diagnosis_of_one_person_shows_nothing(tmp_path):
    events = pd.DataFrame({"person": [0, 0], "age": [55, 56], "code": ["a", "b"]})
    people = pd.DataFrame({"person": [0], "start_age": 50, "end_age": 60})
    study = study_of(events, people, tmp_path).run("follow", after="a", windows="none")
    assert study.table("follow.csv").empty
    assert not any(name.startswith("follow") for name in mm.report.figures(study))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "Name a diagnosis"),
        ({"after": "E12"}, "--after names 'E12'.*E11"),
        ({"after": "E11", "adjust_for": "weight"}, "--adjust-for cannot be 'weight'.*bmi"),
        ({"after": "E11", "years": 0}, "--years must be at least"),
        ({"after": "E11", "windows": range(1, 12)}, "limit is 8"),
    ],
)
def test_mistakes_get_a_plain_message(settings, message):
    with pytest.raises(mm.InputError, match=message):
        mm.follow(cohort_of(*awkward(0, 60)), **settings)
