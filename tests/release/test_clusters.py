"""What leaves of a fit of clusters tells nothing of a few people."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import multimorbid as mm
from multimorbid.clusters import condition_pairs
from multimorbid.release.clusters import released, released_model
from multimorbid.release.tables import disclose
from multimorbid.settings.disclosure import DisclosureSettings
from tests.clusters.cohorts import cohort_of, fitted, small
from tests.clusters.episodes import model_with


def published(model, cohort, small_count=10):
    rule = DisclosureSettings(small_count=small_count)
    files = released(model, model.describe(cohort), condition_pairs(cohort), len(cohort), rule.largest_hidden)
    return {name: disclose(table, rule) for name, table in files.items() if name.endswith(".csv")}


@cache
def two_clusters(before, after, only_second=120, gap=1):
    """`before` people have the cluster of a and b just before that of c and d, and `after` people just after."""
    rows = [(n, code, 40 + n % 20) for n in range(180 + only_second) for code in ("ab" if n < 180 else "cd")]
    rows += [(n, code, 40 + n % 20 + (gap if n < before else -gap)) for n in range(before + after) for code in "cd"]
    people = pd.DataFrame({"person": range(300), "start_age": 20, "end_age": 70})
    return cohort_of(pd.DataFrame(rows, columns=["person", "code", "age"]), people)


def given(**options):
    return model_with(np.kron(np.eye(2), [0.5, 0.5]), np.ones(4), "abcd", **options)


@pytest.mark.parametrize("objective", ["pairs", "matrix"])
def test_the_model_holds_nothing_rare_and_no_exact_count(objective):
    _, truth = small()
    people = truth.people.assign(region=np.where(truth.people.index < 6, "island", "mainland"))
    rare = people[100:108].assign(code="Q90", date=lambda table: table["end"])[["person", "code", "date"]]
    cohort = cohort_of(pd.concat([truth.events.query("code != 'Q90'"), rare]), people)
    exact = mm.TemporalNMF(rank=5, by="Region", objective=objective, cluster_resamples=0).fit(cohort)
    model = released_model(exact, 10, cohort)
    (stratum,) = model.strata_
    assert "Q90-Q99" in set(cohort.conditions["condition"])
    assert not {"island", "Q90-Q99", "counts", "onsets"} & set(json.dumps([model.to_dict(), model.notes_]).split('"'))
    # The six islanders are counted with the mainland, or the cohort's published totals would give them.
    in_all = pd.Series(cohort.onsets_of, cohort.conditions["condition"])[stratum.conditions]
    implied = 4_000 / np.exp(stratum.rarity)
    assert np.allclose(implied, 5 * np.round(in_all / 5))
    assert published(model, cohort)["cluster_summary.csv"]["total"].tolist() == [4_000] * 5
    assert np.allclose(stratum.weights.sum(axis=1), 1)
    assert np.abs(stratum.weights - exact.strata_[0].weights).max() < 0.01
    if objective == "matrix":
        # Weights and shares give each condition's mass, which is its onsets and one more times its rarity.
        sizes = np.linalg.svd(_consistency(stratum))[2][-1]
        onsets = sizes @ stratum.weights / stratum.rarity
        assert np.allclose(onsets / onsets[0], (implied + 1) / (implied[0] + 1), rtol=1e-4)


def _consistency(stratum):
    """Equations whose solution is the clusters' sizes, from share = size × weight / Σ size × weight."""
    own = np.eye(stratum.rank)[:, None, :] * stratum.weights[:, :, None]
    return (own - stratum.shares[:, :, None] * stratum.weights.T).reshape(-1, stratum.rank)


def test_with_control_off_nothing_changes():
    cohort, _ = small()
    assert released_model(fitted(), 0, cohort) is fitted()
    files = published(fitted(), cohort, small_count=0)
    exact = {
        "cluster_links.csv": fitted().links(cohort),
        "condition_pairs.csv": condition_pairs(cohort).query("people > 0"),
    }
    for name, table in exact.items():
        assert_frame_equal(files[name], table[files[name].columns].reset_index(drop=True), check_dtype=False, atol=1e-4)


def test_an_exact_model_from_python_is_released_too_or_refused():
    saved = mm.TemporalNMF.from_dict(json.loads(json.dumps(fitted().to_dict())))
    assert released_model(saved, 10).to_dict() == released_model(fitted(), 10).to_dict() != saved.to_dict()
    with pytest.raises(mm.InputError, match="too rare"):
        released_model(saved, int(saved.intervals_["onsets"].min()))


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize(
    "alike",
    [[(1, 2), (2, 1), (0, 3)], [(9, 1), (1, 9), (5, 5)], [(3, 9), (9, 3), (6, 6)], [(40, 1), (39, 9), (42, 10)]],
)
def test_hidden_counts_of_order_all_read_the_same(alike, classic):
    found = []
    for counts in alike:
        files = published(given(classic_links=classic), two_clusters(*counts))
        link, pairs = files["cluster_links.csv"], files["condition_pairs.csv"].set_index(["first", "second"])
        order = link[["lead", "lead_low", "lead_high", "people"]].astype(float).iloc[0].tolist()
        order += [] if sum(counts) > 10 else link[["source", "in_network", "directed"]].iloc[0].tolist()
        across = pairs[[{*pair} == {"a", "c"} for pair in pairs.index]]
        found.append(str([order, across["lead"].tolist()]))
        assert across.empty == link["kappa"].isna().item() == (sum(counts) <= 10)
    assert len(set(found)) == 1


def test_lead_has_its_own_count_and_a_small_one_hides_the_order():
    def pair(earlier, later):
        rows = [(n, earlier, 30 if n < 6 else 20.1) for n in range(60)] + [(n, later, 40) for n in range(100)]
        people = pd.DataFrame({"person": range(300), "start_age": 20, "end_age": 70})
        cohort = cohort_of(pd.DataFrame(rows, columns=["person", "code", "age"]), people)
        (exact,) = condition_pairs(cohort).itertuples()
        assert (exact.first, exact.people, exact.lead_people, exact.lead) == (earlier, 60, 6, 1)
        return published(given(), cohort)["condition_pairs.csv"]

    shown = pair("a", "b")
    assert_frame_equal(shown, pair("b", "a"))
    assert shown["people"].tolist() == [60]
    assert shown[["lead", "lead_expected", "lead_people", "direction_q_value"]].isna().all(axis=None)


def test_relative_risks_give_back_only_the_rounded_count():
    cohort, _ = small()
    exact, shown = condition_pairs(cohort), published(fitted(), cohort)["condition_pairs.csv"]
    ends = {frozenset(pair): row for *pair, row in exact[["first", "second", "expected"]].to_numpy()}
    expected = [ends[frozenset(pair)] for pair in shown[["first", "second"]].to_numpy()]
    assert len(shown) == (exact["people"] > 10).sum() < len(exact)
    assert np.allclose(shown["relative_risk"] * expected, shown["people"].astype(float), atol=0.05)
    assert (shown["lead_people"].dropna() <= shown["people"][shown["lead_people"].notna()]).all()


@pytest.mark.parametrize(("people", "has_tau", "has_age"), [(10, False, False), (11, True, False), (21, True, True)])
def test_a_cluster_that_few_express(people, has_tau, has_age):
    files = published(given(), two_clusters(0, 0, only_second=people))
    assert files["cluster_links.csv"][["kappa", "tau"]].notna().iloc[0].tolist() == [has_tau] * 2
    assert files["cluster_summary.csv"]["median_age"].notna().tolist() == [True, has_age]


def test_a_stratum_of_few_people_is_not_described():
    _, truth = small()
    people = truth.people[(truth.people["sex"] == "F") | (truth.people.groupby("sex").cumcount() < 10)]
    cohort = cohort_of(truth.events[truth.events["person"].isin(people["person"])], people)
    assert set(fitted().links(cohort)["stratum"]) == {"F", "M"}
    files = published(released_model(fitted(), 10), cohort)
    assert set(files["cluster_links.csv"]["stratum"]) == set(files["cluster_ages.csv"]["stratum"]) == {"F"}
    men = files["cluster_summary.csv"].query("stratum == 'M'")
    assert len(men) == 5
    assert men[["people", "total", "share", "median_age"]].isna().all(axis=None)
