"""What may leave of a fit of clusters.

An estimate that is a plain function of counts would give them back, so it is made again here from rounded counts, by
the estimator's own functions. So is whatever follows from it: the tests, the network and the order of the rows.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multimorbid.clusters import TemporalNMF
from multimorbid.clusters.links.condition_pairs import with_tests
from multimorbid.clusters.links.table import with_network
from multimorbid.clusters.model import ClusterDescription
from multimorbid.clusters.strata import rarity_of
from multimorbid.clusters.stratum_fit import StratumFit
from multimorbid.clusters.tables import stacked
from multimorbid.cohort import Cohort
from multimorbid.errors import InputError
from multimorbid.outputs import SavedModel, Table
from multimorbid.release.counts import is_small, rounded
from multimorbid.settings.clusters import FactorSettings
from multimorbid.settings.disclosure import ROUND_TO

_KAPPA = ["kappa", "kappa_low", "kappa_high", "kappa_expected"]
_TAU = ["tau", "tau_low", "tau_high"]
_LEAD = ["lead", "lead_low", "lead_high", "lead_expected"]
_RELATIVE_RISK = ["relative_risk", "low", "high"]
_LINK_COLUMNS = ["stratum", "source", "target", *_KAPPA, "kappa_q_value", *_TAU, *_LEAD, "direction_q_value"]
_LINK_COLUMNS += ["people", "in_network", "directed"]
_PAIR_COLUMNS = ["first", "second", "people", *_RELATIVE_RISK, "p_value", "q_value", "lead", "lead_expected"]
_PAIR_COLUMNS += ["lead_people", "direction_q_value"]
_DECIMALS = dict.fromkeys([*_KAPPA, *_TAU, *_LEAD, *_RELATIVE_RISK], 4)


def released_model(model: TemporalNMF, largest_hidden: int, fitted_to: Cohort | None = None) -> TemporalNMF:
    """The model that the study saves, and that all its other results come from. Its rarity is from rounded counts."""
    strata = model.strata_
    if not largest_hidden or not strata or strata[0].onsets is None:
        return model
    people = np.array([stratum.people for stratum in strata])
    onsets = pd.DataFrame([pd.Series(stratum.onsets, stratum.conditions) for stratum in strata]).fillna(0)
    if is_small(onsets, largest_hidden).any():
        raise InputError(
            "These clusters hold a condition that is too rare for this study's disclosure rule. Fit them again with"
            f" --small-count {largest_hidden}."
        )
    if fitted_to is not None:
        in_all = pd.Series(fitted_to.onsets_of, fitted_to.conditions["condition"])[onsets.columns].to_numpy()
        people = people + _few_left_over(people, len(fitted_to), largest_hidden)
        onsets += _few_left_over(onsets.to_numpy(), in_all, largest_hidden)
    shown = (
        (rounded(people[at], largest_hidden), rounded(onsets.loc[at, stratum.conditions], largest_hidden))
        for at, stratum in enumerate(strata)
    )
    return model.with_strata(
        [_with_counts(stratum, *counts, model.objective) for stratum, counts in zip(strata, shown, strict=True)]
    )


def released_links(links: pd.DataFrame, settings: FactorSettings, largest_hidden: int) -> pd.DataFrame:
    """A link that rests on few people keeps its row, and loses the estimates that they would give."""
    strata = links[links["total"] > largest_hidden].groupby("stratum", sort=False)
    return stacked("links", (_released_links(rows, settings, largest_hidden) for _, rows in strata))


def released(
    model: TemporalNMF, description: ClusterDescription, pairs: pd.DataFrame, people: int, largest_hidden: int
) -> dict[str, Table | SavedModel]:
    """The files of a `released_model`, of what it says of a cohort of `people`, and of their pairs of conditions."""
    links, prevalence, ages = description
    prevalence = prevalence[prevalence["total"] > largest_hidden]
    totals = prevalence.groupby("stratum")["total"].first()
    if len(totals):
        left_over = pd.Series(_few_left_over(totals.to_numpy(), people, largest_hidden), totals.index)
        prevalence = prevalence.assign(total=prevalence["stratum"].map(totals + left_over))
        has_everyone = ages["observed"] == ages["stratum"].map(totals)
        ages = ages.assign(observed=ages["observed"].mask(has_everyone, ages["stratum"].map(totals + left_over)))
    # A median is someone's age, so it needs more than a few people on each side of it.
    prevalence = prevalence.assign(median_age=prevalence["median_age"].where(prevalence["people"] > 2 * largest_hidden))
    keys = {"stratum": "str", "cluster": int}
    summary = model.summary_.astype(keys).merge(prevalence.astype(keys), how="left")
    return {
        "clusters.csv": Table(model.intervals_.drop(columns="onsets"), "The weight of each condition in each cluster."),
        "cluster_summary.csv": Table(
            summary,
            "Each cluster's name, stability and the people who express it.",
            counts=("people", "total"),
            shares={"share": ("people", "total")},
        ),
        "cluster_ages.csv": Table(
            ages,
            "People in whom each cluster peaks, by five years of age.",
            counts=("people", "observed"),
            support=("observed",),
            shares={"share": ("people", "observed")},
            sums={"people": [("stratum", "cluster")]},
            exact=description.ages,
        ),
        "cluster_links.csv": Table(
            released_links(links, model, largest_hidden)[_LINK_COLUMNS].round(_DECIMALS),
            "Strength and direction of links between clusters. Lead is made from rounded counts.",
            counts=("people",),
            exact=links,
        ),
        "condition_pairs.csv": Table(
            _released_pairs(pairs, model.negligible_link, largest_hidden)[_PAIR_COLUMNS].round(_DECIMALS),
            "Relative risk and order of pairs of conditions, from rounded counts.",
            counts=("people", "lead_people"),
            exact=pairs[pairs["people"] > 0],
        ),
        "rank_search.csv": Table(model.rank_search_, "How well each rank and smoothing that was tried did."),
        "cut_search.csv": Table(model.cut_search_, "Agreement with a published list at each cut that was tried."),
        "clusters.json": SavedModel(model.to_dict(), "The fitted clusters. Rarity is made from rounded counts."),
    }


def _few_left_over(counts: np.ndarray, whole: ArrayLike, largest_hidden: int) -> np.ndarray:
    """What to add to each stratum's count. The few who are in none join the largest, or subtraction would find them."""
    rest = whole - counts.sum(axis=0)
    is_largest = np.equal.outer(np.arange(len(counts)), counts.argmax(axis=0))
    return is_largest * rest * is_small(rest, largest_hidden)


def _with_counts(stratum: StratumFit, people: np.ndarray, onsets: np.ndarray, objective: str) -> StratumFit:
    """Each condition's weights are proportional to its rarity, and under `matrix` to its onsets too."""
    assert stratum.onsets is not None
    rarity = rarity_of(people, onsets)
    scale = rarity / stratum.rarity * ((onsets + 1) / (stratum.onsets + 1) if objective == "matrix" else 1)
    scale = scale / (stratum.weights @ scale)[:, None]
    weights, margins = stratum.weights * scale, stratum.margins * scale
    return replace(stratum, rarity=rarity, weights=weights, margins=margins, people=None, onsets=None)


def _released_links(links: pd.DataFrame, settings: FactorSettings, largest_hidden: int) -> pd.DataFrame:
    is_rare = is_small(links[["source_people", "target_people"]], largest_hidden).any(axis=1)
    few_together = is_rare | is_small(links["together"], largest_hidden)
    # Which cluster is the source tells the order in the few, or under `classic_links` the sign of τ.
    must_not_say = is_rare if settings.classic_links else is_small(links["people"], largest_hidden)
    turned = must_not_say & (links["source"] > links["target"])
    links = _with_rounded_order(links, "people", largest_hidden)
    links.loc[turned, ["source", "target"]] = links.loc[turned, ["target", "source"]].to_numpy()
    links.loc[turned, _TAU] = 0 - links.loc[turned, ["tau", "tau_high", "tau_low"]].to_numpy()
    links.loc[few_together, [*_KAPPA, "kappa_p_value"]] = np.nan
    links.loc[is_rare, _TAU] = np.nan
    return with_network(links, settings)


def _released_pairs(pairs: pd.DataFrame, negligible_link: float, largest_hidden: int) -> pd.DataFrame:
    if largest_hidden and len(pairs):
        turned = is_small(pairs["lead_people"], largest_hidden) & (pairs["first"] > pairs["second"])
        pairs = _with_rounded_order(pairs, "lead_people", largest_hidden)
        pairs.loc[turned, ["first", "second"]] = pairs.loc[turned, ["second", "first"]].to_numpy()
        people = np.where(pairs["people"] > largest_hidden, rounded(pairs["people"], largest_hidden), pairs["people"])
        pairs = pairs.assign(people=people, lead_people=np.minimum(pairs["lead_people"], people))
        pairs = with_tests(pairs, negligible_link, rounding_variance=(ROUND_TO**2 - 1) / 12)
    return pairs[pairs["people"] > largest_hidden]


def _with_rounded_order(table: pd.DataFrame, total: str, largest_hidden: int) -> pd.DataFrame:
    """The people in each order are rounded, or unknown where even their `total` is small.

    Where one order is rare, the total is that of the rounded counts: the true total less the other would narrow it.
    """
    order, too_few = table[["before", "after"]].to_numpy(float), is_small(table[total], largest_hidden)
    blurred = _blurred(order, largest_hidden)
    has_small_part = is_small(order, largest_hidden).any(axis=1) & ~too_few
    before, after = np.where(too_few, np.nan, blurred.T)
    return table.assign(
        before=before,
        after=after,
        lead_expected=table["lead_expected"].mask(too_few),
        **{total: np.where(has_small_part, blurred.sum(axis=1), table[total])},
    )


def _blurred(counts: ArrayLike, largest_hidden: int) -> np.ndarray:
    """Rounded, with all small counts alike."""
    return np.nan_to_num(rounded(counts, largest_hidden), nan=(largest_hidden + 1) / 2)
