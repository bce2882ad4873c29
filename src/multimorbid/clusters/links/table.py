"""Links between clusters: Patel's κ and τ, and lead."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr

from multimorbid.clusters.links.activity import ActivityCounts, empty_tally, tally_onsets
from multimorbid.clusters.links.lead import expected_lead, false_discovery_rates, lead_of, order_of
from multimorbid.clusters.onsets import Onsets
from multimorbid.clusters.stratum_fit import StratumFit
from multimorbid.compute import Part, sum_over_shards
from multimorbid.confidence import t_95
from multimorbid.outputs import is_small
from multimorbid.settings.clusters import FactorSettings

_FALSE_DISCOVERIES = 0.05
_UNRELATED_KAPPA = 0.01
"""What unrelated clusters reach, as both fade at the ends of observation. So it is the null of the test."""
_NEGLIGIBLE_KAPPA = 0.025
"""That null is itself rough, and in a large cohort anything above it would pass."""


def kappa(joint: np.ndarray, first: np.ndarray, second: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """From the chances that both are active, that each is, and that both would be if they were independent."""
    least, most = np.maximum(first + second - 1, 0), np.minimum(first, second)
    excess = joint - expected
    weight = 0.5 + excess / (2 * np.where(excess >= 0, most - expected, expected - least))
    return excess / (weight * (most - expected) + (1 - weight) * (expected - least))


def tau(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(first >= second, 1 - second / first, first / second - 1)


def total_of(by_block: dict[int, ActivityCounts], rank: int) -> ActivityCounts:
    return ActivityCounts(*(np.sum(terms, axis=0) for terms in zip(empty_tally(rank), *by_block.values(), strict=True)))


def link_table(
    by_block: dict[int, ActivityCounts], stratum: StratumFit, settings: FactorSettings, small_count: int
) -> pd.DataFrame:
    """A row for each pair of clusters, strongest first."""
    total = total_of(by_block, stratum.rank)
    strength, errors = _with_errors(total, list(by_block.values()), settings.classic_links)
    strength[_rests_on_few(total, small_count)] = np.nan
    order = np.nan_to_num(strength[1]) if settings.classic_links else order_of(total.before, small_count)
    first, second = np.triu_indices(stratum.rank, 1)
    source, target = np.where(order[first, second] >= 0, (first, second), (second, first))
    link = source, target
    expected = expected_lead(total.peaks, total.afterwards, total.spans)[link]
    people = (total.before + total.before.T)[link]
    lead = lead_of(total.before[link], total.before.T[link], expected, small_count)

    freedom = max(len(by_block) - 1, 1)
    table = pd.DataFrame({"stratum": stratum.name, "source": source + 1, "target": target + 1})
    for name, value, error in zip(("kappa", "tau"), strength, errors, strict=True):
        table[name] = value[link]
        for end, sign in (("low", -1), ("high", 1)):
            table[f"{name}_{end}"] = (value + sign * t_95(freedom) * error)[link].clip(-1, 1)
    table = table.assign(lead=lead.lead, lead_low=lead.low, lead_high=lead.high)
    table = table.assign(lead_expected=np.where(people > small_count, expected, np.nan), people=people.astype(int))

    candidate, directed = (total.together + total.together.T)[link] > small_count, np.ones(len(table), bool)
    if not settings.classic_links:
        p_value = stdtr(freedom, (_UNRELATED_KAPPA - strength[0][link]) / (errors[0][link] + 1e-12))
        directed = false_discovery_rates(lead.p_value) <= _FALSE_DISCOVERIES
        overlapping = (false_discovery_rates(p_value) <= _FALSE_DISCOVERIES) & (strength[0][link] > _NEGLIGIBLE_KAPPA)
        # A follower that comes years later overlaps its leader little, so a clear order is a link too.
        candidate = (candidate & overlapping) | (directed & ~np.isnan(strength[0][link]))
        candidate &= ~stratum.noise[source] & ~stratum.noise[target]
    table = table.assign(in_network=candidate, directed=directed).sort_values("kappa", ascending=False, kind="stable")
    table["in_network"] &= table["in_network"].cumsum() <= settings.network_links
    return table.round(4).reset_index(drop=True)


def links_among(
    parts: Sequence[Part[Onsets]], stratum: StratumFit, settings: FactorSettings, small_count: int
) -> pd.DataFrame:
    by_block = sum_over_shards(tally_onsets, parts, stratum, settings.window, settings.classic_links, label="Links")
    return link_table(by_block, stratum, settings, small_count)


def network_of(links: pd.DataFrame) -> np.ndarray:
    """The source and target of each link in the network, counting from 0."""
    return links.loc[links["in_network"].astype(bool), ["source", "target"]].to_numpy(dtype=int) - 1


def _rests_on_few(total: ActivityCounts, small_count: int) -> np.ndarray:
    """For κ and for τ: where a few people express either cluster or, for κ, have both active at once."""
    rare = is_small(total.peaks.sum(axis=(0, 2)), small_count)
    either = rare[:, None] | rare
    return np.array([either | is_small(total.together + total.together.T, small_count), either])


def _with_errors(total: ActivityCounts, blocks: list[ActivityCounts], classic: bool) -> tuple[np.ndarray, np.ndarray]:
    """κ and τ, and their standard errors by leaving out each block, since one person's years are not independent."""
    strength = _kappa_and_tau(total, classic)
    if len(blocks) < 2:
        return strength, np.full_like(strength, np.nan)
    without = [ActivityCounts(*(whole - part for whole, part in zip(total, block, strict=True))) for block in blocks]
    return strength, np.std([_kappa_and_tau(rest, classic) for rest in without], axis=0) * np.sqrt(len(blocks) - 1)


def _kappa_and_tau(tally: ActivityCounts, classic: bool) -> np.ndarray:
    """At the posterior mean under a flat Dirichlet prior, which adds one year to each cell of the 2 × 2 table."""
    years = tally.counted.sum() + 4
    alone = (tally.active.sum(axis=(0, 2)) + 2) / years
    first, second = alone[:, None], alone[None, :]
    if classic:
        expected = first * second
    else:
        by_cell = tally.active.transpose(1, 0, 2).reshape(len(alone), -1)
        expected = ((by_cell / np.maximum(tally.counted.ravel(), 1)) @ by_cell.T + 1) / years
    return np.array([kappa((tally.joint + tally.joint.T + 1) / years, first, second, expected), tau(first, second)])
