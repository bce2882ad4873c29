"""What disclosure control costs: the AUC of the exact and the released model on the same held-out people."""

import pandas as pd

import multimorbid as mm
from benchmarks.harness import DATA, show
from benchmarks.prediction_accuracy import cohort_in, nafld_cohort
from multimorbid.release.progression import ReleasedCTBN

SPLITS = 3


def mean_aucs(cohort, model, seed):
    summary = mm.evaluate(cohort, model, models=["fctbn"], years=[1, 5], seed=seed).summary
    return summary.query("scope == 'new'").set_index("years")["auc"]


def costs(cohort):
    for seed in range(SPLITS):
        exact, safe = (mean_aucs(cohort, model, seed) for model in (mm.FunctionalCTBN(), ReleasedCTBN()))
        for years in exact.index:
            aucs = {"exact": exact[years], "released": safe[years], "cost": exact[years] - safe[years]}
            yield {"years": years, "split": seed, **aucs}


if __name__ == "__main__":
    for name, cohort in {"NAFLD": nafld_cohort(DATA), "Delphi": cohort_in("delphi_synthetic")}.items():
        found = pd.DataFrame(costs(cohort))
        show(f"{name}: mean AUC for new cases", found)
        show("Over the splits", found.drop(columns="split").groupby("years", as_index=False).mean())
