"""The cluster results of one stratum, such as women."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from multimorbid.report import words
from multimorbid.report.figure import Figure
from multimorbid.report.results import Results

_LEAST_WEIGHT = 0.02  # Nearly every condition has a trace of weight in every cluster, and would be listed in all.


@dataclass(frozen=True)
class Stratum:
    results: Results
    level: str
    suffix: str
    """What ends the names of its figures: nothing if it is the only stratum."""

    def __getitem__(self, name: str) -> pd.DataFrame:
        table = self.results[name]
        return table[table["stratum"].astype("str") == self.level] if len(table) else table

    @cached_property
    def who(self) -> str:
        by = (self.results.study.saved("clusters.json") or {}).get("by")
        return words.stratum(self.level) if by in (None, "sex") else f"{by} {self.level}"

    @cached_property
    def members(self) -> pd.DataFrame:
        """cluster, condition, label and weight of the conditions that count in each cluster, heaviest first."""
        rows = self["clusters"].sort_values(["cluster", "weight"], ascending=[True, False], kind="stable")
        rows = rows[(rows["weight"] >= _LEAST_WEIGHT) | (rows.groupby("cluster").cumcount() == 0)]
        return rows[["cluster", "condition", "weight"]].assign(label=rows["condition"].map(self.results.label))

    @cached_property
    def leading(self) -> dict[int, list[str]]:
        """The labels of each cluster's three heaviest conditions."""
        return self.members.groupby("cluster").head(3).groupby("cluster")["label"].agg(list).to_dict()

    def title(self, cluster: int) -> str:
        return f"{cluster}. {self.leading[cluster][0]}"

    def figure(self, name: str, title: str, *rest: Any, **more: Any) -> Figure:
        return Figure(name + self.suffix, title if self.level == "all" else f"{title}: {self.who}", *rest, **more)


def strata(results: Results) -> list[Stratum]:
    """Those that have clusters."""
    if results["clusters"].empty:
        return []
    slugs = words.slugs(results["clusters"]["stratum"].astype("str").unique())
    return [Stratum(results, level, f"_{slug}" if len(slugs) > 1 else "") for level, slug in slugs.items()]
