"""The estimator."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import chain, combinations, product
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from multimorbid import limits
from multimorbid.clusters.fitting import PAPER_RANK, LinkReview, check_request, fit_group
from multimorbid.clusters.links.activity import count_shard
from multimorbid.clusters.links.table import link_table, network_of
from multimorbid.clusters.nodes import cluster_cohort
from multimorbid.clusters.onsets import columns_of, onsets_of
from multimorbid.clusters.profiles import age_table, prevalence_table
from multimorbid.clusters.strata import column_to_split, groups_of
from multimorbid.clusters.stratum_fit import StratumFit, name_of
from multimorbid.clusters.tables import stacked, summary_table, weight_table
from multimorbid.clusters.time_courses.people import courses_of, scores_of, select_people, write_scores
from multimorbid.clusters.validation.matching import match_strata
from multimorbid.clusters.validation.published_pairs import PairList
from multimorbid.clusters.validation.shuffled import score_stratum
from multimorbid.cohort import Cohort
from multimorbid.compute import map_shards, one_blas_thread, sum_over_shards
from multimorbid.errors import InputError, refuse_newer
from multimorbid.settings.clusters import FactorSettings

FORMAT = 2
"""Format 1 has no `counts` and no `negligible_link`, and both are optional."""
_MOST_COURSES = 50_000  # People. Each has hundreds of rows, and all are held in memory.


class ClusterDescription(NamedTuple):
    """What one pass over a cohort's time courses says."""

    links: pd.DataFrame
    prevalence: pd.DataFrame
    """For each cluster, the `people` out of `total` who express it, and the median age at its peak."""
    ages: pd.DataFrame
    """For each cluster and five years of age, the `people` out of those `observed` in whom it peaks then."""


@dataclass(kw_only=True, repr=False, eq=False)
class TemporalNMF(FactorSettings, BaseEstimator):
    """Clusters of conditions that begin together, and each person's time course of each (Hassaine et al. 2020).

    Attributes:
        weights_: B, with a row for each stratum and cluster and a column for each condition. Rows sum to 1.
        intervals_: The same in long form, with each weight's 95% interval and the `onsets` of its condition.
        summary_: Each cluster's name and stability, and whether it is noise.
        rank_: The number of clusters in each stratum, which is 0 where there is no structure.
        rank_search_, cut_search_: What was tried, and what was chosen.
        notes_: What was left out or changed, in sentences.
    """

    def fit(
        self, cohort: Cohort, y: None = None, *, pairs: Sequence[PairList] = (), review_links: LinkReview = copy
    ) -> Self:
        """Find each stratum's clusters.

        Only the paper's searches use the lists of `pairs`. The search for a cut scores each table of links as
        `review_links` returns it, so that it can judge the network that will be published.
        """
        settings = self._settings()
        check_request(settings, len(cohort.conditions), pairs)
        by = column_to_split(cohort, settings.by)
        groups, some_left_out = groups_of(cohort, by)
        notes, fits, ranks = [], [], {}
        asked = PAPER_RANK if settings.rank == "paper" else settings.rank
        if some_left_out and groups:
            notes.append(f"People whose {by} is missing, or whose group has few onsets, are left out of the clusters.")
        if by is None and str(settings.by).lower() != "none":
            notes.append(f"Nobody's {settings.by} is known, so clusters are fitted to everyone together.")
        for group in groups:
            name, conditions = name_of(group.level), group.conditions["condition"].tolist()
            ranks[name], among = 0, "" if by is None else f" where {by} is {name}"
            if len(conditions) < 2:
                notes.append(f"Too few conditions have enough onsets to form clusters{among}.")
                continue
            with one_blas_thread():
                fit = fit_group(group, onsets_of(cohort, by, group.level, conditions), settings, pairs, review_links)
            fits.append(fit)
            ranks[name] = fit.stratum.rank if fit.stratum else 0
            if fit.stratum is None:
                notes.append(f"No clusters{among}: none predicts held-out people better than age and sex alone.")
            elif isinstance(asked, int) and not settings.search_ranks and ranks[name] < asked:
                notes.append(f"The rank is lowered to {ranks[name]}{among}: too few conditions have enough onsets.")
        if not groups:
            notes.append("There are too few people with onsets to look for clusters.")
        self._adopt(by, [fit.stratum for fit in fits if fit.stratum], ranks)
        self.rank_search_ = stacked("ranks", (fit.ranks for fit in fits))
        self.cut_search_ = stacked("cuts", (fit.cuts for fit in fits))
        self.notes_ = notes
        return self

    def transform(self, cohort: Cohort) -> pd.DataFrame:
        """Each person's scores, which are the totals of their time courses. Another stratum's clusters score 0."""
        columns = self._columns(cohort)
        scores = map_shards(scores_of, cohort.shards, self.by_, self.strata_, columns, label="Time courses")
        return pd.concat(scores).set_axis(self.weights_.index, axis=1)

    def fit_transform(self, cohort: Cohort, y: None = None) -> pd.DataFrame:
        return self.fit(cohort).transform(cohort)

    def time_courses(self, cohort: Cohort, people: Iterable[object] | None = None) -> pd.DataFrame:
        """person, stratum, cluster, age and value: the entries of A that are not zero, for all or some `people`."""
        if people is not None:
            wanted = [people] if isinstance(people, str) else list(map(str, people))
            cohort = cohort.map(select_people, wanted)
            if absent := set(wanted).difference(*(part.load().person.to_pylist() for part in cohort.shards)):
                raise InputError(f"The cohort has no person {min(absent)!r}.")
        limits.refuse_above(_MOST_COURSES, len(cohort), "people to list time courses for", "Give some as `people`.")
        tables = (
            map_shards(courses_of, cohort.shards, self.by_, stratum, columns)
            for columns, stratum in zip(self._columns(cohort), self.strata_, strict=True)
        )
        return stacked("courses", chain.from_iterable(chain.from_iterable(tables)))

    def links(self, cohort: Cohort) -> pd.DataFrame:
        """A row for each pair of clusters, with κ, τ and lead and their 95% intervals, strongest first."""
        return self.describe(cohort).links

    def describe(self, cohort: Cohort, scores_folder: Path | None = None) -> ClusterDescription:
        """Links, prevalence and ages. The same pass writes each person's scores as Parquet, if given a folder."""
        settings, sink = self._settings(), partial(write_scores, scores_folder) if scores_folder else None
        links, prevalence, ages = [], [], []
        for columns, stratum in zip(self._columns(cohort), self.strata_, strict=True):
            arguments = self.by_, columns, stratum, settings, sink
            counts = sum_over_shards(count_shard, cohort.shards, *arguments, label="Time courses")
            if counts.people:
                with one_blas_thread():
                    links.append(link_table(counts, stratum, settings))
                prevalence.append(prevalence_table(counts, stratum))
                ages.append(age_table(counts, stratum))
        return ClusterDescription(stacked("links", links), stacked("prevalence", prevalence), stacked("ages", ages))

    def pair_scores(self, cohort: Cohort, pairs: Sequence[PairList], links: pd.DataFrame | None = None) -> pd.DataFrame:
        """C_L and A_L on each list, beside both nulls. Giving this cohort's `links` saves a pass over it."""
        self._columns(cohort)
        links, tables = self.links(cohort) if links is None else links, []
        for stratum in self.strata_ if pairs else ():
            if stratum.rank > 1 and stratum.name not in set(links["stratum"]):
                continue
            parts = onsets_of(cohort, self.by_, stratum.level, stratum.conditions)
            network = network_of(links[links["stratum"] == stratum.name])
            with one_blas_thread():
                tables += score_stratum(stratum, parts, network, pairs, self._settings())
        return stacked("scores", tables)

    def match(self, other: "TemporalNMF | None" = None) -> pd.DataFrame:
        """Each cluster's partner by cosine in each stratum of `other`, or else in this model's other strata."""
        check_is_fitted(self)
        strata = combinations(self.strata_, 2) if other is None else product(self.strata_, other.strata_)
        return stacked("matches", (match_strata(*both) for both in strata)).drop(columns="other_study")

    def as_conditions(self, cohort: Cohort) -> Cohort:
        """The cohort whose conditions are the clusters, each dated by the second diagnosis that belongs to it."""
        self._columns(cohort)
        return cluster_cohort(cohort, self.by_, self.strata_)

    def with_strata(self, strata: list[StratumFit]) -> Self:
        """A copy of this model with other weights for the same clusters."""
        model = copy(self)
        model._adopt(self.by_, strata, self.rank_)
        return model

    def to_dict(self) -> dict[str, Any]:
        """The fitted model, ready for JSON."""
        check_is_fitted(self)
        content: dict[str, Any] = {"format": FORMAT, "model": "TemporalNMF", "settings": self.checked(), "by": self.by_}
        content |= {"ranks": self.rank_, "strata": [stratum.to_json() for stratum in self.strata_]}
        counts = {
            stratum.name: {"people": stratum.people, "onsets": stratum.onsets.tolist()}
            for stratum in self.strata_
            if stratum.onsets is not None
        }
        return content | ({"counts": counts} if counts else {})

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        try:
            refuse_newer("This model of clusters", content["format"], FORMAT)
            model = cls(**content["settings"])
            counts = content.get("counts", {})
            strata = [StratumFit.from_json(each, counts.get(name_of(each["level"]))) for each in content["strata"]]
            model._adopt(content["by"], strata, content["ranks"])
        except (KeyError, TypeError):
            raise InputError("This is not a saved model of clusters. Give a study's results/clusters.json.") from None
        model.rank_search_, model.cut_search_, model.notes_ = stacked("ranks", []), stacked("cuts", []), []
        return model

    def _adopt(self, by: str | None, strata: list[StratumFit], ranks: dict[str, int]) -> None:
        self.by_, self.strata_, self.rank_ = by, strata, ranks
        self.intervals_ = stacked("weights", map(weight_table, strata))
        self.summary_ = stacked("summary", map(summary_table, strata))
        frames = [pd.DataFrame(stratum.weights, columns=stratum.conditions) for stratum in strata]
        weights = pd.concat(frames or [pd.DataFrame()]).fillna(0).sort_index(axis=1).rename_axis(columns="condition")
        self.weights_ = weights.set_axis(pd.MultiIndex.from_frame(self.summary_[["stratum", "cluster"]]))

    def _settings(self) -> FactorSettings:
        return FactorSettings(**self.checked())

    def _columns(self, cohort: Cohort) -> list[np.ndarray]:
        """For each stratum, the model's column for each of a cohort's conditions."""
        check_is_fitted(self)
        if self.by_ is not None and self.by_ not in cohort.covariates:
            raise InputError(f"These clusters were fitted by {self.by_}, and this cohort has no such column.")
        columns = [columns_of(cohort, stratum.conditions) for stratum in self.strata_]
        if columns and len(cohort.conditions) and all((each < 0).all() for each in columns):
            raise InputError("This cohort has none of the conditions of the clusters. Group its codes in the same way.")
        return columns

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        table = self.summary_.to_html(index=False) if hasattr(self, "summary_") else ""
        return {"text/plain": repr(self), "text/html": f"<p><code>{escape(repr(self))}</code></p>{table}"}
