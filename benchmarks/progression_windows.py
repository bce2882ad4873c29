"""Recovery and coverage where effects fade, with windows and without.

python -m benchmarks.progression_windows [SEEDS]
"""

import sys

import pandas as pd

import multimorbid as mm
from benchmarks.harness import show
from tests.progression.fading import found, recovery, simulated, with_true_ratios

WORLDS = {
    "Fading alone": (60_000, {}),
    "Fading and visits": (60_000, {"visits": 1.5}),
    "Nothing fades": (60_000, {"fading": 0}),
    "Nothing fades, 10,000 people": (10_000, {"fading": 0}),
}


def main(seeds=5):
    edges, coverage = [], []
    for world, (people, features) in WORLDS.items():
        rows, timings = {"default": [], "none": []}, []
        for seed in range(int(seeds)):
            made, cohort = simulated(people, seed=seed, **features)
            for windows, given in (("none", {"windows": "none"}), ("default", {})):
                model = mm.FunctionalCTBN(stability_draws=0, predict_with="refit", **given).fit(cohort)
                rows[windows].append(found(made, model.edges_))
            timings.append(with_true_ratios(made, model.edge_timing_))
        edges += [{"world": world, "windows": name} | recovery(pd.concat(each)) for name, each in rows.items()]
        if "visits" not in features:
            timing = pd.concat(timings)
            coverage.append(
                {"world": world, "edges": len(timing) // 4} | dict(timing.groupby("since")["covered"].mean())
            )
    show("Shares of true edges found, precision, and false reverses of true edges", edges)
    show("Coverage of 95% intervals, by the start of the window", coverage)


if __name__ == "__main__":
    main(*sys.argv[1:])
