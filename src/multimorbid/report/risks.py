"""Risks of imagined people, computed once from the saved model for the explorer, the figures and each condition."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress, product
from math import comb
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multimorbid.network import DEATH, Network
from multimorbid.report import accuracy, words
from multimorbid.report.edges import headline_edges, ranked_edges
from multimorbid.report.results import Results

# The explorer holds every risk that it can show, so these limits set the page's size and the time to make it.
_MOST_OFFERED, _MOST_AGES = 14, 4
_MOST_COMBINATIONS = 110  # Every pair of those offered.
_MOST_SOLVED_EXACTLY = 40  # The exact solver is slow over many draws.
_MOST_RISKS = 500_000  # They take 2.7 MB.
_EXAMPLES = 4
_USUAL_HORIZON = 5  # The longest that `evaluate` tests by default.
_CLEARLY_RAISED = 1.05  # Less may not show in two significant digits.
# Fewer than `predict` takes, since hundreds of people are imagined and only two digits are shown.
_FEWEST_SAMPLES, _MOST_SAMPLES = 128, 1_024
_FEWEST_DRAWS, _MOST_DRAWS = 20, 50
_SAMPLES_BY_CONDITIONS = 6_000  # A trajectory's cost grows with the conditions, so this holds the time about level.
# How explorer.js reads a risk: its log odds, then how far its interval reaches below and above, each in steps.
_PACKED = np.dtype([("risk", "<u2"), ("below", "u1"), ("above", "u1")])
_LOG_ODDS_LIMIT, _RISK_STEP, _REACH_STEP, _NOT_AT_RISK, _UNBOUNDED = 16, 0.0005, 0.02, 65_535, 255


class Person(NamedTuple):
    """Age and sex are `None` where the model does not use them. The conditions are long-standing."""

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
    def tested(self) -> float | None:
        return accuracy.tested_years(self.results)

    @cached_property
    def _last_year(self) -> int:
        """Ten years if the model follows age across twenty, and otherwise five."""
        low, high = self.network.design.ranges.get("age", (0, 0))
        return 10 if high - low >= 20 else 5

    @cached_property
    def horizon(self) -> float:
        """The years ahead at which risks are quoted: no further than they were tested."""
        return min(self.tested or _USUAL_HORIZON, self._last_year)

    @cached_property
    def years(self) -> list[float]:
        return sorted({1, 2, 5, self._last_year, self.horizon})

    @cached_property
    def every_year(self) -> list[float]:
        return sorted({*range(1, self._last_year + 1), self.horizon})

    @cached_property
    def ages(self) -> list[float | None]:
        """Round ages near those of the first edges, from which the years ahead stay within the data."""
        if not self._age_range:
            return [None]
        low, high = self._age_range
        middle = self._start_before(headline_edges(self.results)["age"].head(_MOST_OFFERED).median())
        decades = [age for age in range(0, 130, 10) if low <= age <= high - self._last_year]
        return [*sorted(sorted(decades, key=lambda age: abs(age - middle))[:_MOST_AGES])] or [low]

    def _age_before(self, onset_age: float) -> float | None:
        """The one of `ages` whose years ahead lie best around an age of onset."""
        if not self._age_range:
            return None
        return min(self.ages, key=lambda age: abs((age or 0) - self._start_before(onset_age)))

    def _start_before(self, onset_age: float) -> float:
        typical = self.network.design.typical
        usual = float(typical.get("age", typical.get("entry_age", 0)))
        return usual if pd.isna(onset_age) else onset_age - self.horizon / 2

    @cached_property
    def sexes(self) -> list[str | None]:
        """The commoner first."""
        design = self.network.design
        return [*sorted(design.variables.get("sex") or (), key=lambda sex: sex != design.typical.get("sex"))] or [None]

    @cached_property
    def offered(self) -> list[str]:
        """What an imagined person may start with: the parents of the first headline edges, then the commonest."""
        people = self.results["conditions"].set_index("condition")["people"].to_dict()
        commonest = sorted(self.network.conditions, key=lambda name: -people.get(name, 0))
        leading = headline_edges(self.results)["parent"].head(_MOST_OFFERED // 2)
        return list(dict.fromkeys([*leading, *commonest]))[:_MOST_OFFERED]

    @cached_property
    def outcomes(self) -> dict[str, int]:
        """Each with its place in the network's answers."""
        return {name: place for place, name in enumerate([*self.network.conditions, DEATH])}

    @cached_property
    def _modelled(self) -> set[str]:
        """The outcomes that had onsets enough for a rate. A condition may be a parent without that."""
        return {*compress(self.network.conditions, self.network.possible), *[DEATH] * bool(self.network.possible[-1])}

    @cached_property
    def _possible(self) -> dict[str | None, set[str]]:
        allowed = self.network.allowed(pd.DataFrame({"sex": self.sexes}))
        names = (compress(self.network.conditions, row) for row in allowed)
        return {sex: {DEATH, *own} for sex, own in zip(self.sexes, names, strict=True)}

    def can_have(self, sex: str | None, conditions: Iterable[str]) -> bool:
        return self._possible[sex].issuperset(conditions)

    def can_get(self, person: Person, outcome: str) -> bool:
        return outcome in self._modelled and outcome in self._possible[person.sex] and outcome not in person.have

    def _holder(self, edge: Any) -> Iterable[Person]:
        sexes = [sex for sex in self.sexes if self.can_have(sex, (edge.parent, edge.child))]
        return [Person(self._age_before(edge.age), sex, (edge.parent,)) for sex in sexes[:1]]

    @cached_property
    def examples(self) -> list[Example]:
        edges = headline_edges(self.results).head(_EXAMPLES).itertuples()
        return [Example(person, str(edge.child), str(edge.name)) for edge in edges for person in self._holder(edge)]

    @cached_property
    def holders(self) -> dict[str, Person]:
        """For each condition that leads to another, someone who has it, of an age and sex for its clearest edge."""
        edges = ranked_edges(self.results).drop_duplicates("parent").itertuples()
        return {str(edge.parent): person for edge in edges for person in self._holder(edge)}

    def ever(self, person: Person, outcome: str) -> np.ndarray:
        """`every_year` × (chance, low, high), for one of `holders` or someone with at most one offered condition."""
        return self._simple[person][:, self.outcomes[outcome]]

    def quoted(self, person: Person, outcome: str) -> tuple[float, float, float]:
        """The chance by `horizon`, and the ends of its interval."""
        return tuple(self.ever(person, outcome)[self.every_year.index(self.horizon)])

    def most_raised(self, person: Person) -> list[str]:
        """The outcomes that are likelier than with no condition, by how many points."""
        year = self.every_year.index(self.horizon)
        own, without = (self._simple[each][year, :, 0] for each in (person, person._replace(have=())))
        raised = (
            name for name in compress(self.outcomes, own > _CLEARLY_RAISED * without) if self.can_get(person, name)
        )
        return sorted(raised, key=lambda name: without[self.outcomes[name]] - own[self.outcomes[name]])

    @cached_property
    def _simple(self) -> dict[Person, np.ndarray]:
        """These are quoted and drawn as well as explored, so they get the most draws and simulation."""
        people = list(dict.fromkeys([*self._people(range(2)), *self.holders.values()]))
        return self._curves(people, self.every_year, _MOST_DRAWS, _MOST_SAMPLES)

    def _people(self, sizes: range) -> list[Person]:
        """Everyone with `sizes` of the offered conditions."""
        return [
            Person(age, sex, have)
            for age, sex, size in product(self.ages, self.sexes, sizes)
            for have in combinations([name for name in self.offered if self.can_have(sex, [name])], size)
        ]

    def _curves(self, people: list[Person], years: list[float], draws: int, samples: int) -> dict[Person, np.ndarray]:
        """For each person, years × outcomes × (chance, low, high)."""
        if not people:
            return {}
        found = self.predict(people, years, draws, samples)
        ends = np.stack([found[name] for name in ("ever", "ever_low", "ever_high")], axis=-1)
        return dict(zip(people, ends.astype(float), strict=True))

    def predict(
        self, people: list[Person], years: list[float], draws: int = 0, samples: int = _MOST_SAMPLES
    ) -> dict[str, np.ndarray]:
        """The columns of `predict`, each as people × years × outcomes."""
        from multimorbid.inference.batch import Batch
        from multimorbid.inference.inputs.table import TableReader

        frame, typical = pd.DataFrame(people).dropna(axis=1), self.network.design.typical
        frame = frame.assign(**{name: typical[name] for name in typical if name not in (*frame, "entry_age")})
        starts = TableReader(self.network, frame).read(frame)[1]
        batch = Batch(self.network, np.array(years, float), list(self.outcomes.values()), draws, samples, self.seed)
        return batch.estimates(starts)

    def describe(self, person: Person) -> str:
        conditions = words.listed(words.in_sentence(self.results.label(name)) for name in person.have)
        return f"{_someone(person.age, person.sex)} with long-standing {conditions}"

    def for_explorer(self) -> dict[str, Any]:
        """`profiles` lists "age,sex,condition,…", as places in their lists; `risks` is profiles × outcomes × years."""
        from multimorbid.inference.batch import method_for

        most_sets = _MOST_SOLVED_EXACTLY if method_for(self.network) == "exact" else _MOST_COMBINATIONS
        sets = np.cumsum([comb(len(self.offered), size) for size in range(len(self.offered) + 1)])
        risks_a_set = len(self.ages) * len(self.sexes) * len(self.outcomes) * len(self.years)
        most = max(1, int((sets <= min(most_sets, _MOST_RISKS / risks_a_set)).sum()) - 1)
        samples = int(np.clip(_SAMPLES_BY_CONDITIONS / len(self.network.conditions), _FEWEST_SAMPLES, _MOST_SAMPLES))
        shown = [self.every_year.index(year) for year in self.years]
        curves = {person: self._simple[person][shown] for person in self._people(range(2))}
        curves |= self._curves(self._people(range(2, most + 1)), self.years, _FEWEST_DRAWS, samples)
        at_risk = np.array([[self.can_get(person, name) for name in self.outcomes] for person in curves])
        places = (
            [self.ages.index(age), self.sexes.index(sex), *sorted(self.outcomes[name] for name in have)]
            for age, sex, have in curves
        )
        opening = self.examples[0].person if self.examples else Person(self.ages[0], self.sexes[0], ())
        misses = accuracy.misses(self.results) if self.tested else {}
        return {
            "outcomes": [
                {
                    "code": name,
                    "label": self.results.label(name),
                    "inSentence": words.in_sentence(self.results.label(name)),
                    "miss": accuracy.miss_in_words(misses[name]) if name in misses else None,
                }
                for name in self.outcomes
            ],
            "offered": [self.outcomes[name] for name in self.offered],
            "most": most,
            "opening": [self.ages.index(opening.age), self.sexes.index(opening.sex)],
            "ages": ["" if age is None else f"{age:g}" for age in self.ages],
            "sexes": [[sex, words.capital(words.stratum(sex or "all"))] for sex in self.sexes],
            "people": [[words.capital(_someone(age, sex)) for sex in self.sexes] for age in self.ages],
            "years": self.years,
            "horizon": self.horizon,
            "tested": self.tested,
            "profiles": [",".join(map(str, place)) for place in places],
            "risks": _packed(np.stack(list(curves.values())).swapaxes(1, 2), at_risk),
        }


def _someone(age: float | None, sex: str | None) -> str:
    who = {"F": "woman", "M": "man"}.get(sex or "", "person")
    return f"a {who}" if age is None else f"a {who} of {age:g}"


def _packed(ends: np.ndarray, at_risk: np.ndarray) -> str:
    """Four bytes for a risk and its interval. As JSON's numbers, those of 142 conditions would take 10 MB."""
    ends = ends.clip(0, 1)
    with np.errstate(divide="ignore"):
        log_odds = (np.log(ends) - np.log1p(-ends)).clip(-_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT)
    risk, low, high = np.moveaxis(log_odds, -1, 0)
    packed = np.empty(risk.shape, _PACKED)
    packed["risk"] = np.where(at_risk[..., None], np.round((risk + _LOG_ODDS_LIMIT) / _RISK_STEP), _NOT_AT_RISK)
    for name, reach in (("below", risk - low), ("above", high - risk)):
        packed[name] = np.round(reach / _REACH_STEP).clip(0, _UNBOUNDED)
    return b64encode(packed.tobytes()).decode()
