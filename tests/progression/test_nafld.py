"""The real NAFLD cohort, against statsmodels and lifelines on time that is split here from the raw files."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter

import multimorbid as mm

CUTS = (0.25, 1.0, 3.0)
PARENTS = {"heart failure": ["MI", "afib", "diabetes"], "death": ["MI", "heart failure", "stroke"]}
EDGES = [f"{parent}->{child}" for child, parents in PARENTS.items() for parent in parents]


@pytest.fixture(scope="module")
def nafld(data):
    """The cohort; and by person, years from the index date to each first onset, with the people's own columns."""
    people, events = (pd.read_csv(data / "nafld" / f"nafld{number}.csv.gz") for number in (1, 3))
    cohort = mm.Cohort.from_records(
        mm.read(events, people=people[["id", "age", "male", "futime", "status"]]), washout=0
    )
    years = events.groupby(["id", "event"])["days"].min().unstack().reindex(people["id"]) / 365.25
    people = people.set_index("id").assign(end=lambda rows: rows["futime"] / 365.25)
    return cohort, people.join(years.assign(death=people["end"].where(people["status"] == 1)).fillna(np.inf))


def split(people, child, cuts):
    """A row for each stretch of time at risk in which no parent changes its window."""
    people = people.assign(end=np.minimum(people["end"], people[child])).query("end > 0")
    moments = [people[parent] + cut for parent in PARENTS[child] for cut in (0, *cuts)] + [people["end"]]
    stop = (
        pd.concat(moments, axis=1, ignore_index=True).clip(0, people["end"], axis=0).stack().droplevel(1).sort_values()
    )
    rows = pd.DataFrame({"stop": stop, "start": stop.groupby(level=0).shift(fill_value=0.0)}).query("start < stop")
    return rows.join(people).assign(event=lambda rows: rows["stop"] == rows[child]).reset_index(drop=True)


def test_ratios_by_window_match_a_poisson_regression(nafld):
    cohort, people = nafld
    settings = {"covariates": "sex", "modifiers": "1", "penalty": 0, "stability_draws": 0}
    timing = mm.FunctionalCTBN(**settings, require=EDGES, forbid="*->*").fit(cohort).edge_timing_
    for child, parents in PARENTS.items():
        rows = split(people, child, CUTS)
        since = rows[["start", "stop"]].mean(axis=1).to_numpy()[:, None] - rows[parents].to_numpy()
        window = np.where(rows[parents] <= 0, len(CUTS), np.searchsorted(CUTS, since))
        flags = (since > 0)[..., None] & (window[..., None] == np.arange(len(CUTS) + 1))
        design = np.column_stack([flags.reshape(len(rows), -1), np.ones(len(rows)), rows["male"]])
        # An event on the day of a parent's onset is half a row before that onset, and half just after it.
        tied = np.flatnonzero(rows["event"] & rows[parents].eq(rows["stop"], axis=0).any(axis=1))
        just_after, counts = design[tied], rows["event"].to_numpy(float)
        just_after[:, : flags[0].size : len(CUTS) + 1] += rows[parents].eq(rows["stop"], axis=0).to_numpy()[tied]
        counts[tied] = 0.5
        theirs = sm.GLM(
            np.append(counts, counts[tied]),
            np.vstack([design, just_after]),
            family=sm.families.Poisson(),
            exposure=np.append(rows["stop"] - rows["start"], np.full(len(tied), 1e-12)),
        ).fit()
        ours = timing.query("child == @child").set_index("parent").loc[parents]
        assert np.log(ours["hazard_ratio"]).tolist() == pytest.approx(theirs.params[:-2], abs=1e-3)
        assert np.log(ours["high"] / ours["low"]).tolist() == pytest.approx(2 * 1.96 * theirs.bse[:-2], rel=0.02)


def test_the_hazard_ratio_is_that_of_a_cox_model_with_one_flag(nafld):
    cohort, people = nafld
    edges = mm.FunctionalCTBN(modifiers="1", require=EDGES, forbid="*->*", stability_draws=0).fit(cohort).edges_
    for child, parents in PARENTS.items():
        rows = split(people, child, ())
        ages = {name: rows["age"] + rows[name] for name in ("start", "stop")}
        rows = rows[parents].le(rows["start"], axis=0).assign(**ages, event=rows["event"], male=rows["male"])
        theirs = CoxPHFitter().fit(rows, "stop", "event", entry_col="start").hazard_ratios_[parents]
        ours = edges.query("child == @child").set_index("parent").loc[parents, "hazard_ratio"]
        assert ours.tolist() == pytest.approx(theirs.tolist(), rel=0.02)


def test_the_timing_makes_clinical_sense(nafld):
    timing = mm.FunctionalCTBN(stability_draws=0).fit(nafld[0]).edge_timing_
    ratios = timing.pivot(index=["parent", "child"], columns="since", values="hazard_ratio")
    assert ratios.loc[("MI", "death")].tolist() == pytest.approx([7.5, 1.6, 1.4, 1.2], rel=0.25)
    assert ratios.loc[("cardiac arrest", "death"), 0] == pytest.approx(32, rel=0.3)
    assert ratios.loc[("diabetes", "heart failure")].tolist() == pytest.approx([2] * 4, rel=0.3)
