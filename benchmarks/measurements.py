"""Measurements: what they cost in a national cohort, and what they give on NAFLD.

python -m benchmarks.measurements speed [--tenth]
python -m benchmarks.measurements lifelines
python -m benchmarks.measurements auc
"""

import argparse
import shutil

import duckdb
import pandas as pd

import multimorbid as mm
from benchmarks.cohorts import REALISTIC, WORK, extract
from benchmarks.harness import DATA, show, timed_command
from tests.measurements import nafld
from tests.measurements.cohorts import cohort_of

PEOPLE, MEASUREMENTS = 2_200_000, 50_000_000
FORMULA = "age + sex + sbp + hdl + bmi + hba1c + smoking"
_STUDY = WORK / "measured-study"


def measurements_for(folder, count):
    """Each on a day of its own, which cuts the time at risk into the most pieces."""
    path = folder.with_name(f"{folder.name}-measurements.csv")
    if not path.exists():
        duckdb.execute(
            f"""COPY (SELECT person, "start" + (chance * (coalesce("end", "start") - "start"))::INTEGER AS date,
                ['sbp', 'hdl', 'bmi', 'hba1c', 'smoking'][kind + 1] AS name,
                CASE WHEN kind = 4 THEN ['never', 'former', 'current'][1 + floor(3 * size)::INTEGER]
                    ELSE round([130, 1.4, 27, 40][kind + 1] * (0.7 + 0.6 * size), 2)::VARCHAR END AS value
            FROM (SELECT person, "start", "end", number % 5 AS kind, hash(person, number) % 9973 / 9973 AS chance,
                    hash(number, person, 1) % 997 / 997 AS size
                FROM '{folder / "people.csv"}', range({-(-MEASUREMENTS // PEOPLE)}) AS numbers(number))
            LIMIT {count}) TO '{path}'"""
        )
    return path


def _stages(folder, measurements):
    shutil.rmtree(_STUDY, ignore_errors=True)
    cohort = timed_command("cohort", folder, "--out", _STUDY, *["--measurements", measurements] * bool(measurements))
    network = timed_command("progression", _STUDY, *["--covariates", FORMULA] * bool(measurements))
    return {
        "cohort": cohort[0],
        "progression": network[0],
        "both": cohort[0] + network[0],
        "GiB": max(cohort[1], network[1]),
    }


def speed(share):
    _stages(
        small := extract(2_000, **REALISTIC), measurements_for(small, 40_000)
    )  # Compilation is not what is measured.
    folder, count = extract(PEOPLE // share, **REALISTIC), MEASUREMENTS // share
    given = {"without": None, "with": measurements_for(folder, count)}
    rows = [{"measurements": name} | _stages(folder, path) for name, path in given.items()]
    show(f"Seconds for {PEOPLE // share:,} people and {count:,} measurements", rows)


def lifelines():
    for child, ours, theirs in nafld.compared(DATA, ["MI"]):
        show(f"{child}: for 10 mmHg, 10 mg/dL and smoking", ours.join(theirs, rsuffix=" (lifelines)").reset_index())


def auc():
    cohort, rows = cohort_of(*nafld.tables_in(DATA)), []
    for formula in ("age + sex", nafld.FORMULA):
        summary = mm.evaluate(cohort, mm.FunctionalCTBN(covariates=formula), years=5, models="fctbn").summary
        rows.append(summary.query("scope == 'new'").assign(covariates=formula))
    show("Held-out accuracy at five years", pd.concat(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["speed", "lifelines", "auc"])
    parser.add_argument("--tenth", action="store_true", help="a tenth of the people and measurements")
    chosen = parser.parse_args()
    if chosen.part == "speed":
        speed(10 if chosen.tenth else 1)
    else:
        {"lifelines": lifelines, "auc": auc}[chosen.part]()
