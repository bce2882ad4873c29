"""The table of links between clusters, and which of them make the network."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from multimorbid.clusters.links.activity import ActivityCounts, StratumCounts, count_onsets
from multimorbid.clusters.links.lead import false_discovery_rates, lead_columns, order_columns
from multimorbid.clusters.links.patel import jackknife_errors, kappa_and_tau
from multimorbid.clusters.onsets import Onsets
from multimorbid.clusters.stratum_fit import StratumFit
from multimorbid.compute import Part, sum_over_shards
from multimorbid.confidence import t_95
from multimorbid.settings.clusters import FactorSettings

_FALSE_DISCOVERY_RATE = 0.05  # The conventional one. The table has the q-values for any other.


def link_table(counts: StratumCounts, stratum: StratumFit, settings: FactorSettings) -> pd.DataFrame:
    """A row for each pair of clusters, strongest first."""
    blocks, classic = list(counts.by_block.values()), settings.classic_links
    total = ActivityCounts(*(np.sum(terms, axis=0) for terms in zip(*blocks, strict=True)))
    estimates, errors = kappa_and_tau(total, classic), jackknife_errors(total, blocks, classic)
    ahead = estimates[1] if classic else counts.order.before - counts.order.before.T
    first, second = np.triu_indices(stratum.rank, 1)
    source, target = np.where(ahead[first, second] >= 0, (first, second), (second, first))
    link = source, target

    columns = {"stratum": stratum.name, "source": source + 1, "target": target + 1}
    for name, value, error in zip(("kappa", "tau"), estimates, errors, strict=True):
        margin = t_95(max(len(blocks) - 1, 1)) * error
        columns[name] = value[link]
        columns[f"{name}_low"], columns[f"{name}_high"] = np.clip(
            [(value - margin)[link], (value + margin)[link]], -1, 1
        )
    excess, variance = counts.overlap
    by_chance = total.joint + total.joint.T - excess
    beyond_negligible = excess - (settings.negligible_link - 1) * by_chance
    expressing = counts.peaks.sum(axis=1)
    table = pd.DataFrame(columns | order_columns(counts.order, *link)).assign(
        kappa_expected=kappa_and_tau(total._replace(joint=by_chance / 2), classic)[0][link],
        kappa_p_value=ndtr(-beyond_negligible[link] / np.sqrt(np.where(variance > 0, variance, np.nan)[link])),
        people=lambda table: table["before"] + table["after"],
        together=(total.together + total.together.T)[link].astype(int),
        source_people=expressing[source],
        target_people=expressing[target],
        total=counts.people,
        noise=stratum.noise[source] | stratum.noise[target],
    )
    return with_network(table, settings)


def with_network(links: pd.DataFrame, settings: FactorSettings) -> pd.DataFrame:
    """One stratum's links, with lead, both tests and the network worked out from the other columns."""
    links = links.assign(
        **lead_columns(links, settings.negligible_link),
        kappa_q_value=false_discovery_rates(links["kappa_p_value"].to_numpy()),
    )
    if settings.classic_links:
        strength, directed, linked = links["kappa"], True, links["together"] > 0
    else:
        strength, directed = (
            links["kappa"] - links["kappa_expected"],
            links["direction_q_value"] <= _FALSE_DISCOVERY_RATE,
        )
        # A follower that comes years later overlaps its leader little, so a clear order is a link too.
        linked = ((links["kappa_q_value"] <= _FALSE_DISCOVERY_RATE) | directed) & ~links["noise"]
    links = links.assign(directed=directed, in_network=linked & strength.notna())
    links = links.iloc[np.lexsort((links["target"], links["source"], -strength))].reset_index(drop=True)
    links["in_network"] &= links["in_network"].cumsum() <= settings.network_links
    return links


def links_among(parts: Sequence[Part[Onsets]], stratum: StratumFit, settings: FactorSettings) -> pd.DataFrame:
    return link_table(sum_over_shards(count_onsets, parts, stratum, settings, label="Links"), stratum, settings)


def network_of(links: pd.DataFrame) -> np.ndarray:
    """The source and target of each link in the network, counting from 0."""
    return links.loc[links["in_network"].astype(bool), ["source", "target"]].to_numpy(dtype=int) - 1
