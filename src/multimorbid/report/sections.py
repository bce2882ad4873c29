"""What the report holds, section by section."""

from collections.abc import Iterable, Iterator
from functools import partial
from types import ModuleType

import pandas as pd

from multimorbid.report import (
    description_section,
    findings,
    prognosis_section,
    projection_section,
    variants_section,
    words,
)
from multimorbid.report.accuracy import calibration_finding
from multimorbid.report.cluster_checks import cluster_checks
from multimorbid.report.cluster_figures import cluster_figures
from multimorbid.report.cohort_figures import cohort_figures
from multimorbid.report.condition_views import condition_views
from multimorbid.report.evaluation_figures import evaluation_figures
from multimorbid.report.figure import Figure
from multimorbid.report.layout import Listing, Part, Section
from multimorbid.report.progression_checks import progression_checks
from multimorbid.report.progression_figures import cluster_edge_listing, progression_figures, timing_listing
from multimorbid.report.results import Results
from multimorbid.report.risk_figures import example_in_words, risk_figures
from multimorbid.report.risks import Risks
from multimorbid.report.strata import Stratum, strata
from multimorbid.settings.study import VARIANTS

SIMULATED = "Simulated data"


def sections(results: Results, seed: int) -> Iterator[Section]:
    """One at a time, so that the first one's figures can be drawn while the rest are made."""
    risks = Risks(results, results.network, seed) if results.network and len(results["edges"]) else None
    if results.subjects:
        yield _conditions(results, risks)
    yield _cohort(results)
    yield _description(results)
    yield _clusters(results)
    yield _progression(results)
    yield from _on_request(results, "follow", prognosis_section)
    if results.study.variants:
        yield from _on_request(results, VARIANTS, variants_section)
    if risks:
        yield _risks(risks)
    yield _evaluation(results)
    yield from _on_request(results, "project", projection_section)


def figures_of(sections: Iterable[Section]) -> dict[str, Figure]:
    parts = (part for section in sections for part in section.parts)
    return {figure.name: figure for part in parts for figure in (*part.figures, *part.checks)}


def _not_run(results: Results, stage: str, anchor: str, title: str) -> Section:
    state = "is out of date" if stage in results.study.records else "was not run"
    command = "variant" if stage == VARIANTS else stage
    lead = f"This stage {state}. To add it, run “multimorbid {command}” on the study, then “multimorbid report”."
    return Section(anchor, title, "Not part of this report.", lead)


def _on_request(results: Results, stage: str, writer: ModuleType) -> Iterator[Section]:
    """A stage that nobody asked for is not missed."""
    if results.study.has(stage):
        yield writer.section(results)
    elif stage in results.study.records:
        yield _not_run(results, stage, writer.ANCHOR, writer.TITLE)


def _cohort(results: Results) -> Section:
    notes = [note for note in results.study.notes("cohort") if not note.startswith(SIMULATED)]
    for what, count, advice in results["warnings"].fillna({"advice": ""}).itertuples(index=False):
        notes.append(f"{what}: {'a few' if pd.isna(count) else words.count(count)}. {advice}".strip())
    lead = "Everything below rests on these people and conditions."
    parts = [Part(list(cohort_figures(results)))]
    return Section(
        "cohort",
        "Who was studied",
        findings.cohort_finding(results),
        lead,
        notes,
        parts,
        shown_in=["flow", "conditions", "characteristics"],
    )


def _conditions(results: Results, risks: Risks | None) -> Section:
    lead = "All that this study says of one condition."
    if len(results["edges"]):
        lead += (
            " A link's hazard ratio compares people with and without the earlier condition, and has its 95% confidence"
            " interval. Links need not be causes."
        )
    if len(results["edge_timing"]):
        lead += " Under each are its ratios by time since the earlier diagnosis, where these are not hidden."
    return Section("condition", "Look up a condition", "", lead, views=partial(condition_views, results, risks))


def _description(results: Results) -> Section:
    if not results.study.has("describe"):
        return _not_run(results, "describe", description_section.ANCHOR, description_section.TITLE)
    return description_section.section(results)


def _clusters(results: Results) -> Section:
    anchor, title = "clusters", "What comes together"
    if not results.study.has("clusters"):
        return _not_run(results, "clusters", anchor, title)
    notes, found = results.study.notes("clusters"), strata(results)
    lead = "A cluster is a set of conditions that begin in the same people within a few years of each other."
    if not found:
        finding = (
            "No clusters were found."
            if len(results["rank_search"])
            else "There were too few data to look for clusters."
        )
        return Section(anchor, title, finding, f"{lead} {finding}", notes)
    parts = [
        Part(
            list(cluster_figures(stratum)),
            list(cluster_checks(stratum)),
            _cluster_listing(stratum),
            words.capital(stratum.who) if len(found) > 1 else None,
        )
        for stratum in found
    ]
    lead += " A person may pass through several." + " Each group has its own, numbered apart." * (len(found) > 1)
    if matches := _matching_clusters(results, found):
        parts.append(Part([], listing=matches))
    return Section(anchor, title, findings.cluster_finding(found), lead, notes, parts)


def _matching_clusters(results: Results, found: list[Stratum]) -> Listing | None:
    from multimorbid.clusters.nodes import SAME_CLUSTER

    matches, levels = results["cluster_matches"], {stratum.level: stratum for stratum in found}
    if len(found) != 2 or matches.empty or (matches := matches[matches["other_study"].isna()]).empty:
        return None
    matches = matches[matches["cosine"] >= SAME_CLUSTER].sort_values("cosine", ascending=False, kind="stable")
    if matches.empty:
        return None
    rows, alone = {}, []
    for side in ("", "other_"):
        stratum = levels[str(matches[f"{side}stratum"].iloc[0])]
        names = {cluster: f"{cluster}. {' · '.join(labels)}" for cluster, labels in stratum.leading.items()}
        rows[who := words.capital(stratum.who)] = partners = matches[f"{side}cluster"].map(names)
        alone += [{who: name} for name in names.values() if name not in set(partners)]
    paired = pd.DataFrame(rows).assign(Likeness=matches["cosine"].map("{:.2f}".format))
    caption = (
        "Each cluster beside its partner in the other group. Likeness is the cosine of their weights: 1 is the same,"
        f" and below {SAME_CLUSTER} a cluster has no partner."
    )
    return Listing("Matching clusters", caption, pd.concat([paired, pd.DataFrame(alone)]).fillna("–"), ["Likeness"])


def _cluster_listing(stratum: Stratum) -> Listing:
    summary = stratum["cluster_summary"].set_index("cluster").reindex(list(stratum.leading))
    members = stratum.members.groupby("cluster").head(5)
    named = (members["label"] + "\N{NO-BREAK SPACE}" + members["weight"].map("{:.0%}".format)).groupby(
        members["cluster"]
    )
    is_noise = summary["noise"].fillna(False).astype(bool)
    rows = pd.DataFrame(
        {
            "Main conditions, with their weights": named.agg("\N{NO-BREAK SPACE}· ".join),
            "People": summary["share"].map(words.percent),
            "Median age": summary["median_age"].map("{:.0f}".format, na_action="ignore"),
            "Stability": summary["stability"].map("{:.2f}".format, na_action="ignore"),
        }
    ).dropna(axis=1, how="all")
    rows.index = [f"{cluster}{'†' * noise}" for cluster, noise in zip(rows.index, is_noise.tolist(), strict=True)]
    caption = "“People” is the share in whom a cluster shows. A stability near 1 means that resampling finds it again."
    if is_noise.any():
        caption += " † May be noise."
    title = "The clusters" if stratum.level == "all" else f"The clusters: {stratum.who}"
    return Listing(title, caption, rows.fillna("–").reset_index(names="No."), list(rows.columns[1:]))


def _progression(results: Results) -> Section:
    anchor, title = "progression", "What follows what"
    if not results.study.has("progression"):
        return _not_run(results, "progression", anchor, title)
    lead = (
        "A link means that people who have one condition get another sooner, or later, than people like them who do"
        " not. Links are associations in time, and need not be causes."
    )
    if len(results["edges"]):
        finding = findings.progression_finding(results)
    else:
        finding = (
            "No link between conditions was found." if results.network else "There were too few data to look for links."
        )
        lead += f" {finding} With few people or few onsets, real links can go unseen."
    if len(results["liabilities"]):
        lead += (
            " Some people are more liable to whole groups of conditions, for reasons that the records do not hold."
            " A link is specific if it is stronger than such shared liability predicts."
        )
    parts = [
        Part(list(progression_figures(results)), listing=_liability_listing(results)),
        Part([], listing=timing_listing(results)),
        Part([], list(progression_checks(results)), cluster_edge_listing(results)),
    ]
    notes = results.study.notes("progression")
    return Section(anchor, title, finding, lead, notes, parts, shown_in=["network", "forest"])


def _liability_listing(results: Results) -> Listing | None:
    from multimorbid.progression.liabilities.resemblance import resemblance

    if (loadings := results["liabilities"]).empty or results["edges"].empty:
        return None
    main = loadings.groupby("liability").head(5).query("loading > 0")
    named = main["condition"].map(results.label) + "\N{NO-BREAK SPACE}" + main["loading"].map("{:.2f}".format)
    outcomes = loadings.groupby("liability")[["death_loading", "record_days_loading"]].first()
    outcomes = outcomes.set_axis(["Death", "Days with a record"], axis=1).dropna(axis=1)
    levels = {stratum.level: stratum for stratum in strata(results)}
    alike = {}
    for match in resemblance(loadings, results["clusters"]).itertuples():
        stratum = levels[str(match.stratum)]
        alike[match.liability] = stratum.title(match.cluster) + f" ({stratum.who})" * (len(levels) > 1)
    rows = outcomes.map("{:.2f}".format).assign(**{"Like cluster": pd.Series(alike, dtype="str")})
    main_conditions = named.groupby(main["liability"]).agg("\N{NO-BREAK SPACE}· ".join)
    rows.insert(0, "Main conditions, with their loadings", main_conditions)
    caption = (
        "Each raises the rates of its conditions together. Two conditions with loadings of 0.50 seem to raise each"
        " other's rate 1.3 times, by that alone."
    )
    rows = rows.dropna(axis=1, how="all").fillna("–").reset_index(names="No.")
    return Listing("Shared liabilities", caption, rows, list(outcomes.columns))


def _risks(risks: Risks) -> Section:
    lead = (
        "These risks come from the fitted network, for imagined people whose other covariates are typical of the"
        " cohort. Their last digit may be off, and they are for research, not for anyone's care."
    )
    finding = example_in_words(risks)
    return Section(
        "risks", "What is likely next", finding, lead, [], [Part(list(risk_figures(risks)))], risks.for_explorer
    )


def _evaluation(results: Results) -> Section:
    anchor, title = "accuracy", "How well it predicts"
    if not results.study.has("evaluate"):
        return _not_run(results, "evaluate", anchor, title)
    lead = "Predictions were made from what was known at the time, and judged on records kept out of the fit."
    finding = findings.evaluation_finding(results)
    if finding is None:
        lead, finding = (
            "Predictions are judged on people kept out of the fit.",
            "There were too few cases to judge predictions by.",
        )
    else:
        finding += f" {calibration_finding(results)}"
    notes, parts = results.study.notes("evaluate"), [Part(list(evaluation_figures(results)))]
    shown_in = ["auc_summary", "auc_summary_onset", "calibration", "calibration_onset"]
    return Section(anchor, title, finding, lead, notes, parts, shown_in=shown_in)
