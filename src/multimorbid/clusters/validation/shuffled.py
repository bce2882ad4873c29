"""C_L and A_L beside their two nulls: permuted labels, and clusters refitted to codes shuffled within age and sex."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from multimorbid.clusters.factorise.factoriser import Factoriser
from multimorbid.clusters.links.table import links_among, network_of
from multimorbid.clusters.onsets import Onsets, shuffled_within_age
from multimorbid.clusters.stratum_fit import StratumFit
from multimorbid.clusters.validation.published_pairs import (
    PairList,
    SmallestTops,
    against_permutations,
    tops_for_clusters,
    tops_for_links,
)
from multimorbid.compute import Part, derive, map_tasks
from multimorbid.settings.clusters import FactorSettings

_SHUFFLES = 5  # Each is a whole fit, and only their mean is reported.
_SHUFFLED_SHARDS = 4  # Up to 120,000 people, so that the cost does not grow with the cohort.


def score_stratum(
    stratum: StratumFit,
    parts: Sequence[Part[Onsets]],
    network: np.ndarray,
    lists: Sequence[PairList],
    settings: FactorSettings,
) -> list[pd.DataFrame]:
    def shuffled_fit(number: int) -> tuple[np.ndarray, np.ndarray]:
        mixed = derive(shuffled_within_age, parts[:_SHUFFLED_SHARDS], settings.seed * _SHUFFLES + number, keep=True)
        factoriser = Factoriser.of(mixed, stratum.rarity, stratum.sigma, settings.objective, settings.seed)
        weights, shares = factoriser.factorise(stratum.rank)
        links = links_among(mixed, replace(stratum, weights=weights, shares=shares), settings)
        return weights, network_of(links.assign(in_network=links.index < len(network)))

    shuffled = list(map_tasks(shuffled_fit, range(_SHUFFLES), label="Refitting to shuffled codes"))
    tops, tables = sorted(set(settings.top)), []
    for known in lists:
        pairs = known.among(stratum.conditions)
        for score in ("C", "A"):
            found, *nulls = (
                _smallest_tops(score, *fit, known.directed) for fit in [(stratum.weights, network), *shuffled]
            )
            table = against_permutations(found, pairs, tops, settings.seed)
            shuffled_mean = np.mean([null.scores(pairs, tops) for null in nulls], axis=0)
            tables.append(table.assign(stratum=stratum.name, list=known.name, score=score, shuffled_mean=shuffled_mean))
    return tables


def _smallest_tops(score: str, weights: np.ndarray, network: np.ndarray, directed: bool) -> SmallestTops:
    return tops_for_clusters(weights) if score == "C" else tops_for_links(weights, network, directed)
