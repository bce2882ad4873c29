"""How well specific edges are told from shared liability, on simulated and on public data.

python -m benchmarks.liabilities planted|public|speed [--people N] [--conditions N] [--seeds N] [--only NAME...]
"""

import argparse
import time

import numpy as np
import pandas as pd

import multimorbid as mm
from benchmarks.cohorts import extract
from benchmarks.harness import DATA, show
from tests.progression.specific import ENDS, against_world, scores

WORLDS = {
    "all": {},
    "hub": {"hub": 12},
    "gamma": {"gamma_frailty": True},
    "classes": {"habits": 0, "classes": 1.0},
    "drift": {"drift": 0.4},
    "practices": {"practices": 0.3},
    "no-liability": {"frailty": 0, "habits": 0, "calendar": 0},
    "no-edges": {"parents": 0},
}
EDGES_ONLY = {"stability_draws": 0, "predict_with": "refit"}  # Neither changes which edges are listed.


def planted(options):
    table = []
    for name in options.only or WORLDS:
        runs, found = [], []
        for seed in range(1, options.seeds + 1):
            shape = {"seed": seed, "visit_rows": options.visit_rows, **WORLDS[name]}
            made = mm.simulation.simulate_realistic(options.people, options.conditions, **shape)
            world, cohort = made.world, mm.Cohort.from_records(mm.read(made.events, people=made.people))
            del made
            model = mm.FunctionalCTBN(**EDGES_ONLY).fit(cohort)
            runs.append(against_world(world, model.edges_))
            found.append(model.liabilities_["liability"].nunique())
        rows = pd.concat(runs, ignore_index=True)
        counts = {
            "listed": rows["hazard_ratio"].count(),
            "true": rows["true"].sum(),
            "false": (rows["specific"] & ~rows["true"]).sum(),
        }
        lasting = {"recall of lasting": rows.loc[rows["fades"].eq(False), "specific"].mean()}
        means = {column: count / len(runs) for column, count in counts.items()}
        table.append({"world": name, "liabilities": " ".join(map(str, found)), **means, **scores(rows), **lasting})
        show(f"{options.people:,} people, {options.conditions} conditions, {options.seeds} seeds", table[-1:])


def speed(options):
    folder = extract(options.people, kind="realistic", conditions=options.conditions, file_type="parquet")
    cohort, rows = mm.Cohort.from_records(mm.read(folder)), []
    mm.FunctionalCTBN().fit(cohort.split(5_000 / options.people)[1])  # So that nothing is left to compile.
    for settings in ({}, {"liabilities": 0, "negligible": 1}):
        began = time.perf_counter(), time.process_time()
        edges = mm.FunctionalCTBN(**settings).fit(cohort).edges_
        seconds = {"seconds": time.perf_counter() - began[0], "processor": time.process_time() - began[1]}
        rows.append({"settings": str(settings or "default"), "edges": len(edges), **seconds})
    show(f"A whole fit of {options.people:,} people and {options.conditions} conditions", rows)


def raising(cohort, **settings):
    """Edges that raise a rate. Under version 0.1.0, `specific` is whether they survive use of care."""
    edges = mm.FunctionalCTBN(**EDGES_ONLY, **settings).fit(cohort).edges_.rename(columns={"survives_care": "specific"})
    return edges[np.fmax(edges["hazard_ratio"], edges.get("specific_ratio", np.nan)) > 1]


def pairs_of(edges):
    return set(zip(edges["parent"], edges["child"], strict=True))


def replication(name, halves):
    found = [raising(half) for half in halves]
    for kind, query in (("listed", "parent == parent"), ("specific", "specific")):
        first, second = (pairs_of(edges.query(query)) for edges in found)
        listed = len(first & pairs_of(found[1])) + len(second & pairs_of(found[0]))
        sizes = {"first": len(first), "second": len(second), "both": len(first & second)}
        shares = np.array([2 * sizes["both"], listed]) / (len(first) + len(second))
        yield {"data": name, "edges": kind, **sizes, "same in the other": shares[0], "listed in the other": shares[1]}


def against_jensen(name, cohort):
    """The pairs are in blocks. A direction is judged where Jensen et al. have only one."""
    listed = pd.read_csv(DATA / "pairs_jensen2014" / "directional_pairs.csv")
    blocks = cohort.conditions["condition"].tolist()
    block_of = {
        code: block for code in listed.iloc[:, :2].stack() for block in blocks if block[:3] <= code <= block[4:]
    }
    known = {(block_of.get(first), block_of.get(second)) for first, second in listed.iloc[:, :2].to_numpy()}
    edges = raising(cohort).query("child != 'death'")
    for kind, rows in (("listed", edges), ("specific", edges.query("specific")), ("rest", edges.query("~specific"))):
        forward = np.array([pair in known for pair in pairs_of(rows)], bool)
        backward = np.array([pair[::-1] in known for pair in pairs_of(rows)], bool)
        shares = {"in Jensen": forward.mean(), "same direction": forward[forward != backward].mean()}
        yield {"data": name, "edges": kind, "number": len(rows), **shares, "one-way": (forward != backward).sum()}


def public(_):
    people = pd.read_csv(DATA / "nafld" / "nafld1.csv.gz")[["id", "age", "male", "bmi", "futime", "status"]]
    nafld = mm.Cohort.from_records(mm.read(pd.read_csv(DATA / "nafld" / "nafld3.csv.gz"), people=people), washout=0)
    edges = raising(nafld, covariates="age + sex + bmi")
    show("NAFLD", edges.filter(regex=f"^({'|'.join(ENDS)}|hazard_ratio|specific.*)$"))
    delphi = mm.Cohort.from_records(mm.read(DATA / "delphi_synthetic"))
    meps = mm.Cohort.from_records(mm.read(DATA / "meps"), washout=0.5)
    panels = [meps.where("panel", panel) for panel in (17, 18)]
    show("Replication", [*replication("Delphi's halves", delphi.split(0.5)), *replication("MEPS's panels", panels)])
    show("Against Jensen's directed pairs", [*against_jensen("Delphi", delphi), *against_jensen("MEPS", meps)])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planted, public, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--people", type=int, default=60_000)
    parser.add_argument("--conditions", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=WORLDS)
    parser.add_argument("--visit-rows", action="store_true", help="Six times the rows, which give days with a record.")
    given = parser.parse_args()
    for part in given.parts:
        parts[part](given)
