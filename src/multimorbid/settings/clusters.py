"""How clusters and their links are found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from multimorbid import limits
from multimorbid.settings.base import Seeded, setting


@dataclass(kw_only=True, repr=False, eq=False)
class FactorSettings(Seeded):
    """The parameters of `TemporalNMF`."""

    rank: int | Literal["auto", "paper"] = setting(
        "auto",
        "Number of clusters. auto chooses it on held-out people; paper is 34, or fewer where conditions are few.",
        low=1,
        high=limits.RANK,
        hassaine="paper",
    )
    sigma: float = setting(3.0, "Years over which an onset is smoothed along age.", low=0.1, high=15)
    objective: Literal["pairs", "matrix"] = setting(
        "pairs", "Factorise the table of pairs, or the paper's matrix of people and ages.", hassaine="matrix"
    )
    by: str | None = setting("sex", "Column whose levels are fitted apart, or none.")
    cluster_resamples: int = setting(
        10, "Splits into halves for stability and intervals, and restarts in a search. 0 skips them.", low=0, high=500
    )
    cut: float = setting(0.75, "Share of its maximum above which a time course is active.", low=0, high=1)
    window: int = setting(5, "Years within which two clusters' peaks count towards lead.", low=1, high=limits.AGE)
    negligible_link: float = setting(
        1.1,
        "Ratio to chance that a link's overlap, or its odds of order, must exceed. 1 tests for any.",
        low=1,
        high=10,
    )
    network_links: int = setting(60, "Most links in the network of clusters.", low=1)
    classic_links: bool = setting(
        False, "Count every year of age, adjust for none, and direct links by τ, as the paper does.", hassaine=True
    )
    top: tuple[int, ...] = setting(
        (2, 3, 4, 5, 7, 10, 15, 20), "Values of L, the top conditions of a cluster, for pair scores.", low=1
    )
    search_ranks: tuple[int, ...] = setting(
        (), "Ranks to choose among by cophenetic correlation, in place of --rank.", low=2, high=limits.RANK
    )
    search_sigmas: tuple[float, ...] = setting(
        (), "Values of σ to choose among by C_L on the first list of pairs.", low=0.1, high=15
    )
    search_cuts: tuple[float, ...] = setting(
        (), "Cuts to choose among by A_L on the first list of directed pairs.", low=0, high=1
    )


@dataclass(kw_only=True, repr=False, eq=False)
class ClusterSettings(FactorSettings):
    """Those, and the files that the stage reads and writes."""

    pairs: tuple[str, ...] = setting((), "File whose first two columns are codes known to go together.", path=True)
    directed_pairs: tuple[str, ...] = setting((), "The same, where the first code leads to the second.", path=True)
    pair_map: str | None = setting(
        None, "File whose first column is a code of the pair lists, and second its code in this study.", path=True
    )
    compare_with: tuple[str, ...] = setting((), "Study, or clusters.json, whose clusters to match.", path=True)
    clusters_from: str | None = setting(None, "Study, or clusters.json, to apply in place of a fit.", path=True)
    person_scores: bool = setting(True, "Write each person's scores to private/.")

    @staticmethod
    def without_effect(values: Mapping[str, Any]) -> dict[str, list[str]]:
        of_a_fit = ["rank", "sigma", "objective", "by", "cut", "search_ranks", "search_sigmas", "search_cuts"]
        return {
            "beside --clusters-from, which fits nothing": of_a_fit * bool(values["clusters_from"]),
            "beside --search-ranks": ["rank"] * bool(values["search_ranks"]),
            "without --pairs or --directed-pairs": ["pair_map"] * (not values["pairs"] + values["directed_pairs"]),
        }
