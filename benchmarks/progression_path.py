"""A path of 30 penalties against adelie, one thread each. With `--store`, renew the figures that the tests keep."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

import multimorbid as mm
from benchmarks.harness import run_apart, show, timed
from multimorbid.compute import one_blas_thread
from multimorbid.simulation import planted_network, relapsing_network, simulate_events
from tests.progression.cohorts import cohort_of, problem_of
from tests.progression.lasso_paths import STORED, lasso_path, objectives, stored_problem
from tests.progression.literal import event_counts, intervals_of, regressions

ADELIE = "adelie==1.1.52"
LEVELS = {"sex": 2, "race": 6, "band": 4, "married": 2}


def cases():
    rng = np.random.default_rng(0)
    events, people = simulate_events(relapsing_network(), 50_000, years=4)
    numbers = {f"z{place}": rng.normal(size=len(people)) for place in range(10)}
    levels = {name: rng.choice(list("FMabcd")[:count], len(people)) for name, count in LEVELS.items()}
    yield "5 conditions, continuous", cohort_of(events, people.assign(**numbers)), " + ".join(numbers)
    yield "5 conditions, categorical", cohort_of(events, people.assign(**levels)), " + ".join(levels)
    events, people = simulate_events(planted_network(50), 20_000)
    people = people.assign(bmi=rng.normal(27, 4, len(people)), death_age=np.nan)
    yield "50 conditions", cohort_of(events, people), "entry_age + sex + bmi"


def run_adelie(path, data, tolerance):
    """Its seconds inside `grpnet`, and its coefficients laid out like ours."""
    structure = path.structure
    with tempfile.TemporaryDirectory() as folder:
        for owner, (design, years, _, counts) in enumerate(data):
            weights = path.weights[slice(*structure.edge_starts[owner : owner + 2])]
            starts = np.append(0, structure.free - 1 + structure.group * np.arange(len(weights)))
            given = {"counts": counts, "years": years, "starts": starts, "weights": np.append(0.0, weights)}
            np.savez(f"{folder}/{owner:03}.problem.npz", penalties=path.penalties, **given)
            sparse.save_npz(f"{folder}/{owner:03}.design.npz", design, compressed=False)
        seconds = float(run_apart(Path(__file__).with_name("progression_adelie.py"), [ADELIE], folder, tolerance))
        return seconds, np.hstack([np.load(file) for file in sorted(Path(folder).glob("*.npy"))])


def sparse_regressions(problem, structure):
    rows = intervals_of(problem)
    both = zip(regressions(problem, structure, rows), event_counts(structure, rows), strict=True)
    return [(sparse.csc_array(design), *rest, counts) for (design, *rest), counts in both]


def compare(name, cohort, covariates):
    def prepare():
        return problem_of(cohort, covariates=covariates, penalty=0, group_norm="plain", windows="none")

    lasso_path(prepare())
    fresh = iter([prepare() for _ in range(3)])
    path, seconds = timed(lambda: lasso_path(next(fresh)), repeats=3)
    problem = prepare()
    data = sparse_regressions(problem, path.structure)
    theirs, coefficients = run_adelie(path, data, 1e-7)
    gaps = objectives(path, path.coefficients, data) - objectives(path, coefficients, data)
    times = {"adelie_s": theirs, "path_s": path.seconds, "ratio": theirs / path.seconds, "with_weights_s": seconds}
    return {"case": name, **times, "worst_objective_gap": gaps.max(), "median_gap": np.median(gaps)}


def store():
    problem = stored_problem()
    path = lasso_path(problem, 4)
    data = sparse_regressions(problem, path.structure)
    coefficients = run_adelie(path, data, 1e-14)[1]
    figures = {"objectives": objectives(path, coefficients, data).round(5), "coefficients": coefficients.round(5)}
    STORED.write_text(json.dumps({"peer": ADELIE} | {name: values.tolist() for name, values in figures.items()}) + "\n")


if __name__ == "__main__":
    with mm.using(threads=1), one_blas_thread():
        if "--store" in sys.argv:
            store()
        else:
            for case in cases():
                show("A path of 30 penalties", [compare(*case)])
