import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cli import main
from multimorbid.simulation import simulate_veterans, true_edges, veterans, veterans_network
from tests.progression.cohorts import KEYS, small_tables

LATER = ["clusters", "evaluate", "report"]
FILES = ["edges", "edge_timing", "liabilities", "edge_modifiers", "coefficients", "path", "cross_validation", "mixture"]
FILES += ["covariate_effects"]


def test_the_command_writes_its_results(tmp_path):
    events, people = small_tables()
    study = mm.Study.create(events, tmp_path / "study", people=people, skip=["progression", *LATER])
    main(["progression", str(tmp_path / "study"), "--covariates", "age + sex", "--penalty", "bic"])
    study = mm.Study(tmp_path / "study")
    edges = study.table("edges.csv")
    assert {*KEYS, "hazard_ratio", "low", "high", "stability"} <= set(edges)
    assert "people" not in edges
    assert (edges["events"] % 5 == 0).all()
    assert {"onset", "remission"} == set(edges["transition"])
    assert study.table("cross_validation.csv")["chosen"].sum() == 1
    assert len(study.progression.risk(have=["asthma"], profile={"age": 60, "sex": "F"}, years=[1])) == 4
    with pytest.raises(mm.InputError, match="needs the study's clusters"):
        study.run("progression", nodes="clusters")


def test_too_little_data_gives_headers_and_a_note(tmp_path):
    events, people = small_tables(8)
    study = mm.Study.create(events, tmp_path / "study", people=people, skip=LATER)
    assert all(study.table(f"{name}.csv").empty for name in FILES)
    assert "enough people" in " ".join(study.notes("progression"))


def test_the_preset_on_the_paper_shaped_cohort(tmp_path):
    events, people = simulate_veterans(15_000)
    study = mm.Study.create(events, tmp_path / "study", people=people, preset="faruqui", skip=LATER)
    assert len(study.cohort) == 15_000
    assert study.progression.network_.design.modifier_names == ["intercept", "component"]
    assert study.table("cross_validation.csv")["penalty"].tolist() == [*10.0 ** np.arange(6, -1, -1), 0]
    assert study.table("mixture.csv")["zeroed"].sum() == 1
    strong = true_edges(veterans_network()).query("hazard_ratio >= 2")[KEYS]
    assert (strong.merge(study.table("edges.csv"), how="left")["hazard_ratio"] > 1).all()


def test_the_full_cohort_has_the_margins_of_table_one():
    people = veterans._demographics(veterans.PEOPLE, np.random.default_rng(0))
    assert len(people) == 257_633
    for name, counts in veterans.MARGINS.items():
        table = pd.crosstab(people[name], people["race"]).loc[list(counts), list(veterans.RACES)]
        assert table.to_numpy().tolist() == [list(row) for row in counts.values()]
