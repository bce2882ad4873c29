from dataclasses import replace

import numpy as np
import pandas as pd

from multimorbid.inference import Predictor
from multimorbid.network import Interactions, Scores, written_network
from multimorbid.network.terms import whenever_present

PROFILE = {"age": 62.5, "sex": "M"}


def with_burden(network, slopes):
    """With a score that counts every condition."""
    weights = whenever_present(np.ones((1, len(network.conditions))), network.windows)
    return replace(network, scores=Scores.of(slopes[:, None], weights))


def tangled(remission=True):
    """Three conditions with a cycle, ageing, modifiers, burden and death."""
    network = written_network(
        {"a": 0.1, "b": 0.03, "c": 0.2},
        remission={"a": 0.4, "c": 0.7} if remission else None,
        death=0.02,
        hazard_ratios={("a", "b"): 3, ("b", "c"): 0.5, ("c", "a"): 2, ("b", "death"): 4, ("b", "a", "remission"): 0.4},
        slopes={"age": 0.06, "sex": 0.2},
        modifiers={("a", "b"): {"age": -0.03, "sex": 0.3}},
    )
    return with_burden(network, np.array([0.3, 0.2, 0.0, -0.2, 0.0, 0.1, 0.5]))


def with_joint_effects():
    network = written_network(
        dict.fromkeys("abc", 0.3),
        remission=dict.fromkeys("abc", 0.5),
        death=0.02,
        hazard_ratios={("a", "c"): 2, ("b", "c"): 2},
    )
    return replace(network, interactions=Interactions.of([(2, (0, 1), -1.5), (6, (0, 1, 2), 2.5)], 3))


def random_network(count, seed, remission=False, ageing=True):
    rng = np.random.default_rng(seed)
    names = [f"c{place}" for place in range(count)]
    edges = {
        (parent, child): rng.uniform(0.5, 3)
        for child in [*names, "death"]
        for parent in rng.choice(names, min(3, count), replace=False)
        if parent != child
    }
    return written_network(
        dict(zip(names, rng.uniform(0.05, 1.0, count) / max(count, 5), strict=True)),
        remission=dict(zip(names, rng.uniform(0.1, 0.8, count), strict=True)) if remission else None,
        death=0.01,
        hazard_ratios=edges,
        slopes={"age": 0.04} if ageing else None,
    )


WINDOWS = 0.25, 1.0, 3.0


def with_scores(network, lasting, coefficients):
    """With a score for each row of `lasting` weights, and then one that counts the conditions in each early window."""
    early = np.zeros((coefficients.shape[1] - len(lasting), len(network.conditions), 2 + len(network.windows)))
    for window, weights in enumerate(early):
        weights[:, 2 + window] = 1
    weights = np.concatenate([whenever_present(np.asarray(lasting, float), network.windows), early])
    return replace(network, scores=Scores.of(coefficients, weights))


def fading(remission=False):
    """Three conditions whose effects fade, of which `c` is soon fatal, with scores of either sign."""
    early = {("a", "b"): (12, 5, 2), ("b", "a"): (6, 1, 0.5), ("c", "death"): (300, 6, 2), ("b", "c"): (4, 3, 2)}
    network = written_network(
        {"a": 0.08, "b": 0.04, "c": 0.03},
        remission={"a": 0.5} if remission else None,
        death=0.01,
        hazard_ratios={("a", "b"): 1.5, ("b", "a"): 1.2, ("c", "death"): 1.3, ("b", "c"): 2, ("b", "death"): 2},
        slopes={"age": 0.05, "sex": 0.2},
        modifiers={("a", "b"): {"age": -0.03, "sex": 0.3}},
        windows=WINDOWS,
        early_ratios=early,
    )
    coefficients = np.random.default_rng(0).uniform(-0.2, 0.9, (len(network.possible), 4))
    return with_scores(network, [[0.5, 0.8, 0.3], [-0.9, 0.6, 0.2]], coefficients)


def liable(count, seed):
    """As a fit to real records might be: skewed rates, pairs that lead to each other, effects that fade, one onset that
    is soon fatal, six liabilities of either sign, and scores for recent diagnoses."""
    rng, names = np.random.default_rng(seed), [f"c{place}" for place in range(count)]
    rates = rng.lognormal(0, 1.1, count)
    common = np.sqrt(rates) / np.sqrt(rates).sum()
    edges = [(str(parent), child) for child in names for parent in rng.choice(names, 2, p=common) if parent != child]
    edges += [edge[::-1] for edge in edges if rng.random() < 0.3] + [(name, "death") for name in names[::5]]
    ratios = {edge: np.exp(rng.uniform(0.1, 0.9)) for edge in edges}
    early = {edge: ratio * np.exp(rng.exponential(0.7) * np.array([1, 0.45, 0.2])) for edge, ratio in ratios.items()}
    network = written_network(
        dict(zip(names, 0.11 * rates / rates.sum(), strict=True)),
        death=0.004,
        hazard_ratios=ratios,
        slopes={"age": dict(zip(names, rng.uniform(0, 0.05, count), strict=True)) | {"death": 0.08}, "sex": 0.1},
        modifiers={edge: {"age": -0.01} for edge in ratios},
        only={"c1": "F"},
        windows=WINDOWS,
        early_ratios=early | {("c0", "death"): (300, 8, 3)},
    )
    loadings = np.vstack(
        [rng.uniform(0.4, 0.8, count), 0.5 * (rng.random((5, count)) < 0.2) + rng.normal(0, 0.1, (5, count))]
    )
    recent = rng.normal([[0.6], [0.15]], [[0.2], [0.1]], (2, count))
    on_death = np.array([0.7, 0.2, 0, 0, 0, 0, 1, 0.3])[:, None]
    return with_scores(network, 0.7 * loadings, network.numbering.joined(np.vstack([loadings, recent]), 0, on_death).T)


def people_with_histories(network, count, seed=0):
    """A table of people aged 40 to 80, with the conditions that the network gave them in the ten years before."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"age": rng.uniform(30, 70, count), "sex": rng.choice(["F", "M"], count), "have": ""})
    immortal = replace(network, possible=np.append(network.possible[:-1], False))
    events, lives = Predictor(immortal).simulate(people, 10, seed)
    since = lives["end_age"].to_numpy()[events["person"]] - events["age"]
    have = (events["code"] + "@" + since.map("{:.3f}".format)).groupby(events["person"]).agg(";".join)
    return people.assign(age=lives["end_age"], have=have)
