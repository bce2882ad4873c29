"""Cohorts drawn from a known network, seen at exact times or as a panel."""

from dataclasses import replace

import numpy as np
import pandas as pd

from multimorbid.inference.people import People
from multimorbid.inference.sampling.cohorts import simulate_cohort
from multimorbid.network import DEATH, Network, written_network
from multimorbid.network.written import Edge


def planted_network(
    conditions: int = 30, parents: int = 2, *, seed: int = 0, rates: tuple[float, float] = (0.004, 0.015)
) -> Network:
    """Lasting conditions whose rates rise with age, each with random parents of hazard ratio 1.5 to 3, and death."""
    rng = np.random.default_rng(seed)
    names = [f"cond{position:0{len(str(conditions - 1))}d}" for position in range(conditions)]
    ratios: dict[Edge, float] = {
        (str(parent), child): float(np.exp(rng.uniform(np.log(1.5), np.log(3))))
        for child in names
        for parent in rng.choice([name for name in names if name != child], parents, replace=False)
    }
    by_age, by_sex = rng.uniform(0.02, 0.06, conditions), rng.normal(0, 0.2, conditions)
    return written_network(
        dict(zip(names, np.exp(rng.uniform(np.log(rates[0]), np.log(rates[1]), conditions)), strict=True)),
        death=0.008,
        hazard_ratios=ratios,
        slopes={
            "age": dict(zip(names, by_age, strict=True)) | {DEATH: 0.09},
            "sex": dict(zip(names, by_sex, strict=True)),
        },
    )


def relapsing_network() -> Network:
    """Five conditions that come and go within a year or two, with a cycle among them."""
    return written_network(
        {"a": 0.15, "b": 0.10, "c": 0.12, "d": 0.08, "e": 0.20},
        remission={"a": 0.6, "b": 0.5, "c": 0.8, "d": 0.5, "e": 0.7},
        hazard_ratios={
            ("a", "b"): 3.0,
            ("b", "c"): 2.5,
            ("c", "a"): 2.0,
            ("b", "d"): 3.0,
            ("d", "e", "remission"): 0.4,
        },
    )


def true_edges(network: Network) -> pd.DataFrame:
    """parent, child, transition and hazard_ratio, with every modifier at zero."""
    return network.edges.assign(hazard_ratio=np.exp(network.parents.lasting[:, 0]))


def simulate_events(
    network: Network, people: int | pd.DataFrame, *, years: float = 10.0, history: float = 10.0, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of events and of people. `people` is a number, or a frame with `start_age` and any covariates.

    Each is followed for `years`, or until an `end_age` in the frame. Their conditions come from `history` years before
    that, which they survive. Any that they start with has a record at `start_age`, and acts as long-standing.
    """
    rng = np.random.default_rng(seed)
    if isinstance(people, int):
        people = pd.DataFrame({"start_age": rng.uniform(40, 75, people), "sex": rng.choice(["F", "M"], people)})
    people = people.reset_index(drop=True)
    people = people.assign(person=people.index, end_age=people.get("end_age", people["start_age"] + years))
    start, end = people["start_age"].to_numpy(float), people["end_age"].to_numpy(float)
    profiles = {name: people[name].to_numpy() for name in (*network.design.variables, "sex") if name in people}
    states = np.zeros((len(people), len(network.conditions)), bool)
    if history:
        immortal = replace(network, possible=np.append(network.possible[:-1], False))
        earlier = People.having(profiles | {"age": start - history}, states)
        past = simulate_cohort(immortal, people["person"], earlier, history, rng)[0]
        past = past[past["resolved"].isna()] if "resolved" in past else past
        states[past["person"], pd.Index(network.conditions).get_indexer(past["code"])] = True
    entering = People.having(profiles | {"age": start}, states)
    events, lives = simulate_cohort(network, people["person"], entering, max(end - start), rng)
    death = lives["death_age"].where(lives["death_age"] <= end)
    last = end[events["person"]]
    if "resolved" in events:
        events["resolved"] = events["resolved"].where(events["resolved"] <= last)
    return events[events["age"] <= last].reset_index(drop=True), people.assign(
        end_age=np.fmin(end, death), death_age=death
    )


def simulate_panel(
    network: Network, people: int | pd.DataFrame, *, visits: int = 5, jitter: float = 0.0, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of visits and of people. Visits are yearly while alive, each but the first up to `jitter` early."""
    events, people = simulate_events(network, people, years=visits - 1, seed=seed)
    offsets = np.tile(np.arange(visits, dtype=float), (len(people), 1))
    offsets[:, 1:] -= np.random.default_rng([seed, 1]).uniform(0, jitter, (len(people), visits - 1))
    ages = people["start_age"].to_numpy()[:, None] + offsets
    person, code = events["person"].to_numpy(), pd.Index(network.conditions).get_indexer(events["code"])
    resolved = events.reindex(columns=["resolved"]).to_numpy(float)
    spell, visit = np.nonzero((events[["age"]].to_numpy() <= ages[person]) & ~(resolved <= ages[person]))
    flags = np.zeros((ages.size, len(network.conditions)), np.int8)
    flags[person[spell] * visits + visit, code[spell]] = 1
    panel = pd.DataFrame({"person": np.repeat(people["person"].to_numpy(), visits), "age": ages.ravel()})
    panel[list(network.conditions)] = flags
    return panel[(ages <= people[["end_age"]].to_numpy()).ravel()].reset_index(drop=True), people
