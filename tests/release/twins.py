"""Cohorts that agree in every count that may be published, and differ in several that are hidden.

Each secret is planted `hidden` times. To plant one more, two people exchange something, so no total moves.
"""

import numpy as np
import pandas as pd

PEOPLE, START, END = 3_000, 50.0, 60.0
MOST = 10


class _Builder:
    def __init__(self):
        self.rng, self.rows = np.random.default_rng(0), []
        self.sex = np.array(["F", "M"] * (PEOPLE // 2))
        self.site = np.where(self.rng.random(PEOPLE) < 0.6, "town", "city").astype(object)
        self._unused = {sex: list(np.flatnonzero(self.sex == sex)) for sex in "FM"}

    def take(self, count, sexes="FM"):
        taken = np.array([self._unused[sexes[place % len(sexes)]].pop() for place in range(count)])
        if count == MOST:  # Those who exchange anything must be alike in all else.
            self.site[taken] = "town"
        return taken

    def ages(self, count, low=START + 2, high=END):
        return self.rng.uniform(low, high, count)

    def add(self, code, people, ages):
        self.rows.append(pd.DataFrame({"person": people, "code": code, "age": ages}))


def twin(hidden):
    """events, people"""
    made, is_planted = _Builder(), np.arange(MOST) < hidden

    def either(planted, usual):
        return np.where(is_planted, planted, usual)

    # Men with a condition of women, at onset and on entry.
    for code, ages in {"lupus": made.ages(70), "migraine": START - 5}.items():
        made.add(code, [*either(made.take(MOST, "M"), made.take(MOST, "F")), *made.take(60, "F")], ages)

    # Onsets of a condition that most have on entry.
    palsy = made.take(70)
    made.site[palsy] = np.resize(["town", "city", "town"], len(palsy))
    made.add("palsy", palsy, [*either(made.ages(MOST), START - 5), *[START - 5] * 60])

    # Heart failure in the first three months of angina.
    angina, began = made.take(400), made.ages(400, START + 2, START + 4)
    gaps = [*either(0.2, 0.3), *made.ages(50, 0.3, 0.9), *made.ages(20, 1.1, 2.9), *made.ages(60, 3.1, 5.9)]
    made.add("angina", angina, began)
    made.add("failure", angina[: len(gaps)], began[: len(gaps)] + gaps)
    made.add("failure", made.take(100), made.ages(100))

    # Bleeding without an ulcer, and with acne.
    ulcer, bleeders, others = made.take(290), made.take(MOST), made.take(MOST)
    made.add("ulcer", [*ulcer, *either(others, bleeders)], START - 5)
    made.add("acne", [*made.take(90), *either(bleeders, others)], START - 5)
    made.add("bleed", [*ulcer[:50], *bleeders], made.ages(60))

    # Men with a polyp after asthma.
    men, women, asthma = made.take(MOST, "M"), made.take(MOST, "F"), made.take(50, "F")
    healthy = [*either(made.take(MOST, "F"), made.take(MOST, "M")), *made.take(200)]
    made.add("asthma", [*either(men, women), *asthma, *healthy], START - 5)
    made.add("polyp", [*men, *women, *asthma, *made.take(80)], [*np.tile(made.ages(MOST), 2), *made.ages(130)])

    # A rare condition, and a rare place.
    made.add("kuru", made.take(MOST)[:hidden], START + 5)
    made.site[made.take(MOST)] = either("islet", "town")
    people = pd.DataFrame({"person": range(PEOPLE), "start_age": START, "end_age": END, "sex": made.sex})
    return pd.concat(made.rows, ignore_index=True), people.assign(site=made.site)
