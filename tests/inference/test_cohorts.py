"""Everyone's risks, from a cohort's own records or from a file, a few people at a time."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.inference import Predictor, batch, predictions
from multimorbid.network import written_network
from tests.inference.networks import fading, liable, people_with_histories, random_network

PEOPLE = """person,sex,birth,start,end,death
alive,F,1950-01-01,2010-01-01,2020-01-01,
dies,M,1945-01-01,2010-01-01,2018-01-01,2018-01-01
leaves,M,1960-01-01,2010-01-01,2014-01-01,
"""
EVENTS = """person,code,date
alive,a,2009-06-01
alive,b,2015-01-01
alive,c,2019-12-01
dies,a,2014-10-01
dies,other,2012-01-01
leaves,b,2013-01-01
"""


@pytest.fixture
def cohort(tmp_path):
    (tmp_path / "people.csv").write_text(PEOPLE)
    (tmp_path / "events.csv").write_text(EVENTS)
    return mm.Cohort.from_records(mm.read(tmp_path / "events.csv", people=tmp_path / "people.csv"), washout=0)


def years(begin, end):
    return (pd.Timestamp(end) - pd.Timestamp(begin)).days / 365.25


@pytest.mark.parametrize(
    ("on", "expected", "said"),
    [
        (
            None,
            {
                "alive": ("F", years("1950", "2020"), f"a;b@5;c@{years('2019-12-01', '2020')}"),
                "leaves": ("M", years("1960", "2014"), f"b@{years('2013', '2014')}"),
            },
            "Left out as dead: 1",
        ),
        (
            "2015-01-01",
            {
                "alive": ("F", years("1950", "2015"), "a;b@0"),
                "dies": ("M", years("1945", "2015"), f"a@{years('2014-10-01', '2015')}"),
            },
            "Left out as not under observation: 1",
        ),
    ],
)
def test_a_cohort_gets_the_risks_of_its_people_written_out(cohort, on, expected, said, caplog, monkeypatch):
    monkeypatch.setattr(batch, "_ACCURATE_ENOUGH", np.inf)  # Sampled risks would differ with the last digit of an age.
    model = Predictor(fading())
    table = pd.DataFrame(expected, index=["sex", "age", "have"]).T
    found = model.predict(cohort, [1, 5], on=on).astype({"person": str}).sort_values("person", kind="stable")
    typed = model.predict(table, [1, 5])
    assert list(found["person"]) == list(typed["person"])
    np.testing.assert_allclose(found[["present", "ever"]], typed[["present", "ever"]], rtol=1e-4)
    np.testing.assert_allclose(found["age"].unique(), table["age"].astype(float), rtol=1e-6)
    assert said in caplog.text


@pytest.mark.parametrize(
    ("network", "on", "message"),
    [
        (fading(), "2030-01-01", "Nobody .* on 2030-01-01"),
        (fading(), "1/1/2015", "YYYY-MM-DD"),
        (written_network({"x": 0.1}), None, "none of them"),
        (written_network({"a": 0.1}, slopes={"bmi": 0.1}), None, "needs a value for: bmi"),
    ],
)
def test_a_cohort_that_does_not_suit_gets_a_message(cohort, network, on, message):
    with pytest.raises(mm.InputError, match=message):
        Predictor(network).predict(cohort, on=on)


@pytest.mark.parametrize(
    "network", [liable(40, 0), random_network(12, 0, remission=True)], ids=["equations", "sampled"]
)
def test_neither_order_nor_threads_nor_memory_changes_a_risk(network, monkeypatch):
    model, people = Predictor(network), people_with_histories(liable(12, 0), 300).assign(sex="F")
    with mm.using(threads=1):
        whole = model.predict(people, [1, 5], samples=16)
    monkeypatch.setattr(predictions, "_MOST_CELLS", 3_000)
    with mm.using(threads=3):
        parts = list(model.predict_in_parts(people[::-1], [1, 5], samples=16))
    assert len(parts) > 5
    again = pd.concat(parts).astype({"person": int}).sort_values("person", kind="stable")
    np.testing.assert_allclose(
        again[["present", "ever", "error"]], whole[["present", "ever", "error"]], rtol=1e-5, atol=1e-7
    )


def peak_bytes(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_grows_with_neither_the_people_nor_the_samples(monkeypatch):
    monkeypatch.setattr(predictions, "_MOST_CELLS", 32_000)
    lasting, remitting = Predictor(random_network(60, 0)), Predictor(random_network(9, 0, remission=True))
    people = pd.DataFrame({"age": np.linspace(30, 50, 8_000), "have": "c1"})
    with mm.using(threads=1):
        few, many = (
            peak_bytes(lambda n=n: sum(map(len, lasting.predict_in_parts(people[:n], 1)))) for n in (1_000, 8_000)
        )
        assert many < 1.3 * few
        few, many = (peak_bytes(lambda n=n: remitting.predict(people[:1], 1, samples=n)) for n in (6_000, 30_000))
        assert many < 1.3 * few


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """A study with a model, and another with a cohort alone, in which the north is a region that the first lacks."""
    folder, rng = tmp_path_factory.mktemp("studies"), np.random.default_rng(0)
    for name, size, regions, skip in (
        ("fitted", 1_500, ["east", "west"], ""),
        ("other", 60, ["East", "north"], ",progression"),
    ):
        events, people = mm.simulation.simulate_events(fading(), size)
        people["region"] = ["isle", *rng.choice(regions, size - 1)]
        people.to_csv(folder / f"{name}.csv", index=False)
        settings = {} if skip else {"covariates": "age + sex + region", "stability_draws": 0}
        mm.Study.create(events, folder / name, people=people, skip="clusters,evaluate,report" + skip, **settings)
    return folder


def test_the_command_scores_another_study_and_names_the_levels_that_the_model_lacks(
    studies, capsys, caplog, monkeypatch
):
    fitted, options = mm.Study(studies / "fitted"), {"years": 2, "draws": 2, "samples": 16}
    expected = fitted.progression.predict(mm.Study(studies / "other").cohort, **options)
    assert "region=north" in caplog.text
    assert "region=East" not in caplog.text
    main(
        [
            "predict",
            str(fitted.path),
            "--cohort",
            str(studies / "other"),
            *(f"--{name}={value}" for name, value in options.items()),
        ]
    )
    printed = capsys.readouterr().out
    assert printed == (fitted.path / "private" / "predictions.csv").read_text()
    np.testing.assert_allclose(
        pd.read_csv(fitted.path / "private" / "predictions.csv")["ever_high"], expected["ever_high"], rtol=1e-5
    )

    monkeypatch.setattr("multimorbid.stages.predict.SPREADSHEET_ROWS", 50)
    monkeypatch.setattr(predictions, "_MOST_CELLS", 640)
    kinds = {"person": str, "condition": str}
    pd.testing.assert_frame_equal(
        fitted.predict(cohort=studies / "other", **options).astype(kinds), expected.astype(kinds)
    )
    assert [path.name for path in (fitted.path / "private").glob("predictions*")] == ["predictions.parquet"]


def test_a_file_may_have_times_and_rare_levels_but_must_say_what_people_have(studies, tmp_path, caplog):
    fitted, path = mm.Study(studies / "fitted"), tmp_path / "people.csv"
    path.write_text("person;age;sex;region;years_since_a;b\n1;61,5;M;isle;0,5;1\n")
    table = pd.DataFrame({"age": [61.5], "sex": "M", "region": "isle", "have": "a@0.5;b"})
    expected = fitted.progression.predict(table, ignore="isle")["ever"]
    np.testing.assert_array_equal(fitted.predict(people=path, draws=0)["ever"], expected)
    assert "region=isle" in caplog.text

    path.write_text("person,age,sex,region,have\n1,61,M,eats,a\n")
    with pytest.raises(mm.InputError, match="row 1: The model knows no region 'eats'"):
        fitted.predict(people=path)
    with pytest.raises(mm.InputError, match="use --cohort"):
        fitted.predict(people=studies / "fitted.csv")
    with pytest.raises(mm.InputError, match="--on does not go with --people"):
        fitted.predict(people=path, on="2020-01-01")
    with pytest.raises(mm.InputError, match="only ages"):
        fitted.predict(cohort=studies / "other", on="2020-01-01")
