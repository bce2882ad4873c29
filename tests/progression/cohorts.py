"""Cohorts, and a literal design matrix, for the tests and benchmarks of progression."""

from functools import cache

import numpy as np

import multimorbid as mm
from multimorbid.network import written_network
from multimorbid.progression.problem import Problem
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.simulation.network import simulate_events, simulate_panel, true_edges

KEYS = ["parent", "child", "transition"]


def cohort_of(events, people, **settings):
    return mm.Cohort.from_records(mm.read(events, people=people), **{"washout": 0} | settings)


def panel_of(visits, people=None, **settings):
    return mm.Cohort.from_records(mm.read(visits, people=people, format="panel"), **settings)


def problem_of(cohort, **settings):
    return Problem.of(cohort, ProgressionSettings.from_preset(None, **settings))


def small_network(**changes):
    """Remission, death, a cycle and a modifier among three conditions."""
    given = {
        "onset": {"asthma": 0.06, "back": 0.08, "colitis": 0.04},
        "remission": {"asthma": 0.3, "back": 0.4},
        "death": 0.01,
        "hazard_ratios": {
            ("asthma", "back"): 2.5,
            ("back", "asthma"): 2.0,
            ("colitis", "death"): 3.0,
            ("colitis", "back", "remission"): 0.4,
        },
        "slopes": {"age": 0.03, "sex": 0.2},
        "modifiers": {("asthma", "back"): {"sex": -0.5}},
    }
    return written_network(**given | changes)


@cache
def small_tables(people=4000):
    events, persons = simulate_events(small_network(), people, years=6, seed=1)
    return events, persons.assign(bmi=np.random.default_rng(1).normal(27, 4, people).round(1))


@cache
def small_panel(people=3000, jitter=0.0):
    return simulate_panel(small_network(), people, visits=4, jitter=jitter, seed=2)


def against_truth(model, network):
    """A row for each true or selected edge, with `truth` and `hazard_ratio` empty where it is not one."""
    return true_edges(network).rename(columns={"hazard_ratio": "truth"}).merge(model.edges_, on=KEYS, how="outer")


def recovery(edges):
    found = edges.dropna(subset=["truth", "hazard_ratio"])
    truth = edges["truth"].fillna(1.0)
    covered = ((edges["low"] <= truth) & (truth <= edges["high"]))[edges["hazard_ratio"].notna()]
    return {
        "recall": len(found) / edges["truth"].count(),
        "precision": len(found) / edges["hazard_ratio"].count(),
        "error": np.log(found["hazard_ratio"] / found["truth"]).abs().mean(),
        "coverage_of_true": covered[found.index].mean(),
        "coverage_of_selected": covered.mean(),
    }
