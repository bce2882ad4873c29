"""A cohort as plain people, for slow twins to loop over."""

from dataclasses import dataclass
from itertools import pairwise

import pandas as pd


@dataclass
class Person:
    columns: dict
    birth: float
    death: float
    periods: list
    spells: list
    """Condition, onset, end, and whether it is prevalent."""

    @property
    def firsts(self):
        return {name: (onset, prevalent) for name, onset, _, prevalent in reversed(self.spells)}

    @property
    def onsets(self):
        return {name: onset for name, (onset, prevalent) in self.firsts.items() if not prevalent}

    def has(self, age):
        return [name for name, onset, end, _ in self.spells if onset <= age < end]

    def level(self, by, age):
        if by == "calendar year":
            return str((pd.Timestamp("1970-01-01 12:00") + pd.Timedelta(days=(self.birth + age - 1970) * 365.25)).year)
        return "all" if by == "everyone" else "Not recorded" if pd.isna(self.columns[by]) else self.columns[by]

    def stretches(self):
        """Time at risk, cut wherever anything changes."""
        cuts = {*range(130), *(age for spell in self.spells for age in spell[1:3])}
        for year in range(2000, 2030):
            cuts.add(1970 + ((pd.Timestamp(year, 1, 1) - pd.Timestamp(1970, 1, 1)).days - 0.5) / 365.25 - self.birth)
        for start, end in self.periods:
            yield from pairwise([start, *sorted(cut for cut in cuts if start < cut < end), end])


def people_of(cohort):
    names = cohort.conditions["condition"].tolist()
    for part in cohort.shards:
        shard = part.load()
        for row, columns in zip(shard.table.to_pylist(), shard.covariates.to_dict("records"), strict=True):
            periods = [(max(each["start"], row["entry"]), each["end"]) for each in row["Periods"]]
            spells = [(names[e["condition"]], e["onset"], e["end"], e["prevalent"]) for e in row["Episodes"]]
            birth = float("nan") if row["birth"] is None else row["birth"]
            yield Person(columns, birth, row["death"], [(a, b) for a, b in periods if a < b], spells)
