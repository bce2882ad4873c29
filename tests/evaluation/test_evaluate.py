import io

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.evaluation.forecasts import network_risks
from multimorbid.evaluation.landmarks import find_landmarks
from multimorbid.inference import People, Predictor, risks_of
from multimorbid.network import written_network
from multimorbid.progression.problem import Problem
from tests.evaluation.cohorts import TRUTH, cohort_of, tables


def study_of(folder, events, people, **settings):
    skip = ["clusters", "describe", "progression", "evaluate", "report"]
    return mm.Study.create(events, folder, people=people, washout=0, skip=skip, **settings)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return study_of(tmp_path_factory.mktemp("study"), *tables(6000)).run("progression", covariates="age")


def test_the_library_and_the_command_give_one_auc(study):
    main(["evaluate", str(study.path), "--at", "55,60,65", "--years", "2,5"])
    library = mm.evaluate(study.cohort, mm.FunctionalCTBN(covariates="age"), at=[55, 60, 65], years=[2, 5]).scores
    written = pd.read_csv(study.path / "results" / "evaluation.csv")
    columns = ["model", "condition", "years", "scope", "auc"]
    assert len(written) == 32
    pd.testing.assert_frame_equal(written[columns], library[columns], check_dtype=False, atol=1e-4)
    np.testing.assert_allclose(written[["low", "high"]], library[["low", "high"]], atol=0.003)
    # The command's follows the counts of cases and of landmarks, which rounding moves by at most 2.5.
    assert (np.abs(written["brier"] - library["brier"]) < 2.5 * (1 + library["brier"]) / library["weight"] + 1e-4).all()
    for name in ("evaluation.csv", "evaluation_bands.csv", "calibration.csv"):
        table = pd.read_csv(study.path / "results" / name)
        assert "controls" not in table
        assert ((table["cases"] > 10) & (table["cases"] % 5 == 0)).all()


def test_no_fit_sees_anyone_held_out(study, monkeypatch):
    seen, prepare = [], Problem.of

    def watched(cohort, settings, **more):
        seen.append(set(cohort.onsets()["person"]))
        return prepare(cohort, settings, **more)

    monkeypatch.setattr(Problem, "of", watched)
    mm.evaluate(study.cohort, years=2)
    held_out = set(study.cohort.split(0.25)[1].onsets()["person"])
    assert len(seen) == 2
    assert all(people and not people & held_out for people in seen)


def test_row_order_and_threads_change_nothing():
    events, people = tables(3000)
    with mm.using(threads=1):
        first = mm.evaluate(cohort_of(events, people), years=3)
    with mm.using(threads=3):
        second = mm.evaluate(cohort_of(events[::-1], people[::-1]), years=3)
    pd.testing.assert_frame_equal(first.scores, second.scores, check_exact=True)


def test_risks_by_age_and_sex_alone_are_those_of_each_landmark_by_itself(study):
    network = written_network({"a": 0.05, "b": 0.03, "c": 0.02}, death=0.02, slopes={"age": 0.1, "sex": 0.2})
    landmarks = find_landmarks(study.cohort, "onset", network.conditions, np.array([1.0, 5.0]))
    people = People({name: landmarks.profiles[name].to_numpy() for name in ("age", "sex")}, landmarks.years_since)
    each = risks_of(network, people, landmarks.times).transpose(1, 2, 0)
    np.testing.assert_allclose(network_risks(network, landmarks, 0), each, rtol=1.1e-3)


def test_a_large_cohort_is_sampled(study):
    evaluation = mm.evaluate(study.cohort, saved_model=Predictor(TRUTH), at="entry", years=1, evaluation_people=2000)
    death = evaluation.scores.query("condition == 'death'").iloc[0]
    assert 1500 < death["cases"] + death["controls"] <= 2000
    assert "random sample" in evaluation.notes[0]


def test_a_saved_model_is_judged_elsewhere_and_mismatches_are_reported(study, tmp_path):
    events, people = tables(4000, seed=1)
    other = study_of(tmp_path, events.replace({"code": {"c": "d"}}), people)
    other.run("evaluate", saved_model=str(study.path), years=3)
    status = other.table("evaluation_conditions.csv").set_index("condition")["status"]
    assert list(status.str[:16]) == ["matched", "matched", "not in the cohor", "not in the model"]
    assert sum("Conditions not in the" in note for note in other.notes("evaluate")) == 2
    scores = other.table("evaluation.csv").query("scope == 'new'").set_index("condition")
    assert list(scores.index) == ["a", "b", "death"]
    assert scores.loc["b", "auc"] > 0.65


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"at": "soon"}, "--at takes ages"),
        ({"at": "entry,60"}, "--at takes ages"),
        ({"by": "colour"}, "no such column"),
        ({"hold_out": "sex=X"}, "no such level. It has: F, M"),
        ({"hold_out": "colour=red"}, "no such column"),
        ({"hold_out": "last year"}, "COLUMN=LEVEL, or a date"),
        ({"hold_out": "2015-01-01"}, "has only ages"),
        ({"hold_out": "sex=F", "held_out": 0.5}, "no effect beside --hold-out"),
        ({"recalibrate": True}, "no effect without --saved-model"),
        ({"models": "forest"}, "--models cannot be"),
        ({"saved_model": "nowhere.json"}, "Cannot read a saved model"),
        ({"saved_model": Predictor(written_network({"x": 0.1}))}, "none of them"),
        ({"saved_model": Predictor(written_network({"a": 0.1}, slopes={"bmi": 0.1}))}, "needs bmi"),
    ],
)
def test_mistakes_get_a_message(study, settings, message):
    with pytest.raises(mm.InputError, match=message):
        mm.evaluate(study.cohort, **settings)


@pytest.mark.parametrize("people", [8, 60])
def test_too_little_data_gives_headers_and_a_note(tmp_path, people):
    small = study_of(tmp_path, *tables(people)).run("evaluate", models=["fctbn", "mtbn", "lrmcl", "boosting"])
    assert small.table("evaluation.csv").empty
    assert "auc" in small.table("evaluation.csv")
    assert "too few" in small.notes("evaluate")[-1]


def printed(capsys, study, *options):
    main(["predict", str(study.path), *map(str, options)])
    return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"person": str})


def test_predict_prints_what_the_library_gives(study, capsys):
    table = printed(capsys, study, "--have", "A", "--profile", "age=60,sex=f", "--years", "1,5", "--given", "c@2=no")
    expected = study.progression.risk(["a"], {"age": 60}, [1, 5], given={2: {"c": False}})
    columns = ["years", "present", "ever", "ever_low", "ever_high"]
    np.testing.assert_allclose(table[columns], expected[columns], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "column", "rows"),
    [
        (["--query", "next"], "probability", 3),
        (["--query", "contributions", "--only", "b,death"], "difference", 2),
        (["--query", "years-with"], "expected_years", 4),
        (["--compare", "age=55,age=65", "--only", "b"], "month", 50),
    ],
)
def test_every_query_has_a_command(study, capsys, options, column, rows):
    table = printed(capsys, study, "--have", "a", "--profile", "age=60", "--years", "2", "--draws", "5", *options)
    assert table[column].notna().sum() == rows


def test_a_file_of_people_keeps_identifiers_and_order_and_stays_private(study, capsys, tmp_path):
    (tmp_path / "people.csv").write_text("PatID;Age;Gender;Have\n090;61;Female;a,b\n007;55;M;\n")
    table = printed(capsys, study, "--people", tmp_path / "people.csv", "--years", "3")
    assert list(table["person"]) == ["090"] * 4 + ["007"] * 4
    np.testing.assert_allclose(table["ever"][4:], study.progression.risk([], {"age": 55}, 3)["ever"], atol=1e-5)
    pd.testing.assert_frame_equal(pd.read_csv(study.path / "private" / "predictions.csv", dtype={"person": str}), table)
    assert not list((study.path / "results").glob("predict*"))


def test_rows_too_many_to_print_are_still_written_and_returned(study, capsys, tmp_path, monkeypatch):
    for module in ("stages.predict", "cli.printing"):
        monkeypatch.setattr(f"multimorbid.{module}.SPREADSHEET_ROWS", 5)
    (tmp_path / "people.csv").write_text("person,age,have\n1,61,a\n2,55,\n")
    assert printed(capsys, study, "--people", tmp_path / "people.csv", "--years", "3").empty
    assert len(pd.read_parquet(study.path / "private" / "predictions.parquet")) == 8
    assert len(study.predict(people=tmp_path / "people.csv", years=3)) == 8


def test_a_file_of_people_may_name_a_condition_too_rare_to_model_but_not_a_mistyped_one(tmp_path):
    events, people = tables(3000)
    events = pd.concat([events, events.head(3).assign(code="scarce")])
    study = study_of(tmp_path / "study", events, people).run("progression")

    def risks(have):
        pd.DataFrame({"person": ["x"], "age": 60, "sex": "F", "have": have}).to_csv(
            tmp_path / "people.csv", index=False
        )
        return study.predict(people=tmp_path / "people.csv")

    pd.testing.assert_frame_equal(risks("Scarce; a"), risks("a"))
    with pytest.raises(mm.InputError, match="no condition 'scarse'"):
        risks("scarse; a")
