"""Hazard ratios in the user's own units, against other libraries and through disclosure control."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import multimorbid as mm
from multimorbid.network import to_json
from multimorbid.progression.design.round_values import round_values
from multimorbid.release.progression import released
from multimorbid.settings.progression import ProgressionSettings
from tests.measurements.cohorts import cohort_of, driven
from tests.measurements.nafld import compared


def test_units_levels_bands_and_products_are_those_of_a_poisson_regression():
    events, people, _ = driven(3000)
    rng = np.random.default_rng(0)
    people = people.assign(
        bmi=rng.integers(20, 36, 3000), waist=rng.integers(70, 120, 3000), dose=rng.integers(4, size=3000)
    )
    formula = "sex * bands(bmi, 25, 30) + I(waist / 10) + poly(dose, 2)"
    model = mm.FunctionalCTBN(covariates=formula, modifiers="1", max_parents=0, penalty=0)
    ours = model.fit(cohort_of(events, people, None)).covariate_effects_.query("child == 'stroke'").set_index("term")

    onset = events.query("code == 'stroke'").set_index("person")["age"].reindex(people["person"])
    rows = people.assign(ill=onset.notna() * 1, band=np.digitize(people["bmi"], [25, 30]))
    years = np.fmin(onset, people["end_age"]) - people["start_age"]
    terms = "ill ~ sex * C(band) + I(waist / 10) + I(dose - 1) + I((dose - 1) ** 2)"
    theirs = smf.glm(terms, rows, family=sm.families.Poisson(), exposure=years).fit()
    same = {
        "sex[M]": "sex[T.M]",
        "bmi[30 or more]": "C(band)[T.2]",
        "sex[M]:bmi[25 to under 30]": "sex[T.M]:C(band)[T.1]",
        "waist / 10": "I(waist / 10)",
    }
    assert ours.loc[list(same), "reference"].tolist() == ["F", "under 25", "F:under 25", "per unit"]
    ends = np.exp(theirs.conf_int().loc[list(same.values())].to_numpy())
    assert ours.loc[list(same), ["low", "high"]].to_numpy() == pytest.approx(ends, rel=2e-3)
    steps = np.array([3, float(ours.loc["dose[3]", "reference"])]) - 1
    curve = theirs.params.iloc[-2] * steps + theirs.params.iloc[-1] * steps**2
    assert ours.loc["dose[3]", "hazard_ratio"] == pytest.approx(np.exp(curve[0] - curve[1]), rel=2e-3)


def test_nafld_agrees_with_a_cox_model_with_time_varying_covariates(data):
    ((_, ours, theirs),) = compared(data, ["MI"])
    print(ours, theirs, sep="\n")
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy(), rel=0.02)


def test_modifiers_are_given_at_values_that_people_have_and_each_band_once():
    events, people, measured = driven(3000)
    cohort = cohort_of(events, people.assign(children=people["person"] % 3), measured)
    model = mm.FunctionalCTBN(covariates="sex", modifiers="age + children + bands(sbp, 120, 140)", stability_draws=0)
    rows = model.set_params(require="kidney->stroke").fit(cohort).edge_modifiers_.query("child == 'stroke'")
    assert rows.groupby("modifier")["value"].agg(list).to_dict() == {
        "age": ["50", "55", "60", "65", "70"],
        "children": ["0", "1", "2"],
        "sbp": ["under 120", "120 to under 140", "140 or more"],
    }


def test_no_round_value_lies_in_a_gap_of_the_data():
    values = pd.Series(np.r_[np.linspace(0, 12, 500), np.linspace(58, 71, 500)])
    assert round_values(values, 11) == (10, 60, 70)


def test_disclosure_control_counts_people_and_sees_later_values():
    events, people, measured = driven(3000)
    few = people[:3].loc[lambda rows: rows.index.repeat(20)]
    ages = few["start_age"] + np.tile(np.arange(20) / 4 + 0.1, 3)
    odd = [
        few[["person"]].assign(age=ages, name="smoking", value=["pipe", "never"] * 30),
        few[["person"]].assign(age=ages, name="sbp", value=(300 + np.arange(60) // 2).astype(str)),
    ]
    # Nobody takes the drug at first. Many do later, and only five of them have a stroke while on it.
    strokes = events.query("code == 'stroke'").set_index("person")["age"]
    users = people[~people["person"].isin(strokes.index)][:400]
    begins = pd.concat([users["start_age"] + 1, strokes[:5] - 1e-3]).rename("age").rename_axis("person").reset_index()
    drug = [people[["person"]].assign(age=40, name="drug", value="0"), begins.assign(name="drug", value="1")]
    cohort = cohort_of(events, people, pd.concat([measured, *odd, *drug]))

    settings = ProgressionSettings.from_preset(None, covariates="sbp + smoking + drug", max_parents=0)
    safe = released(cohort, settings, 10)
    assert "pipe" not in str(to_json(safe.network))
    assert safe.network.design.ranges["sbp"][1] < 250
    table = safe.tables["covariate_effects.csv"]
    shown, exact = ({*zip(rows["child"], rows["term"], strict=True)} for rows in (table.rows, table.exact_rows))
    assert exact - shown == {("stroke", "drug")}
