"""How well risks hold on people kept from the fit, at fixed ages and from the day of a diagnosis.

Name parts to run only those: after-diagnosis, arrest, nafld, delphi, meps, demo, realistic, synpuf, veterans.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd

import multimorbid as mm
from benchmarks.best_prediction import best_prediction
from benchmarks.harness import DATA, show
from multimorbid.compute import one_blas_thread
from multimorbid.evaluation.comparison import baseline_risks
from multimorbid.evaluation.forecasts import network_risks
from multimorbid.evaluation.landmarks import find_landmarks
from multimorbid.evaluation.results import Scorebook
from multimorbid.evaluation.schedule import schedule_for
from multimorbid.evaluation.scores import Judge
from multimorbid.settings.evaluation import EvaluationSettings
from multimorbid.settings.progression import WINDOWS
from tests.evaluation.after_diagnosis import NAFLD_CASES, arrest_cohort, cross_fitted, nafld_cohort, risk_after

EVERY_MODEL = ["fctbn", "demographics", "boosting", "ctbn", "mtbn", "lrmcl"]
BOOSTED_OUTCOMES, BOOSTED_YEARS = 11, 2
"""Boosting takes a second for each outcome and horizon, so it gets the commonest, at the last horizon up to this."""
LANDMARKS = 12_000


def after_diagnosis():
    cohort = nafld_cohort(DATA)
    for windows in (WINDOWS, (*WINDOWS, 10)):
        folds = cross_fitted(cohort, [1.0, 10.0], folds=3, windows=windows)
        show(f"NAFLD from the day of diagnosis, windows {windows}", [risk_after(folds, *case) for case in NAFLD_CASES])


def arrest():
    cohort = arrest_cohort(20_000)
    on_the_day, later = (cross_fitted(cohort, [0.25, 5.0], folds=2, at=at) for at in ("onset", tuple(range(55, 85, 2))))
    rows = [risk_after(on_the_day, "arrest", "death", years) for years in (0.25, 5.0)]
    rows += [risk_after(later, "arrest", "death", 5.0, since) for since in ((1, 3), (3, 100))]
    show("A code from the last admission", rows)


def compare(name, cohort, best=None):
    """As `evaluate` does with its defaults. `best` predicts at landmarks from the truth."""
    train, test = cohort.split(EvaluationSettings.held_out)
    schedule, model = schedule_for(test, EvaluationSettings()), mm.FunctionalCTBN(stability_draws=0)
    networks = {"fctbn": model.fit_rates(train), "demographics": model.fit_rates(train, max_parents=0, windows="none")}
    conditions, variables, rows = networks["fctbn"].conditions, list(networks["fctbn"].design.variables), []
    has_rate = networks["fctbn"].possible[[*range(len(conditions)), -1]]
    for at in (schedule.at, "onset"):
        landmarks = find_landmarks(test, at, conditions, schedule.years)
        landmarks = landmarks[np.arange(len(landmarks)) < LANDMARKS]
        risks = {model: network_risks(network, landmarks, 0) for model, network in networks.items()}
        if best:
            risks["best"] = best(landmarks)
        means = _means(Judge(landmarks, 10, has_rate), risks)
        cases = ((landmarks.status[-1] == 1) & (landmarks.onset > 0)).sum(axis=1)
        judge = Judge(landmarks, 10, has_rate & (cases >= np.sort(cases)[-BOOSTED_OUTCOMES:][0]))
        years = schedule.years[schedule.years <= BOOSTED_YEARS][-1]
        wanted = judge.worth_predicting() & (schedule.years == years)[:, None]
        boosted = baseline_risks(train, variables, 0, "boosting", landmarks, wanted)
        common = _means(judge, {"fctbn": risks["fctbn"], "boosting": boosted}).loc[:, [years], :]
        ours, plain = means.loc["fctbn"], means.loc["demographics"]
        table = ours[["conditions", "slope", "slope_low", "slope_high", "observed_to_expected", "auc", "auc_within"]]
        table = table.assign(
            auc_age_sex=plain["auc"],
            brier_to_age_sex=ours["brier"] / plain["brier"],
            within_common=common.loc["fctbn", "auc_within"],
            within_boosting=common.loc["boosting", "auc_within"],
        )
        if best:
            table["auc_best"] = means.loc["best", "auc"]
            table["gap_closed"] = (ours["auc"] - plain["auc"]) / (table["auc_best"] - plain["auc"])
        rows.append(table.reset_index().assign(at=at if isinstance(at, str) else "ages"))
    show(f"{name}: {cohort!r}", pd.concat(rows).set_index("at").reset_index())


def _means(judge, risks):
    book = Scorebook()
    for model, each in risks.items():
        book.add(model, judge.judge(each, ["new"], in_detail=False))
    return book.evaluation().summary.set_index(["model", "years"]).sort_index()


def cohort_in(folder, **settings):
    records = mm.read(DATA / folder / "events.csv.gz", people=DATA / folder / "people.csv.gz")
    return mm.Cohort.from_records(records, **settings)


def demo_cohort():
    made = mm.simulation.simulate_clusters(20_000, demo=True)
    return mm.Cohort.from_records(mm.read(made.events, people=made.people))


def realistic():
    made = mm.simulation.simulate_realistic(40_000, visit_rows=False)
    cohort = mm.Cohort.from_records(mm.read(made.events, people=made.people))
    compare("realistic", cohort, partial(best_prediction, made.world))


def synpuf():
    cohort = mm.Cohort.from_records(mm.read(DATA / "synpuf_chronic_panel"))
    show(f"synpuf: {cohort!r}", mm.evaluate(cohort, models=EVERY_MODEL, years=[1, 2]).summary)


def veterans():
    events, people = mm.simulation.simulate_veterans()
    cohort = mm.Cohort.from_records(mm.read(events, people=people), preset="faruqui")
    show(f"veterans: {cohort!r}", mm.evaluate(cohort, models=EVERY_MODEL, preset="faruqui").summary)


PARTS = {
    "after-diagnosis": after_diagnosis,
    "arrest": arrest,
    "nafld": lambda: compare("nafld", nafld_cohort(DATA)),
    "delphi": lambda: compare("delphi", cohort_in("delphi_synthetic")),
    "meps": lambda: compare("meps", cohort_in("meps", washout=0.5)),
    "demo": lambda: compare("demo", demo_cohort()),
    "realistic": realistic,
    "synpuf": synpuf,
    "veterans": veterans,
}

if __name__ == "__main__":
    with one_blas_thread():
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
