"""The speed of inference: against pyagrum, at the exact limit, and by sampling."""

import json
import logging
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import multimorbid as mm
from benchmarks.harness import DATA, run_apart, show, timed
from multimorbid.inference import Predictor
from multimorbid.network import written_network
from multimorbid.simulation.network import planted_network, simulate_events

PROFILE = {"age": 60, "sex": "F"}


def random_network(count, *, remission, death=0.0, slopes=None):
    """Each condition has two parents."""
    rng, names = np.random.default_rng(count), [f"c{place}" for place in range(count)]
    ratios = {
        (names[(place + step) % count], child): rng.uniform(1.5, 3)
        for place, child in enumerate(names)
        for step in (1, 2)
    }
    onset, remit = (dict(zip(names, rng.uniform(*span, count), strict=True)) for span in ((0.02, 0.1), (0.1, 0.5)))
    return written_network(
        onset, remission=remit if remission else None, death=death, hazard_ratios=ratios, slopes=slopes
    )


def warm(function, repeats):
    function()
    return timed(function, repeats)


def against_pyagrum():
    network, years = random_network(5, remission=True), 5.0
    names, case = network.conditions, {"parents": {}, "rates": {}, "years": years, "repeats": 9}
    for child, name in enumerate(names):
        parents = network.parents.parent[network.parents.transition == child]
        states = np.zeros((2 ** (len(parents) + 1), len(names)), bool)
        states[:, [*parents, child]] = list(product((0, 1), repeat=len(parents) + 1))
        rates = network.rates(pd.DataFrame(index=range(len(states))), states)
        case["parents"][name] = [names[parent] for parent in parents]
        case["rates"][name] = (rates[:, child] + rates[:, child + len(names)]).reshape(-1, 2).tolist()
    script = Path(__file__).with_name("prediction_pyagrum.py")
    peer = json.loads(run_apart(script, ["pyagrum==3.3.1", "scipy"], json.dumps(case)))
    risks, seconds = warm(lambda: Predictor(network).risk(unknown=names, years=years), 501)
    row = {"ours_ms": seconds * 1e3, "pyagrum_ms": peer["seconds"] * 1e3, "ratio": peer["seconds"] / seconds}
    show(
        "Five conditions from a uniform start", [row | {"difference": (risks["present"] - peer["present"]).abs().max()}]
    )


def exact_queries():
    rows = []
    for count, remission, ageing in product((5, 16), (False, True), (False, True)):
        extras = {"death": 0.01, "slopes": {"age": 0.04, "sex": 0.2}} if ageing else {}
        model = Predictor(random_network(count, remission=remission, **extras))
        risks, seconds = warm(partial(model.risk, [], PROFILE, 5), 501 if count == 5 else 3)
        assert not risks["error"].any()
        rows.append({"conditions": count, "remission": remission, "age_sex_death": ageing, "ms": seconds * 1e3})
    show("Exact five-year risks", rows)


def fitted_small():
    events, people = simulate_events(planted_network(5), 20_000)
    model = mm.FunctionalCTBN().fit(mm.Cohort.from_records(mm.read(events, people=people)))
    rows = [
        {"draws": draws, "ms": warm(partial(model.risk, "cond0", PROFILE, 5, draws=draws), 101)[1] * 1e3}
        for draws in (0, 100)
    ]
    show("Exact five-year risks from a fitted model of five conditions", rows)


def sampled_queries():
    """The model is fitted to every block of the Delphi cohort."""
    with tempfile.TemporaryDirectory() as scratch:
        source, folder = DATA / "delphi_synthetic", Path(scratch)
        settings = {"small_count": 0, "stability_draws": 0, "skip": "clusters,evaluate,report"}
        study = mm.Study.create(source / "events.csv.gz", folder / "study", people=source / "people.csv.gz", **settings)
        model, rows = study.progression, []
        for draws in (0, 100):
            risks, seconds = warm(partial(model.risk, "E10-E14,I10-I15", PROFILE, 10, draws=draws), 5)
            rows.append({"draws": draws, "seconds": seconds, "largest_error": risks["error"].max()})
        show(f"One person's ten-year risks from a {model.network_!r}", rows)
        risks, seconds = warm(partial(Predictor(planted_network(142)).risk, "cond000", PROFILE, 10), 5)
        show("The same from a planted network of 142", [{"seconds": seconds, "largest_error": risks["error"].max()}])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for name in sys.argv[1:] or ("against_pyagrum", "exact_queries", "fitted_small", "sampled_queries"):
        globals()[name]()
