"""The stage, through a study folder."""

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.release.clusters import released_model
from multimorbid.simulation import simulate_clusters
from tests.clusters.cohorts import simulated, small

QUICK = {"rank": 5, "cluster_resamples": 2}


def study_of(path, events, people=None, **settings):
    return mm.Study.create(
        events, path, people=people, skip="clusters,describe,progression,evaluate,report", **settings
    )


@pytest.fixture
def study(tmp_path):
    _, truth = small()
    return study_of(tmp_path / "first", truth.events, truth.people)


def test_files_agree_with_python(study):
    study.run("clusters", **QUICK)
    model = released_model(mm.TemporalNMF(**QUICK).fit(study.cohort), 10, study.cohort)
    assert np.allclose(study.table("clusters.csv")["weight"], model.intervals_["weight"])
    links = model.links(study.cohort)
    assert np.allclose(study.table("cluster_links.csv")["kappa"], links["kappa"], atol=1e-4)
    assert np.allclose(pd.read_csv(study.path / "private/unsuppressed/cluster_links.csv")["lead"], links["lead"])
    assert np.allclose(study.table("cluster_links.csv")["lead"], links["lead"], atol=0.02)
    scores = pd.read_parquet(study.path / "private" / "cluster_scores").set_index(["person", "stratum", "cluster"])
    assert np.array_equal(scores["score"], study.clusters.transform(study.cohort).stack([0, 1])[scores.index])
    expressing = scores["age"].groupby(["stratum", "cluster"]).count()
    assert np.abs(study.table("cluster_summary.csv")["people"] - expressing.to_numpy()).max() <= 2
    assert study.resolved("clusters")["rank"] == {"F": 5, "M": 5}


def test_the_preset_directs_links_by_tau(study):
    study.run("clusters", preset="hassaine", network_links=4, **QUICK)
    links = study.table("cluster_links.csv")
    assert study.settings("clusters")["objective"] == "matrix"
    assert (links["tau"] >= 0).all()
    assert links.groupby("stratum")["in_network"].sum().tolist() == [4, 4]


def test_the_preset_takes_fewer_clusters_where_conditions_are_few(study):
    study.run("clusters", preset="hassaine", cluster_resamples=0, by="none")
    assert study.resolved("clusters")["rank"] == {"all": 15}
    assert "lowered to 15" in study.notes("clusters")[0]
    with pytest.raises(mm.InputError, match="34 is above the number of conditions"):
        study.run("clusters", preset="hassaine", rank=34)
    many = simulated(2_000, conditions=50, rank=5)[0]
    assert mm.TemporalNMF.from_preset("hassaine", cluster_resamples=0, by=None).fit(many).rank_ == {"all": 34}


@pytest.mark.parametrize("both", [10, 11])
def test_a_link_that_rests_on_few_people_has_no_strength_or_order(tmp_path, both):
    rows = [(n, code, 40 + n % 20) for n in range(300) for code in ("ab" if n < 180 else "cd")]
    rows += [(n, code, 39 + n % 20) for n in range(both) for code in "cd"]
    people = pd.DataFrame({"person": range(300), "start_age": 20, "end_age": 70})
    study = study_of(tmp_path, pd.DataFrame(rows, columns=["person", "code", "age"]), people)
    (link,) = study.run("clusters", rank=2, cluster_resamples=0).table("cluster_links.csv").itertuples()
    assert np.isnan([link.kappa, link.kappa_low, link.kappa_high, link.lead]).tolist() == [both == 10] * 4
    assert (link.source, link.target) == ((1, 2) if both == 10 else (2, 1))
    assert not (both == 10 and link.in_network)


@pytest.mark.parametrize("people", [4, 40, 3_000])
def test_no_structure_gives_headers_and_a_note(tmp_path, people):
    truth = simulate_clusters(people, rank=0, conditions=20)
    study = study_of(tmp_path / "noise", truth.events, truth.people).run("clusters")
    assert study.notes("clusters")
    for name in ("clusters.csv", "cluster_links.csv", "cluster_summary.csv", "pair_scores.csv"):
        assert study.table(name).empty
        assert "stratum" in study.table(name)


def test_a_model_is_applied_to_and_matched_with_another_study(study, tmp_path):
    study.run("clusters", **QUICK)
    truth = simulate_clusters(3_000, conditions=30, rank=5, links=2, onsets=5, first_person=10_000)
    women = truth.people.query("sex == 'F'")
    events = truth.events[truth.events["person"].isin(women["person"])]
    other = study_of(tmp_path / "second", events, women).run("clusters", clusters_from=study.path)
    assert other.clusters.weights_.equals(study.clusters.weights_)
    assert other.table("cluster_links.csv")["stratum"].unique().tolist() == ["F"]
    matches = other.run("clusters", compare_with=study.path, **QUICK).table("cluster_matches.csv")
    assert matches["other_study"].unique().tolist() == ["first"]
    assert matches["cosine"].min() > 0.9
    with pytest.raises(mm.InputError, match="Cannot read a saved model"):
        other.run("clusters", compare_with=tmp_path)


def test_a_list_gives_the_same_scores_however_it_is_saved(study, tmp_path):
    tops = [row.nlargest(2).index.str[:3] for _, row in small()[1].weights.iterrows()]
    (tmp_path / "clean.csv").write_text("a,b\n" + "".join(f"{a},{b}\n" for a, b in tops))
    (tmp_path / "typed.txt").write_text("".join(f"{b.lower()}.1;{a}\n\n" for a, b in tops))
    (tmp_path / "foreign.csv").write_text("a,b\n" + "".join(f"id{a},id{b}\n" for a, b in tops))
    (tmp_path / "map.csv").write_text("id,icd\n" + "".join(f"id{code},{code}\n" for top in tops for code in top))
    lists = [tmp_path / name for name in ("clean.csv", "typed.txt", "foreign.csv")]
    scores = study.run("clusters", pairs=lists, pair_map=tmp_path / "map.csv", **QUICK).table("pair_scores.csv")
    values = scores.pivot(index=["stratum", "score", "top"], columns="list", values="value")
    assert list(values) == ["clean", "foreign", "typed"]
    assert (values.nunique(axis=1) == 1).all()
    with pytest.raises(mm.InputError, match=r"foreign\.csv joins two.*--pair-map"):
        study.run("clusters", pairs=lists[2:], **QUICK)


def test_the_published_lists_are_read_as_they_are(data, tmp_path):
    truth = simulate_clusters(3_000)
    study = study_of(tmp_path / "blocks", truth.events, truth.people)
    # Obesity, heart disease, coronary heart disease, diabetes, hypertension and heart failure.
    codes = {
        "C0028754": "E66",
        "C0018799": "I51",
        "C0010068": "I25",
        "C0011849": "E14",
        "C0020538": "I10",
        "C0018801": "I50",
    }
    pd.Series(codes, name="icd").rename_axis("cui").to_csv(tmp_path / "map.csv")
    jensen, cui2vec = data / "pairs_jensen2014" / "directional_pairs.csv", data / "pairs_cui2vec"
    study.run(
        "clusters", pairs=cui2vec / "comorbidities", directed_pairs=jensen, pair_map=tmp_path / "map.csv", **QUICK
    )
    assert set(study.table("pair_scores.csv")["list"]) == {"comorbidities", "directional_pairs"}
    assert any("1,545 distinct pairs" in note for note in study.notes("clusters"))
    causes = pd.read_csv(cui2vec / "causative" / "cause_of.txt", sep="\t", encoding="latin-1").iloc[0, :2]
    pd.DataFrame({"cui": causes, "icd": ["B72", "L98"]}).to_csv(tmp_path / "map.csv", index=False)
    study.run("clusters", directed_pairs=cui2vec / "causative", pair_map=tmp_path / "map.csv", **QUICK)
    assert any("1 distinct pairs" in note for note in study.notes("clusters"))


def test_the_real_nafld_cohort(data, tmp_path):
    events = pd.read_csv(data / "nafld" / "nafld3.csv.gz")
    people = pd.read_csv(data / "nafld" / "nafld1.csv.gz").set_index("id")
    events = events.assign(age=events["id"].map(people["age"]) + events["days"] / 365.25)
    spans = {"sex": people["male"].map({0: "F", 1: "M"}), "start_age": people["age"]}
    people = pd.DataFrame(spans).assign(end_age=people["age"] + people["futime"] / 365.25).rename_axis("person")
    events = events.rename(columns={"id": "person", "event": "code"})[["person", "code", "age"]]
    study = study_of(tmp_path / "nafld", events, people.reset_index()).run("clusters")
    pairs = study.table("condition_pairs.csv").set_index(["first", "second"])
    assert pairs.loc[("htn", "diabetes") if ("htn", "diabetes") in pairs.index else ("diabetes", "htn"), "low"] > 1
    assert np.allclose(study.clusters.weights_.sum(axis=1), 1)
