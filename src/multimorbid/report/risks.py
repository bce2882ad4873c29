"""Risks of imagined people, computed once from the saved model for the explorer and the figures."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress, product
from math import comb
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from multimorbid.network import DEATH, Network
from multimorbid.report import words
from multimorbid.report.edges import headline_edges
from multimorbid.report.results import Results

_MOST_OFFERED = 14
_MOST_COMBINATIONS = 110
_MOST_OUTCOMES = 40
_MOST_AGES = 4
_EXAMPLES = 4
_FEWEST_SAMPLES, _MOST_SAMPLES = 128, 1_024


class Person(NamedTuple):
    """Age and sex are `None` where the model does not use them."""

    age: float | None
    sex: str | None
    have: tuple[str, ...]


class Example(NamedTuple):
    """A headline edge, and someone with its parent who is of an age and sex to get its child."""

    person: Person
    outcome: str
    name: str


@dataclass(frozen=True)
class Risks:
    results: Results
    network: Network
    seed: int

    @cached_property
    def _age_range(self) -> tuple[float, float] | None:
        ranges = self.network.design.ranges
        return ranges.get("age") or ranges.get("entry_age")

    @cached_property
    def years(self) -> list[int]:
        """Ten years if the model follows age across twenty, and otherwise five."""
        low, high = self.network.design.ranges.get("age", (0, 0))
        return [2, 4, 6, 8, 10] if high - low >= 20 else [1, 2, 3, 4, 5]

    @cached_property
    def ages(self) -> list[float | None]:
        """Round ages near those of the first edges, from which the years ahead stay within the data."""
        if not self._age_range:
            return [None]
        low, high = self._age_range
        middle = self._start_before(headline_edges(self.results)["age"].head(_MOST_OFFERED).median())
        decades = [age for age in range(0, 130, 10) if low <= age <= high - self.years[-1]]
        return [*sorted(sorted(decades, key=lambda age: abs(age - middle))[:_MOST_AGES])] or [low]

    def _age_before(self, onset_age: float) -> float | None:
        """The one of `ages` whose years ahead lie best around an age of onset."""
        if not self._age_range:
            return None
        return min(self.ages, key=lambda age: abs((age or 0) - self._start_before(onset_age)))

    def _start_before(self, onset_age: float) -> float:
        typical = self.network.design.typical
        usual = float(typical.get("age", typical.get("entry_age", 0)))
        return usual if np.isnan(onset_age) else onset_age - self.years[-1] / 2

    @cached_property
    def sexes(self) -> list[str | None]:
        """The commoner first."""
        design = self.network.design
        return [*sorted(design.variables.get("sex") or (), key=lambda sex: sex != design.typical.get("sex"))] or [None]

    @cached_property
    def offered(self) -> list[str]:
        """What an imagined person may start with: the parents of the first headline edges, then the commonest."""
        leading = headline_edges(self.results)["parent"].head(_MOST_OFFERED // 2)
        return list(dict.fromkeys([*leading, *self._commonest]))[:_MOST_OFFERED]

    @cached_property
    def outcomes(self) -> list[str]:
        """The offered conditions, what they lead to, then the commonest; and death, where it is modelled."""
        edges = headline_edges(self.results)
        children = edges["child"][edges["parent"].isin(self.offered) & (edges["child"] != DEATH)]
        names = list(dict.fromkeys([*self.offered, *children, *self._commonest]))
        return names[:_MOST_OUTCOMES] + [DEATH] * bool(self.network.possible[-1])

    @cached_property
    def _modelled(self) -> list[str]:
        """The outcomes that had onsets enough for a rate. A condition may be a parent without that."""
        with_rates = {DEATH, *compress(self.network.conditions, self.network.possible)}
        return [name for name in self.outcomes if name in with_rates]

    @cached_property
    def _commonest(self) -> list[str]:
        people = self.results["conditions"].set_index("condition")["people"].to_dict()
        return sorted(self.network.conditions, key=lambda name: -people.get(name, 0))

    @cached_property
    def _possible(self) -> dict[str | None, set[str]]:
        allowed = self.network.allowed(pd.DataFrame({"sex": self.sexes}))
        names = (compress(self.network.conditions, row) for row in allowed)
        return {sex: {DEATH, *own} for sex, own in zip(self.sexes, names, strict=True)}

    def can_have(self, sex: str | None, conditions: Iterable[str]) -> bool:
        return self._possible[sex].issuperset(conditions)

    @cached_property
    def examples(self) -> list[Example]:
        return [
            Example(Person(self._age_before(edge.age), sex, (edge.parent,)), edge.child, edge.name)
            for edge in headline_edges(self.results).head(_EXAMPLES).itertuples()
            for sex in [sex for sex in self.sexes if self.can_have(sex, (edge.parent, edge.child))][:1]
        ]

    def ever(self, person: Person, outcome: str) -> np.ndarray:
        """The chance of an outcome by each year from the first, for someone with no condition or an offered one."""
        return self._simple[person][self.outcomes.index(outcome)]

    @cached_property
    def _simple(self) -> dict[Person, np.ndarray]:
        """These are quoted and drawn as well as explored, so they get the most simulation."""
        return self._curves(range(2), _MOST_SAMPLES)

    def _curves(self, sizes: range, samples: int) -> dict[Person, np.ndarray]:
        """Outcomes × years for everyone with `sizes` of the offered conditions."""
        people = [
            Person(age, sex, have)
            for age, sex, size in product(self.ages, self.sexes, sizes)
            for have in combinations([name for name in self.offered if self.can_have(sex, [name])], size)
        ]
        if not people:
            return {}
        years = list(range(1, self.years[-1] + 1))
        ever = self.predict(people, "ever", self.outcomes, years, samples)
        return dict(zip(people, ever.round(4), strict=True))

    def predict(
        self,
        people: list[Person],
        kind: Literal["present", "ever"],
        outcomes: list[str],
        years: list[int],
        samples: int = _MOST_SAMPLES,
    ) -> np.ndarray:
        """People × outcomes × years."""
        from multimorbid.inference import risks_of
        from multimorbid.inference.inputs.table import TableReader

        frame, typical = pd.DataFrame(people).dropna(axis=1), self.network.design.typical
        frame = frame.assign(**{name: typical[name] for name in typical if name not in (*frame, "entry_age")})
        starts = TableReader(self.network, frame).read(frame)[1]
        risks = risks_of(self.network, starts, np.array(years, float), kind, samples, self.seed).swapaxes(1, 2)
        return risks[:, [(*self.network.conditions, DEATH).index(name) for name in outcomes]].astype(float)

    def describe(self, person: Person) -> str:
        who = {"F": "woman", "M": "man"}.get(person.sex or "", "person")
        conditions = words.listed(words.in_sentence(self.results.label(name)) for name in person.have)
        return f"a {who}{'' if person.age is None else f' of {person.age:g}'} with {conditions}"

    def for_explorer(self) -> dict[str, Any]:
        """Curves by "age,sex,condition,…" (all places in their lists): for each outcome, its risk at each year."""
        sets = np.cumsum([comb(len(self.offered), size) for size in range(len(self.offered) + 1)])
        most = int((sets <= _MOST_COMBINATIONS).sum()) - 1
        samples = int(np.clip(6_000 / len(self.network.conditions), _FEWEST_SAMPLES, _MOST_SAMPLES))
        opening = self.examples[0].person if self.examples else Person(self.ages[0], self.sexes[0], ())
        curves = {}
        for (age, sex, have), ever in (self._simple | self._curves(range(2, most + 1), samples)).items():
            key = [self.ages.index(age), self.sexes.index(sex), *sorted(map(self.outcomes.index, have))]
            risks = zip(self.outcomes, ever[:, np.array(self.years) - 1].tolist(), strict=True)
            at_risk = self._possible[sex].intersection(self._modelled).difference(have)
            curves[",".join(map(str, key))] = [risk if name in at_risk else None for name, risk in risks]
        return {
            "labels": [self.results.label(name) for name in self.outcomes],
            "offered": [self.outcomes.index(name) for name in self.offered],
            "most": most,
            "opening": [self.ages.index(opening.age), self.sexes.index(opening.sex)],
            "ages": ["" if age is None else f"{age:g}" for age in self.ages],
            "sexes": [words.capital(words.stratum(sex or "all")) for sex in self.sexes],
            "years": self.years,
            "curves": curves,
        }
