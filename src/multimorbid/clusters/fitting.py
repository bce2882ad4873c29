"""From one group's onsets to its clusters: choose σ and the rank, factorise, resample and choose the cut."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from multimorbid.clusters.factorise.factoriser import Factoriser
from multimorbid.clusters.factorise.rank import choose_rank
from multimorbid.clusters.links.table import links_among
from multimorbid.clusters.onsets import Onsets
from multimorbid.clusters.strata import StratumPeople
from multimorbid.clusters.stratum_fit import StratumFit, name_of
from multimorbid.clusters.validation.published_pairs import PairList
from multimorbid.clusters.validation.search import best_of_grid, grid_row, search_cuts
from multimorbid.clusters.validation.stability import measure_stability
from multimorbid.compute import Part, resumable
from multimorbid.errors import InputError
from multimorbid.settings.clusters import FactorSettings

PAPER_RANK = 34  # The one that Hassaine et al. chose, for 142 conditions.

LinkReview = Callable[[pd.DataFrame], pd.DataFrame]


class StratumResult(NamedTuple):
    stratum: StratumFit | None
    """`None` if there is no structure."""
    ranks: pd.DataFrame
    cuts: pd.DataFrame


def check_request(settings: FactorSettings, conditions: int, lists: Sequence[PairList]) -> None:
    largest = max(settings.search_ranks or [settings.rank if isinstance(settings.rank, int) else 0])
    if largest > conditions:
        raise InputError(
            f"A rank of {largest} is above the number of conditions, {conditions}. Give a lower --rank, or auto."
        )
    if len(settings.search_ranks) > 1 and settings.cluster_resamples < 2:
        raise InputError("--search-ranks compares restarts, so --cluster-resamples must be at least 2.")
    if settings.search_sigmas and not lists:
        raise InputError("--search-sigmas chooses by C_L, so it needs --pairs or --directed-pairs.")
    if settings.search_cuts and not any(each.directed for each in lists):
        raise InputError("--search-cuts chooses by A_L, so it needs --directed-pairs.")
    if not settings.top:
        raise InputError("--top needs at least one value.")


def fit_group(
    group: StratumPeople,
    parts: Sequence[Part[Onsets]],
    settings: FactorSettings,
    lists: Sequence[PairList],
    review_links: LinkReview,
) -> StratumResult:
    conditions = group.conditions["condition"].tolist()
    factoriser, rank, ranks = _choose(group, parts, settings, lists)
    ranks = ranks.assign(stratum=name_of(group.level))
    if rank == 0:
        return StratumResult(None, ranks, pd.DataFrame())
    factors = resumable("factors", lambda: factoriser.factorise(rank)._asdict())
    splits = settings.cluster_resamples
    stable = resumable(
        "halves", lambda: measure_stability(factoriser, factors["weights"], splits, settings.seed)._asdict()
    )
    stratum = StratumFit(
        level=group.level,
        conditions=conditions,
        labels=group.conditions["label"].tolist(),
        kinds=group.conditions["kind"].tolist(),
        sigma=factoriser.sigma,
        cut=settings.cut,
        rarity=group.rarity,
        people=group.people,
        onsets=group.onsets,
        **factors,
        **stable,
    )
    if not settings.search_cuts:
        return StratumResult(stratum, ranks, pd.DataFrame())
    pairs = next(each for each in lists if each.directed).among(conditions)
    cuts = sorted(set(settings.search_cuts))
    cut, table = search_cuts(
        stratum, cuts, lambda each: review_links(links_among(parts, each, settings)), pairs, settings.top
    )
    return StratumResult(replace(stratum, cut=cut), ranks, table)


def _choose(
    group: StratumPeople, parts: Sequence[Part[Onsets]], settings: FactorSettings, lists: Sequence[PairList]
) -> tuple[Factoriser, int, pd.DataFrame]:
    """The factoriser for the chosen σ, the rank, and what was tried."""

    def at(sigma: float) -> Factoriser:
        return Factoriser.of(parts, group.rarity, sigma, settings.objective, settings.seed)

    factoriser, tried = at(settings.sigma), pd.DataFrame({"sigma": [], "rank": []})
    if settings.search_ranks:
        rank = min(settings.search_ranks)
    elif settings.rank == "auto":
        curve = resumable("rank", lambda: choose_rank(factoriser.counts, settings.seed))
        rank, tried = int(curve.pop("chosen")), pd.DataFrame(curve).assign(sigma=factoriser.sigma)
    elif settings.rank == "paper":
        # With a cluster for each condition there would be nothing to find.
        rank = PAPER_RANK if len(group.rarity) > PAPER_RANK else len(group.rarity) // 2
    else:
        rank = settings.rank
    rank = min(rank, len(group.rarity))

    if rank and (settings.search_ranks or settings.search_sigmas):
        pairs = lists[0].among(group.conditions["condition"].tolist()) if lists else None
        ranks = sorted({min(each, len(group.rarity)) for each in settings.search_ranks or [rank]})
        restarts = settings.cluster_resamples if settings.cluster_resamples > 1 else 0
        grid = pd.DataFrame(
            grid_row(each, size, restarts, settings.seed, pairs, settings.top)
            for each in map(at, sorted(set(settings.search_sigmas or [settings.sigma])))
            for size in ranks
        )
        sigma, rank = best_of_grid(grid)
        factoriser, tried = at(sigma), tried.astype({"rank": int}).merge(grid, how="outer")
    return factoriser, rank, tried.assign(chosen=(tried["rank"] == rank) & (tried["sigma"] == factoriser.sigma))
