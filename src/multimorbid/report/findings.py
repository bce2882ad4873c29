"""What the study found, in plain words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from multimorbid.network import DEATH
from multimorbid.report import words
from multimorbid.report.cluster_figures import network_links
from multimorbid.report.edges import SHARED, at_age, quoted_edges, ranked_edges, timing_of
from multimorbid.report.evaluation_figures import mean_scores, model_name
from multimorbid.report.results import Results
from multimorbid.report.strata import Stratum

_QUOTED = 3
_YEARS_EITHER_SIDE = 25  # Farther from the mean age of its events, a ratio rests on few of them.
_SOURCES = {
    "omop": "OMOP tables",
    "fhir": "FHIR resources",
    "meds": "MEDS events",
    "cprd": "CPRD files",
    "ukb": "UK Biobank files",
    "mimic": "MIMIC tables",
    "synthea": "Synthea files",
    "claims": "claims files",
    "flags": "a table of flags",
    "panel": "a panel of visits",
    "table": "a table of coded events",
}
_MEDIANS = {"Age when first at risk": "age when first at risk was {}", "Years at risk": "years at risk were {}"}
_NOT_BANDS = ["Other", "Never at risk", "Not recorded"]


def cohort_finding(results: Results) -> str:
    conditions = results["conditions"]
    if not results.people > 0:
        return "Too few people were kept to say anything of them."
    people = words.counted(results.people, "person", "people")
    if conditions.empty:
        return f"The cohort has {people}, and no condition is common enough to show."
    commonest = conditions.sort_values("people", ascending=False, kind="stable").head(_QUOTED)
    shares = words.listed(
        f"{words.in_sentence(results.label(row.condition))} ({words.percent(row.share)})"
        for row in commonest.itertuples()
    )
    formats = results.study.resolved("cohort").get("format", "table").split(" + ")
    source = words.listed(_SOURCES.get(name, name) for name in formats)
    size = f"The cohort has {people} and {words.counted(len(conditions), 'condition')}, read from {source}."
    verb = "conditions are" if len(commonest) > 1 else "condition is"
    return " ".join([size, *_who(results["characteristics"]), f"The commonest {verb} {shares}."])


def _who(characteristics: pd.DataFrame) -> Iterator[str]:
    """Sex, and the bands that hold the median age and follow-up."""
    rows = characteristics.dropna(subset="share").astype({"level": "str"})
    for share in rows["share"][(rows["characteristic"] == "sex") & (rows["level"] == "F")]:
        yield f"Women make up {words.percent(share)}."
    medians = []
    for name, phrase in _MEDIANS.items():
        bands = rows[(rows["characteristic"] == name) & ~rows["level"].isin(_NOT_BANDS)]
        is_past_half = bands["people"].cumsum() >= bands["people"].sum() / 2
        medians += [f"the median {phrase.format(band.lower())}" for band in bands["level"][is_past_half].head(1)]
    if medians:
        yield words.capital(", and ".join(medians)) + "."


def cluster_finding(strata: list[Stratum]) -> str:
    if len(strata) > _QUOTED:
        sizes = sorted({len(stratum.leading) for stratum in strata})
        span = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
        found = f"Conditions fall into {span} clusters in each of {len(strata)} groups of people."
    else:
        counts = (words.counted(len(stratum.leading), "cluster") + _in(stratum) for stratum in strata)
        found = f"Conditions fall into {words.listed(counts)}."
    stratum = strata[0]
    summary = stratum["cluster_summary"]
    solid = summary[~summary["noise"].astype(bool)].dropna(subset="share")
    if len(solid):
        first = next(solid.round({"stability": 2}).sort_values(["stability", "share"], ascending=False).itertuples())
        members = words.listed(map(words.in_sentence, stratum.leading[first.cluster]))
        which = (
            "It" if len(stratum.leading) == len(strata) == 1 else "The clearest" if pd.notna(first.stability) else "One"
        )
        whom = "them" if _in(stratum) else "people"
        found += f" {which}{_in(stratum)} shows in {words.percent(first.share)} of {whom}, and centres on {members}."
    links = network_links(stratum)
    if len(links) and len(links := links[links["directed"] & (links["lead"] > 0.5)]):
        link = next(links.itertuples())
        first, second = (words.in_sentence(stratum.leading[cluster][0]) for cluster in (link.source, link.target))
        found += (
            f" {words.capital(f'{_in(stratum)} the'.strip())} cluster of {first} tends to come before that of {second}:"
            f" it does in {words.percent(link.lead)} of those who have both within a few years."
        )
    return found


def _in(stratum: Stratum) -> str:
    return "" if stratum.level == "all" else f" in {stratum.who}"


def progression_finding(results: Results) -> str:
    edges = ranked_edges(results)
    found = f"The network has {words.counted(len(edges), 'link')}"
    explained = (edges["kind"] == SHARED).sum()
    found += (
        f", and shared liability may explain {'all' if explained == len(edges) else f'{explained:,}'}."
        if explained
        else "."
    )
    for edge in quoted_edges(results).itertuples():
        found += f" {_edge_in_words(results, edge)}{_across_ages(results, edge)}{_in_the_long_run(results, edge)}"
    return found


def _edge_in_words(results: Results, edge: Any) -> str:
    parent, child = (words.in_sentence(results.label(name)) for name in (edge.parent, edge.child))
    times, low, high = map(words.ratio, (edge.hazard_ratio, edge.low, edge.high))
    outcome = "die" if edge.child == DEATH else f"go on to have {child}"
    who = words.capital(f"{at_age(edge)}, {_who_can_have(results, edge)}".lstrip(" ,"))
    return f"{who} with {parent} {outcome} at {times} times the rate of those without (95% CI {low} to {high})."


def _who_can_have(results: Results, edge: Any) -> str:
    if not (network := results.network):
        return "people"
    ends = [network.conditions.index(name) for name in (edge.parent, edge.child) if name != DEATH]
    women, men = (row[ends].all() for row in network.allowed(pd.DataFrame({"sex": ["F", "M"]})))
    return "people" if women == men else "women" if women else "men"


def _across_ages(results: Results, edge: Any) -> str:
    """Where the ratios at ages either side of the edge's own clearly differ."""
    rows = results["edge_modifiers"]
    if rows.empty:
        return ""
    is_own = (rows["parent"] == edge.parent) & (rows["child"] == edge.child) & (rows["transition"] == edge.transition)
    rows = rows[is_own & (rows["modifier"] == "age")].dropna(subset="hazard_ratio")
    rows = rows.assign(age=rows["value"].astype(float)).sort_values("age")
    rows = rows[(rows["age"] - edge.age).abs() <= _YEARS_EITHER_SIDE]
    ends = pd.concat([rows.head(1), rows.tail(1)])
    if ends.empty or ends["low"].max() <= ends["high"].min():
        return ""
    young, old = (
        f"{words.ratio(ratio)} at {age:g}" for ratio, age in zip(ends["hazard_ratio"], ends["age"], strict=True)
    )
    return f" That ratio runs from {young} to {old}."


def _in_the_long_run(results: Results, edge: Any) -> str:
    """Where the last window's ratio clearly differs from the overall one. Risks on the page are for that window."""
    for last in timing_of(results, edge)[-1:]:
        if pd.isna(last.until) and (last.high < edge.low or last.low > edge.high):
            lasting = words.interval(last.hazard_ratio, last.low, last.high, "")
            return f" From {words.years(last.since)} after the first diagnosis, it is {lasting}{at_age(edge)}."
    return ""


def evaluation_finding(results: Results) -> str | None:
    if (summary := mean_scores(results)).empty:
        return None
    summary = summary[summary["years"] == summary["years"].max()]
    first, *others = summary.itertuples()
    is_by_date = "=" not in (results.study.settings("evaluate").get("hold_out") or "=")
    found = (
        f"In {'years' if is_by_date else 'people'} kept out of the fit, {words.years(first.years)} ahead,"
        " the mean AUC over"
        f" {words.counted(first.conditions, 'outcome')} was {words.interval(first.auc, first.low, first.high)}"
    )
    if first.model != "fctbn":
        found += f" for {words.in_sentence(model_name(first.model))}"
    if others:
        found += ", against " + words.listed(
            f"{row.auc:.2f} for {words.in_sentence(model_name(row.model))}" for row in others
        )
    found += "; 0.5 is chance."
    if pd.notna(first.auc_within):
        found += f" Among people of the same age and sex it was {first.auc_within:.2f}."
    if len(at_onset := mean_scores(results, "onset")):
        row = next(at_onset[at_onset["years"] == at_onset["years"].max()].itertuples())
        ahead = "" if row.years == first.years else f", {words.years(row.years)} ahead,"
        found += f" From the day of a diagnosis{ahead} the mean AUC was {row.auc:.2f}."
    return found
