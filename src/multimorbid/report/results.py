"""The report's only window on a study: its results, as they were disclosed."""

from functools import cached_property

import pandas as pd

from multimorbid.network import DEATH, Network, from_json
from multimorbid.report.certificate import Certificate, certificate
from multimorbid.study import StudyFolder


class Results:
    def __init__(self, study: StudyFolder) -> None:
        self.study = study
        self._tables: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A table of results/ by its stem. It is empty if its stage was not run."""
        if name not in self._tables:
            table = self.study.table(f"{name}.csv")
            self._tables[name] = pd.DataFrame() if table is None else table
        return self._tables[name]

    @cached_property
    def certificate(self) -> Certificate:
        return certificate(self.study)

    @cached_property
    def network(self) -> Network | None:
        saved = self.study.saved("progression.json")
        return from_json(saved) if saved else None

    @cached_property
    def labels(self) -> dict[str, str]:
        """A name for each condition, with its code where two would otherwise read the same."""
        conditions = self["conditions"]
        labels = {DEATH: "Death"}
        among_clusters = self.study.saved("cluster_progression.json")
        for network in filter(None, [self.network, from_json(among_clusters) if among_clusters else None]):
            nodes = zip(network.conditions, network.labels, strict=True)  # Clusters' names may be alike.
            labels |= {node: f"{label.split(' · ')[0]} cluster ({node})" for node, label in nodes}
        if len(conditions):
            label = conditions["label"].fillna("").replace("", None).fillna(conditions["condition"])
            is_shared = label.duplicated(keep=False)
            label = label.mask(is_shared, label + " (" + conditions["condition"] + ")")
            labels |= dict(zip(conditions["condition"], label, strict=True))
        return labels

    def label(self, condition: str) -> str:
        return self.labels.get(condition, condition)

    @cached_property
    def subjects(self) -> list[str]:
        """What has a view of its own, in the order of its label: the conditions, the network's nodes, and death."""
        names = [*self["conditions"].get("condition", ()), *(self.network.conditions if self.network else ())]
        is_death_modelled = bool(self.network and self.network.possible[-1])
        return sorted({*names, *[DEATH] * is_death_modelled}, key=lambda name: (self.label(name).lower(), name))

    def with_labels(self, table: pd.DataFrame) -> pd.DataFrame:
        """With a column of names after each column of conditions' codes."""
        table = table.copy(deep=False)
        for name in table.select_dtypes(exclude=["number", "bool"]).columns.difference(
            ["condition"] * ("label" in table)
        ):
            values = {value for value in table[name].unique() if pd.notna(value) and value != ""}
            if values and values <= self.labels.keys() and any(self.label(value) != value for value in values):
                table.insert(list(table).index(name) + 1, f"{name}_label", table[name].map(self.labels))
        return table

    @property
    def people(self) -> float:
        """How many were kept, or NaN if that is hidden."""
        return float(self["flow"]["people"].astype(float).iloc[-1])
