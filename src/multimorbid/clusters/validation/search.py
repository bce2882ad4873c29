"""The paper's searches: σ by C_L, the rank by cophenetic correlation, and the cut by A_L."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import average, cophenet
from scipy.spatial.distance import pdist

from multimorbid.clusters.factorise.factoriser import Factoriser
from multimorbid.clusters.factorise.pair_table import EVERYONE
from multimorbid.clusters.links.table import network_of
from multimorbid.clusters.stratum_fit import StratumFit
from multimorbid.clusters.validation.published_pairs import tops_for_clusters, tops_for_links
from multimorbid.compute import map_tasks


def cophenetic_correlation(assignments: np.ndarray) -> float:
    """How like a tree the consensus of restarts × conditions is (Brunet et al. 2004). It is 1 if they all agree."""
    apart = pdist(assignments.T, "hamming")
    if np.ptp(apart) == 0:
        return np.nan
    return float(np.nan_to_num(cophenet(average(apart), apart)[0]))


def grid_row(
    factoriser: Factoriser, rank: int, restarts: int, seed: int, pairs: np.ndarray | None, tops: Sequence[int]
) -> dict[str, float]:
    table = factoriser.counts.table()

    def restart(number: int) -> np.ndarray:
        start = np.random.default_rng([seed, 4, number]).permutation(len(factoriser.rarity)) % rank
        return factoriser.refit(rank, EVERYONE, table, start).argmax(axis=0)

    row = {"sigma": factoriser.sigma, "rank": rank, "cophenetic": np.nan, "pair_score": np.nan}
    if restarts:
        assignments = list(map_tasks(restart, range(restarts), label=f"Restarts at rank {rank}"))
        row["cophenetic"] = cophenetic_correlation(np.array(assignments))
    if pairs is not None:
        row["pair_score"] = tops_for_clusters(factoriser.factorise(rank).weights).scores(pairs, tops).mean()
    return row


def best_of_grid(grid: pd.DataFrame) -> tuple[float, int]:
    """The σ of the highest C_L, and at that σ the rank of the highest cophenetic correlation."""
    sigma = grid["sigma"][grid["pair_score"].fillna(0).idxmax()]
    return float(sigma), int(grid["rank"][grid["cophenetic"][grid["sigma"] == sigma].fillna(-1).idxmax()])


def search_cuts(
    stratum: StratumFit,
    cuts: Sequence[float],
    links_of: Callable[[StratumFit], pd.DataFrame],
    pairs: np.ndarray,
    tops: Sequence[int],
) -> tuple[float, pd.DataFrame]:
    """The cut of the highest A_L, averaged over L, and A_L at each cut and L."""
    networks = (network_of(links_of(replace(stratum, cut=cut))) for cut in cuts)
    values = np.array([tops_for_links(stratum.weights, each, directed=True).scores(pairs, tops) for each in networks])
    best = cuts[values.mean(axis=1).argmax()]
    table = pd.MultiIndex.from_product([[stratum.name], cuts, tops], names=["stratum", "cut", "top"]).to_frame(False)
    return best, table.assign(value=values.ravel(), chosen=table["cut"] == best)
