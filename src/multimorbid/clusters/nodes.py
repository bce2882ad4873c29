"""Clusters as the conditions of a cohort, so that a progression model can be learnt among them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.clusters.onsets import Level
from multimorbid.clusters.stratum_fit import StratumFit
from multimorbid.clusters.time_courses.solve import LEAST_SHARE
from multimorbid.clusters.validation.matching import match_strata
from multimorbid.cohort import Cohort, Episodes, Shard, offsets_of, owners
from multimorbid.errors import InputError

SAME_CLUSTER = 0.7
"""The cosine above which clusters of two strata are one node. Each then explains half of the other's sum of squares."""
_LEAST_WEIGHT = 0.1  # Of the heaviest condition's. Sampling noise alone gives an unrelated condition a little weight.
_LEAST_PURITY = 0.6  # A cluster owns a condition if it has a clear majority of it, so that no other can.
_NEARLY = 0.8  # Of the purity of its purest condition. A cluster that has pure ones does without the rest.


class _Cluster(NamedTuple):
    stratum: StratumFit
    row: int

    @property
    def name(self) -> str:
        level = self.stratum.level
        prefix = "C" if level is None else level if level in ("F", "M") else f"{self.stratum.name}:"
        return f"{prefix}{self.row + 1}"

    def credits(self, conditions: pd.Series) -> np.ndarray:
        """What each condition counts towards the cluster's onset, which needs 1 in all.

        Only its own conditions count, since a shared one would join two clusters by definition. It takes two of them,
        as one alone is too often chance, unless there are only two to have.
        """
        shares, weights = self.stratum.shares, self.stratum.weights[self.row]
        main = (shares[self.row] >= LEAST_SHARE) & (weights >= _LEAST_WEIGHT * weights.max())
        purity = main * shares[self.row] / (shares[~self.stratum.noise].sum(axis=0) + 1e-12)
        own = main & (purity >= min(max(_LEAST_PURITY, _NEARLY * purity.max()), purity.max()))
        credit = own / (2 if own.sum() > 2 else 1)
        return pd.Series(credit, self.stratum.conditions).reindex(conditions, fill_value=0).to_numpy()


def cluster_cohort(cohort: Cohort, by: str | None, strata: list[StratumFit]) -> Cohort:
    """A cluster begins with the diagnosis that gives enough evidence of it, so nothing is taken from the future."""
    conditions = cohort.conditions["condition"]
    # A node may be limited to one sex. It cannot be limited by any other column, so it must be found in every level.
    nodes = [node for node in _matched(strata) if by == "sex" or len(node) == len(strata)]
    nodes = [node for node in nodes if any(each.credits(conditions).sum() >= 1 for each in node)]
    if not nodes:
        raise InputError("There are no clusters to use as nodes: none was found, or all are marked as noise.")
    credits = np.zeros((len(strata), len(nodes), len(conditions)))
    for at, node in enumerate(nodes):
        for each in node:
            credits[strata.index(each.stratum), at] = each.credits(conditions)
    sexes = [
        {str(each.stratum.level) for each in node} if by == "sex" else set(cohort.conditions["sex"][credit > 0])
        for node, credit in zip(nodes, credits.sum(axis=0), strict=True)
    ]
    described = pd.DataFrame(
        {
            "condition": ["+".join(each.name for each in node) for node in nodes],
            "label": [node[0].stratum.cluster_names[node[0].row] for node in nodes],
            "kind": "cluster",
            "sex": [sex.pop() if len(sex) == 1 else "" for sex in sexes],
        }
    )
    return cohort.map(_with_nodes, by, [stratum.level for stratum in strata], credits, conditions=described)


def _matched(strata: list[StratumFit]) -> list[list[_Cluster]]:
    nodes: list[list[_Cluster]] = []
    node_of: dict[tuple[str, int], list[_Cluster]] = {}
    for at, stratum in enumerate(strata):
        twins = {}
        for earlier in reversed(strata[:at]):
            for match in match_strata(stratum, earlier).query(f"cosine >= {SAME_CLUSTER}").itertuples():
                twins[match.cluster - 1] = earlier.name, match.other_cluster - 1
        for row in np.flatnonzero(~stratum.noise).tolist():
            node = node_of[stratum.name, row] = node_of.get(twins.get(row, ("", -1)), [])
            if not node:
                nodes.append(node)
            node.append(_Cluster(stratum, row))
    return nodes


def _with_nodes(shard: Shard, by: str | None, levels: list[Level], credits: np.ndarray) -> Shard:
    """People in no stratum can have no cluster, so they are left out."""
    stratum = np.zeros(len(shard), int) if by is None else pd.Index(levels).get_indexer(shard.covariates[by])
    shard, stratum = shard.filter(stratum >= 0), stratum[stratum >= 0]
    visits = shard.visits
    state = np.empty((len(visits.age), credits.shape[1]), np.int8)
    for at, credit in enumerate(credits if len(state) else ()):
        own = stratum[owners(visits.offsets)] == at
        sure, possible = ((present @ credit.T >= 1) for present in (visits.state[own] == 1, visits.state[own] != 0))
        state[own] = np.select([sure, possible], [1, -1], 0)
    return shard.replace(_beginnings(shard.episodes, stratum, credits)).replace(visits._replace(state=state))


def _beginnings(episodes: Episodes, stratum: np.ndarray, credits: np.ndarray) -> Episodes:
    person, found = owners(episodes.offsets), []
    cell = stratum[person] * credits.shape[2] + episodes.condition
    for credit in credits.transpose(1, 0, 2).reshape(credits.shape[1], -1):
        entries = np.flatnonzero((credit > 0)[cell] & (episodes.first == 1))
        is_second = np.diff(person[entries], prepend=-1) == 0
        entries = entries[is_second | (credit[cell[entries]] == 1)]
        found.append(entries[np.diff(person[entries], prepend=-1) > 0])
    entries, node = np.concatenate(found), np.repeat(np.arange(len(found), dtype=np.int16), list(map(len, found)))
    order = np.lexsort((episodes.onset[entries], person[entries]))
    entries = entries[order]
    return Episodes(
        offsets=offsets_of(person[entries], len(stratum)),
        condition=node[order],
        onset=episodes.onset[entries],
        end=np.full(len(entries), np.inf),
        prevalent=episodes.prevalent[entries],
        first=np.ones(len(entries), np.uint8),
    )
