import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.settings.study import STAGES
from tests.description.cohorts import awkward, gompertz, lives, recorded

TABLES = ["baseline", "multimorbidity", "multimorbidity_gaps", "incidence", "incidence_groups", "life_years"]
TABLES += ["combinations", "sequences"]


def study_of(events, people, folder, **settings):
    skip = [stage for stage in STAGES if stage != "cohort"]
    settings = {"washout": 0, "conditions": "as-is"} | settings
    return mm.Study.create(events, folder / "study", people=people, skip=skip, **settings)


def test_without_control_the_files_are_the_exact_tables(tmp_path):
    study = study_of(*awkward(0), tmp_path, small_count=0)
    main(["describe", str(study.path), "--by", "region"])
    study, exact = mm.Study(study.path), mm.describe(study.cohort, by="region")
    for name in TABLES:
        written, wanted = study.table(f"{name}.csv"), getattr(exact, name)
        if name == "life_years":
            wanted = wanted.sort_values("age_from", ascending=False, kind="stable")
        numbers = [column for column in wanted.select_dtypes("number") if column in written]
        assert written[numbers].to_numpy(float) == pytest.approx(wanted[numbers].to_numpy(float), nan_ok=True), name


def test_incidence_is_pooled_and_multiplies_back_to_rounded_counts(tmp_path):
    study = study_of(*awkward(0, 1_500), tmp_path).run("describe")
    table = study.table("incidence.csv")
    assert table["onsets"].notna().all()
    assert set(table["onsets"] % 5) == {0}
    assert (table["rate"] * table["person_years"] / 1000).to_numpy() == pytest.approx(table["onsets"])
    assert (table["age_to"] - table["age_from"]).max() > 5
    exact = mm.describe(study.cohort).incidence
    for (name, sex), rows in table.groupby(["condition", "sex"]):
        assert (rows["age_from"].to_numpy()[1:] >= rows["age_to"].to_numpy()[:-1]).all()
        own = exact[(exact["condition"] == name) & (exact["sex"] == sex)]
        band = np.searchsorted(rows["age_from"], own["age_from"], "right")
        assert rows["onsets"].to_numpy() == pytest.approx(own.groupby(band)["onsets"].sum(), abs=4)


def test_a_few_strays_cost_no_main_group_and_no_rare_name_is_shown(tmp_path):
    rng = np.random.default_rng(0)
    people = lives(3_000, rng).assign(site=rng.choice(["east", "west"], 3_000))
    people.loc[:2, "sex"], people.loc[3:6, "site"] = None, "Rockall"
    onsets = {name: gompertz(rng, people["start_age"].to_numpy(), 0.05) for name in "abc"}
    onsets["scurvy"] = np.where(people.index < 4, people["start_age"] + 1, np.inf)
    study = study_of(*recorded(people, onsets), tmp_path).run("describe", by="site")
    for name in TABLES:
        text = (study.path / "results" / f"{name}.csv").read_text()
        assert not any(word in text for word in ("Rockall", "scurvy", "Not recorded")), name
    overall = study.table("multimorbidity.csv").query("conditions == '2+' and age_from != age_from")
    assert overall.dropna(subset="prevalence")["level"].tolist() == ["all", "F", "M", "east", "west"]
    assert len([note for note in study.notes("describe") if "commonest level" in note]) == 2


def test_clusters_are_described_by_name_and_only_if_they_were_there(tmp_path):
    made = mm.simulation.simulate_clusters(3_000, conditions=12, rank=3, links=1)
    study = study_of(made.events, made.people, tmp_path, conditions=None).run("describe")
    study.run("clusters", rank=3, by="none", cluster_resamples=0)
    assert study.has("describe")
    assert study.table("cluster_people.csv") is None
    table = study.run("describe").table("cluster_people.csv").query("by == 'everyone'")
    assert table["name"].tolist() == study.table("cluster_summary.csv")["name"].tolist()
    assert table["people"].to_numpy() == pytest.approx(study.clusters.as_conditions(study.cohort).people_with, abs=2)
    assert not study.run("clusters", rank=2, by="none", cluster_resamples=0).has("describe")


def tiny():
    return (
        pd.DataFrame({"person": [1, 1, 2], "age": [50, 55, 60], "code": list("aba")}),
        None,
        {"until_last_record": True},
    )


def without_ages():
    visits = pd.DataFrame({"person": np.repeat(range(300), 3), "year": [0, 1, 2] * 300})
    visits[list("abcd")] = np.random.default_rng(0).integers(0, 2, (900, 4))
    return visits, None, {"format": "panel", "washout": 1}


def panel():
    network = mm.simulation.planted_network(4, 1, rates=(0.05, 0.1))
    return *mm.simulation.simulate_panel(network, 500), {"format": "panel", "washout": 1}


def test_without_ends_a_study_says_why_and_python_refuses(tmp_path):
    study = study_of(*tiny()[:2], tmp_path).run("describe").run("report")
    assert "Rates need to know how long people were observed" in (study.path / "report.html").read_text("utf-8")
    with pytest.raises(mm.InputError, match="until-last-record"):
        mm.describe(study.cohort)


@pytest.mark.parametrize("source", [tiny, without_ages, panel])
def test_thin_sources_get_a_report(source, tmp_path):
    events, people, settings = source()
    study = study_of(events, people, tmp_path, **settings).run("describe")
    assert all(study.table(f"{name}.csv") is not None for name in TABLES)
    assert ("multimorbidity" in mm.report.figures(study)) == (source is panel)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "regoin"}, "--by cannot be 'regoin'.*region"),
        ({"reference": "sex=X"}, "sex has: F, M"),
        ({"reference": "west"}, "COLUMN=LEVEL"),
        ({"life_from": 52}, "multiples of 5"),
        ({"standard": "mars"}, "--standard cannot be"),
    ],
)
def test_mistakes_get_a_plain_message(settings, message):
    events, people = awkward(0, 60)
    with pytest.raises(mm.InputError, match=message):
        mm.describe(mm.Cohort.from_records(mm.read(events, people=people)), **settings)


def test_table_one_is_by_a_condition_on_entry_and_has_the_measurements_then_known(tmp_path):
    people = pd.DataFrame({"person": range(400), "start_age": 50.0, "end_age": 60.0})
    # A quarter have it on entry and a quarter get it later. Nearly everyone with `old` had it on entry.
    events = pd.DataFrame({"person": range(200), "code": "a", "age": [40.0] * 100 + [55.0] * 100})
    events = pd.concat([events, pd.DataFrame({"person": range(53), "code": "old", "age": [40.0] * 50 + [55.0] * 3})])
    pressure = 120.5 + people["person"] % 20 + 30 * (people["person"] < 100)
    taken = [people[["person"]].assign(age=age, name="sbp", value=pressure + rise) for age, rise in ((49, 0), (52, 40))]
    skip = ["clusters", "progression", "evaluate", "report"]
    study = mm.Study.create(events, tmp_path, people=people, measurements=pd.concat(taken), by="A", skip=skip)
    rows = study.table("baseline.csv").query("by == 'a'").set_index(["characteristic", "level", "group"]).sort_index()
    assert rows.loc[("People", ""), "people"].to_dict() == {"no": 300, "yes": 100}
    assert rows.loc[("sbp", "Mean"), "mean"].to_dict() == {"no": 130, "yes": 160}
    with pytest.raises(mm.InputError, match="so few onsets"):
        study.run("describe", by="old")
