"""Everything that the study says of one condition, for each condition."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from multimorbid.description.groups import ALL, EVERYONE
from multimorbid.network import DEATH
from multimorbid.report import accuracy, words
from multimorbid.report.description_figures import OPEN_BAND
from multimorbid.report.edges import SHARED, edge_ratio, ranked_edges, windows_of
from multimorbid.report.evaluation_figures import model_name
from multimorbid.report.results import Results
from multimorbid.report.risks import Person, Risks
from multimorbid.report.sketches import Point, Sketch, sketch
from multimorbid.report.strata import strata

_MOST_LINKS = 20
_MOST_TERMS = 15
_OUTCOMES = 5
_SEXES = ("F", "M", ALL)


class Link(NamedTuple):
    condition: str
    """The one at the other end."""
    name: str
    ratio: str
    windows: list[tuple[str, str]]
    is_shared: bool


class Links(NamedTuple):
    title: str
    shown: list[Link]
    note: str


class Grid(NamedTuple):
    """A small table, whose columns after the first are numbers."""

    title: str
    caption: str
    columns: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class ConditionView:
    condition: str
    summary: str
    warning: str
    links: list[Links]
    sketches: list[Sketch]
    grids: list[Grid]


def condition_views(results: Results, risks: Risks | None) -> list[ConditionView]:
    facts = _Facts(results, risks)
    return [facts.view(condition) for condition in results.subjects]


def _rows_by(table: pd.DataFrame, column: str = "condition", needs: tuple[str, ...] = ()) -> dict[str, list[Any]]:
    """Rows in which the columns that it `needs` are not hidden. Slicing for each condition would be far slower."""
    grouped = defaultdict(list)
    for row in table.dropna(subset=list(needs)).itertuples() if len(table) and column in table else ():
        grouped[str(getattr(row, column))].append(row)
    return grouped


class _Facts:
    def __init__(self, results: Results, risks: Risks | None) -> None:
        self.results, self.risks = results, risks
        self.counts = _rows_by(results["conditions"])
        self.rates = _rows_by(results["incidence_groups"], needs=("rate", "low", "high"))
        self.by_age = _rows_by(results["incidence"], needs=("age_from", "rate", "low", "high"))
        self.parents, self.children = (_rows_by(ranked_edges(results), end) for end in ("child", "parent"))
        self.scores = _rows_by(accuracy.judged(results, "evaluation"), needs=("auc",))
        self.bins = _rows_by(accuracy.judged(results, "calibration"), needs=("predicted", "observed", "low", "high"))
        self.effects = _rows_by(results["covariate_effects"], "child", needs=("hazard_ratio", "low", "high"))
        self.members = [(stratum, _rows_by(stratum.members)) for stratum in strata(results)]

    def view(self, condition: str) -> ConditionView:
        miss = accuracy.misses(self.results).get(condition)
        tables = self._clusters, self._chances, self._ahead, self._auc, self._covariates
        return ConditionView(
            condition,
            " ".join(self._summary(condition)),
            f"Its risks are poorly calibrated: {accuracy.miss_in_words(miss)}." if miss else "",
            list(self._links(condition)),
            [*self._incidence(condition), *self._calibration(condition)],
            [grid for make in tables for grid in make(condition)],
        )

    def _summary(self, condition: str) -> Iterator[str]:
        for row in self.counts[condition]:
            yield (
                f"{words.capital(words.counted(row.people, 'person', 'people'))} ({words.percent(row.share)}) ever had"
                f" it, with {words.counted(row.onsets, 'onset')} under observation."
            )
        for row in self.rates[condition]:
            if row.by == EVERYONE:
                yield f"Incidence per 1,000 person-years was {words.interval(row.rate, row.low, row.high)}."
        if self.members and self.counts[condition] and not any(own[condition] for _, own in self.members):
            yield "It is in no cluster."
        if self.results.study.has("evaluate") and not self.scores[condition]:
            yield "Predictions of it were not judged, which takes enough cases among those kept out of the fit."

    def _links(self, condition: str) -> Iterator[Links]:
        network = self.results.network
        if not network or condition not in (*network.conditions, DEATH):
            return
        yield self._list("What leads to it", self.parents[condition], "parent")
        if condition != DEATH:
            yield self._list("What follows it", self.children[condition], "child")

    def _list(self, title: str, edges: list[Any], end: str) -> Links:
        shown = [
            Link(
                getattr(edge, end),
                self.results.label(getattr(edge, end))
                + ("" if edge.transition == "onset" else " ends" if end == "child" else " (on its ending)"),
                edge_ratio(edge),
                list(windows_of(self.results, edge).items()),
                edge.kind == SHARED,
            )
            for edge in edges[:_MOST_LINKS]
        ]
        note = f"These are the clearest {_MOST_LINKS} of {len(edges):,} links. results/edges.csv has all."
        title += f" ({len(edges):,})" * bool(edges)
        return Links(title, shown, "No link was found." if not edges else note if len(edges) > _MOST_LINKS else "")

    def _incidence(self, condition: str) -> Iterator[Sketch]:
        series = defaultdict(list)
        for row in self.by_age[condition]:
            if row.sex in _SEXES:
                end = row.age_from + OPEN_BAND if pd.isna(row.age_to) else row.age_to
                band = f"{row.age_from:g} or more" if pd.isna(row.age_to) else f"{row.age_from:g} to under {end:g}"
                detail = f"Aged {band}: {words.interval(row.rate, row.low, row.high)}"
                point = Point((row.age_from + end) / 2, row.rate, row.low, row.high, detail)
                series[words.capital(words.stratum(row.sex))].append(point)
        if drawn := {name: points for name, points in series.items() if any(point.y for point in points)}:
            yield sketch("Incidence", "First diagnoses per 1,000 person-years, with 95% CIs.", "Age", drawn)

    def _calibration(self, condition: str) -> Iterator[Sketch]:
        if not (bins := self.bins[condition]):
            return
        miss = accuracy.misses(self.results).get(condition)
        years = miss.years if miss else max(row.years for row in bins)
        points = [
            Point(row.predicted, row.observed, row.low, row.high, words.capital(accuracy.miss_in_words(row)))
            for row in bins
            if row.years == years
        ]
        caption = f"Risk observed within {words.years(years)}, with 95% CIs. On the dashed line it is as predicted."
        yield sketch("Calibration", caption, "Predicted", {"": points}, is_calibration=True)

    def _clusters(self, condition: str) -> Iterator[Grid]:
        rows = [
            [
                words.capital(f"{stratum.who}, " * (len(self.members) > 1) + f"cluster {row.cluster}: ")
                + " · ".join(stratum.leading[row.cluster]),
                words.percent(row.weight),
            ]
            for stratum, own in self.members
            for row in sorted(own[condition], key=lambda row: -row.weight)
        ]
        if rows:
            yield Grid("Its clusters", "Each is named by its main conditions.", ["Cluster", "Its weight"], rows)

    def _covariates(self, condition: str) -> Iterator[Grid]:
        """But for age, which the chart of incidence shows better."""
        rows = [
            [row.term, str(row.reference), words.interval(row.hazard_ratio, row.low, row.high, "")]
            for row in self.effects[condition]
            if row.transition == "onset" and not row.term.startswith(("age[", "entry_age["))
        ]
        if rows:
            caption = "Their own hazard ratios, in people with none of the conditions that lead to it."
            if len(rows) > _MOST_TERMS:
                caption += f" These are the first {_MOST_TERMS} of {len(rows)} in results/covariate_effects.csv."
            yield Grid("Covariates", caption, ["Term", "Against", "Hazard ratio (95% CI)"], rows[:_MOST_TERMS])

    def _chances(self, condition: str) -> Iterator[Grid]:
        risks = self.risks
        if not risks or not (sexes := [sex for sex in risks.sexes if risks.can_get(Person(None, sex, ()), condition)]):
            return
        sexes.sort(key=str)
        rows = [
            [
                "Any" if age is None else f"{age:g}",
                *(words.chances(*risks.quoted(Person(age, sex, ()), condition)) for sex in sexes),
            ]
            for age in risks.ages
        ]
        columns = ["Age now", *(words.capital(words.stratum(sex or ALL)) for sex in sexes)]
        caption = f"Within {words.years(risks.horizon)}, for someone with no condition (95% CI)."
        yield Grid("The chance of it", caption, columns, rows)

    def _ahead(self, condition: str) -> Iterator[Grid]:
        risks = self.risks
        if not risks or not self.children[condition] or not (person := risks.holders.get(condition)):
            return
        rows = [
            [
                self.results.label(outcome),
                words.chances(*risks.quoted(person, outcome)),
                words.chance(risks.quoted(person._replace(have=()), outcome)[0]),
            ]
            for outcome in risks.most_raised(person)[:_OUTCOMES]
        ]
        caption = f"The chances that rise most, within {words.years(risks.horizon)}, for {risks.describe(person)}."
        if rows:
            yield Grid("Risks with it", caption, ["Outcome", "With it (95% CI)", "With no condition"], rows)

    def _auc(self, condition: str) -> Iterator[Grid]:
        scores = sorted(self.scores[condition], key=lambda row: row.years)
        rows = [
            [
                words.years(row.years).replace(" ", "\N{NO-BREAK SPACE}"),
                words.interval(row.auc, row.low, row.high, ""),
                *("–" if pd.isna(at) else f"{at:.2f}" for at in (row.auc_within, row.observed_to_expected, row.slope)),
            ]
            for row in scores
        ]
        if rows:
            columns = ["Ahead", "AUC (95% CI)", "At one age and sex", "Observed ÷ expected", "Slope"]
            caption = f"{model_name(scores[0].model)}. An AUC of 0.5 is chance; a ratio and a slope of 1 are ideal."
            yield Grid("How well it is predicted", caption, columns, rows)
