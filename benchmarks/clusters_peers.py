"""What the cluster benchmarks share: cohorts, the paper's matrix for the peers, and the measures of a fit."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import NMF, MiniBatchNMF
from sklearn.exceptions import ConvergenceWarning

import multimorbid as mm
from benchmarks.harness import DATA
from multimorbid.clusters.onsets import AGES
from multimorbid.clusters.time_courses.solve import gaussian
from multimorbid.clusters.validation.matching import match_rows
from multimorbid.simulation import simulate_clusters

warnings.simplefilter("ignore", ConvergenceWarning)
PEERS = {
    "scikit-learn NMF": lambda rank: NMF(rank, solver="mu", beta_loss="kullback-leibler", random_state=0),
    "MiniBatchNMF": lambda rank: MiniBatchNMF(rank, beta_loss="kullback-leibler", random_state=0),
    "MiniBatchNMF, batches of 8,192": lambda rank: MiniBatchNMF(
        rank, beta_loss="kullback-leibler", batch_size=8192, random_state=0
    ),
}


class Matrix(NamedTuple):
    """D without its empty rows, which would only slow a peer down."""

    values: sparse.csr_array
    rows: pd.MultiIndex
    columns: pd.Index


def simulated(people, **options):
    truth = simulate_clusters(people, **options)
    return mm.Cohort.from_records(mm.read(truth.events, people=truth.people), small_count=0), truth


def delphi():
    folder = DATA / "delphi_synthetic"
    return mm.Cohort.from_records(mm.read(folder / "events.csv.gz", people=folder / "people.csv.gz"), small_count=0)


def paper_matrix(cohort, sigma=3):
    onsets = cohort.onsets().query("not prevalent")
    person, people = pd.factorize(onsets["person"])
    column, conditions = pd.factorize(onsets["condition"].astype(str), sort=True)
    curve = gaussian(sigma)
    age = onsets["age"].to_numpy().astype(int)[:, None] + np.arange(len(curve)) - len(curve) // 2
    values = np.log(len(cohort) / np.bincount(column))[column, None] * curve
    onset, _ = inside = np.nonzero((age >= 0) & (age < AGES))
    cells, row = np.unique(person[onset] * AGES + age[inside], return_inverse=True)
    matrix = sparse.csr_array(
        (values[inside].astype(np.float32), (row.astype(np.int32), column[onset].astype(np.int32)))
    )
    return Matrix(matrix, pd.MultiIndex.from_arrays([people[cells // AGES], cells % AGES]), conditions)


def factors_of(model, cohort, matrix):
    """Our A and B, laid out as a peer's."""
    weights = model.weights_.reindex(columns=matrix.columns, fill_value=0).to_numpy()
    entries = model.time_courses(cohort)
    courses = np.zeros((len(matrix.rows), len(weights)), np.float32)
    courses[matrix.rows.get_indexer([entries["person"], entries["age"]]), entries["cluster"] - 1] = entries["value"]
    return courses, weights


def losses(matrix, courses, weights):
    """The divergence for each unit of D's mass, and the squared error as a share of D's sum of squares."""
    entries = matrix.values.tocoo()
    fitted = sum(course[entries.row] * row[entries.col] for course, row in zip(courses.T.copy(), weights, strict=True))
    found = entries.data.astype(float)
    fitted_mass = courses.sum(axis=0, dtype=float) @ weights.sum(axis=1)
    fitted_squares = (np.matmul(courses.T, courses, dtype=float) * (weights @ weights.T)).sum()
    return {
        "divergence": (found @ np.log(found / np.maximum(fitted, 1e-10)) + fitted_mass) / found.sum() - 1,
        "squared error": 1 + (fitted_squares - 2 * found @ fitted) / (found @ found),
    }


def recovery(truth, weights, conditions):
    """Clusters at cosine above 0.95, and the share of shared conditions with a third of their weight in both."""
    planted = truth.weights.reindex(columns=conditions, fill_value=0).to_numpy()
    rows, partners, cosines = match_rows(planted, weights + 1e-12)
    found = np.zeros_like(planted)
    found[rows] = (weights / weights.sum(axis=1, keepdims=True))[partners]
    shared = (planted > 0).sum(axis=0) == 2
    return {"found": int((cosines > 0.95).sum()), "shared kept": (found >= planted / 3).all(axis=0)[shared].mean()}
