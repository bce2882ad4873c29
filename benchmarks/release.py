"""What disclosure control costs: the AUC of the exact and the released model on the same held-out people, and time."""

import time

import multimorbid as mm
from benchmarks.harness import show
from benchmarks.prediction_accuracy import delphi, nafld
from multimorbid.release.progression import ReleasedCTBN, released
from multimorbid.settings.progression import ProgressionSettings

SPLITS = 3


def mean_aucs(cohort, model, seed):
    summary = mm.evaluate(cohort, model, models=["fctbn"], years=[1, 5], seed=seed).summary
    return summary.query("scope == 'new'").set_index("years")["auc"]


def costs(name, cohort):
    for seed in range(SPLITS):
        exact, safe = (mean_aucs(cohort, model, seed) for model in (mm.FunctionalCTBN(), ReleasedCTBN()))
        for years in exact.index:
            aucs = {"exact": exact[years], "released": safe[years], "cost": exact[years] - safe[years]}
            yield {"cohort": name, "years": years, "split": seed, **aucs}


def losses(name, cohort, largest_hidden):
    began = time.process_time()
    tables = released(cohort, ProgressionSettings(), largest_hidden).tables
    rows = {table: len(tables[f"{table}.csv"].rows.query("events > 0")) for table in ("edges", "edge_timing")}
    return {"cohort": name, "small count": largest_hidden, **rows, "CPU seconds": time.process_time() - began}


if __name__ == "__main__":
    cohorts = {load.__name__: load()[0] for load in (nafld, delphi)}
    show("Mean AUC for new cases", [row for name, cohort in cohorts.items() for row in costs(name, cohort)])
    show("Rows shown", [losses(name, cohort, largest) for name, cohort in cohorts.items() for largest in (0, 10)])
