"""The methods, written from the settings that each stage really ran with."""

import re
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from multimorbid.network import Network
from multimorbid.report import words
from multimorbid.report.description_section import description_methods
from multimorbid.report.evaluation_figures import model_name
from multimorbid.report.prognosis_section import prognosis_methods
from multimorbid.report.projection_section import projection_methods
from multimorbid.report.results import Results
from multimorbid.report.strata import strata
from multimorbid.report.variants_section import variant_methods
from multimorbid.settings.study import VARIANTS

_HASSAINE = (
    "Hassaine A, Canoy D, Ayala Solares JR, et al. Learning multimorbidity patterns from electronic health records"
    " using non-negative matrix factorisation. Journal of Biomedical Informatics, 2020. doi:10.1016/j.jbi.2020.103606"
)
_FARUQUI = (
    "Faruqui SHA, Alaeddini A, Wang J, Jaramillo CA, Pugh MJ. A functional model for structure learning and parameter"
    " estimation in continuous time Bayesian network: an application in identifying patterns of multiple chronic"
    " conditions. IEEE Access, 2021; 9: 148076–148089."
)
_GROUPINGS = {
    "blocks": "Codes were grouped into ICD-10 blocks.",
    "leaf-blocks": "Codes were grouped into the finest ICD-10 blocks.",
    "categories": "Codes were grouped into three-character ICD-10 categories.",
    "chapters": "Codes were grouped into ICD-10 chapters.",
    "as-is": "Each code was a condition as it stood.",
}
_LIKELIHOODS = {
    "joint": "Visits were fitted by the exact likelihood of the joint process.",
    "two-state": "Visits were fitted by a two-state likelihood for each condition, which approximates the joint one.",
    "exact-times": "Changes between visits were taken to have happened at known times.",
}
_MISSING = {
    "indicator": "People with a missing covariate had a term of their own or, if they were few, counted as average.",
    "complete": "Time at risk counted only while every covariate was known.",
    "impute": "Missing values of fixed covariates were imputed {} times, and hazard ratios were pooled by Rubin's"
    " rules. Edges were selected, and risks predicted, with a term for missing values.",
}
_PREDICTING = {
    "calibrated": "Risks come from a further fit with shrunken effects and terms for the conditions in general.",
    "penalised": "Risks come from the penalised coefficients.",
    "refit": "Risks come from the same refit.",
}
_SOLVERS = {
    "independent": "computed exactly",
    "exact": "computed exactly",
    "equations": "approximated by differential equations, or by simulated trajectories where those were in doubt",
    "sampling": "estimated from simulated trajectories",
}
_OBJECTIVES = {
    "pairs": "The table of pairs of onsets was factorised under the Kullback-Leibler divergence, over a background of"
    " what age and sex alone predict.",
    "matrix": "The matrix of people's ages by conditions was factorised under the Kullback-Leibler divergence.",
}


@dataclass
class Methods:
    paragraphs: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)

    def cite(self, reference: str) -> str:
        if reference not in self.references:
            self.references.append(reference)
        return f"[{self.references.index(reference) + 1}]"

    def add(self, *sentences: Any) -> None:
        """A paragraph of those sentences that apply."""
        self.paragraphs.append(" ".join(sentence for sentence in sentences if sentence))


def methods(results: Results) -> Methods:
    written = Methods()
    writers = {
        "cohort": _cohort,
        "describe": description_methods,
        "clusters": _clusters,
        "progression": _progression,
        "follow": prognosis_methods,
        VARIANTS: variant_methods,
        "evaluate": _evaluation,
        "project": projection_methods,
    }
    for stage, write in writers.items():
        if results.study.has(stage):
            write(written, results, results.study.settings(stage))
    written.add(f"The analysis used multimorbid {version('multimorbid')}.", results.certificate.claim)
    return written


def _cohort(written: Methods, results: Results, settings: dict[str, Any]) -> None:
    is_panel = results.study.resolved("cohort").get("panel")
    are_blocks = results["conditions"]["condition"].astype("str").str.fullmatch(r"[A-Z]\d\d-[A-Z]\d\d").any()
    grouping = settings.get("conditions") or ("blocks" if are_blocks else "as-is")
    washout = settings["washout"]
    written.add(
        _GROUPINGS.get(grouping, "Codes were grouped into conditions by a code list."),
        settings.get("yearly_flags")
        and "A condition was flagged in a year by two records at least 7 days apart, or one if it was acute.",
        is_panel and "Conditions were seen at repeated visits.",
        not is_panel
        and f"A condition first recorded {f'within {words.years(washout)} of' if washout else 'by'} the start of"
        " observation, or before, was prevalent: it counted as present and not as an onset.",
        settings["min_age"] and f"People were observed from the age of {settings['min_age']:g}.",
        settings.get("study_start") and f"Observation began no earlier than {settings['study_start']}.",
        settings.get("study_end") and f"Observation ended no later than {settings['study_end']}.",
        settings["min_follow_up"] and f"We kept people observed for {words.years(settings['min_follow_up'])} or more.",
        settings["min_conditions"] and f"We kept people who ever had {settings['min_conditions']} or more conditions.",
    )
    written.limits.append(
        "A record shows when a condition was coded, not when it began. Habits of coding and of seeking care shape"
        " every result here, and may differ in another population."
    )
    if settings["min_conditions"]:
        written.limits.append("People were chosen by their later conditions, which biases rates and associations.")
    if results.certificate.holds:
        largest = results.study.rule.largest_hidden
        written.limits.append(f"Conditions and estimates that rest on {largest} people or fewer are left out.")


def _clusters(written: Methods, results: Results, settings: dict[str, Any]) -> None:
    resolved, found = results.study.resolved("clusters"), strata(results)
    sigmas = words.listed(f"{sigma:g}" for sigma in sorted(set(resolved["sigma"].values())) or [settings["sigma"]])
    cuts = words.listed(f"{cut:g}" for cut in sorted(set(resolved["cut"].values())) or [settings["cut"]])
    ranks = sorted(set(resolved["rank"].values()) - {0})
    method = f"temporal non-negative matrix factorisation {written.cite(_HASSAINE)}"
    if settings.get("clusters_from"):
        fit: list[Any] = [f"Clusters that another study found by {method} were applied to this cohort."]
    else:
        fit = [
            f"We looked for clusters by {method}"
            + ("." if set(resolved["rank"]) <= {"all"} else f", separately by {settings['by']}."),
            f"Onsets were smoothed along age by a Gaussian with σ = {sigmas} years"
            + (", chosen by agreement with published pairs." if settings["search_sigmas"] else "."),
            _OBJECTIVES[settings["objective"]],
            "The number of clusters was chosen by the cophenetic correlation of repeated fits."
            if settings["search_ranks"]
            else "The number of clusters was chosen by the likelihood of held-out people."
            if settings["rank"] == "auto"
            else ranks and f"The number of clusters was set to {words.listed(map(str, ranks))}.",
            found
            and settings["cluster_resamples"]
            and f"Stability came from {settings['cluster_resamples']} splits of the people into halves.",
        ]
    links = [
        f"A cluster was active where a person's time course of it passed {cuts} of its peak, and also half the peak"
        " that one typical onset of the cluster gives.",
        f"The network has the {settings['network_links']} pairs with the greatest Patel's κ over all years of age,"
        " directed by τ."
        if settings["classic_links"]
        else "Patel's κ compared joint activity in observed years with what age and sex predict. The network has at"
        f" most {settings['network_links']} pairs, at a false discovery rate of 5%, directed by which cluster peaked"
        f" first in people who had both within {words.years(settings['window'])}.",
        not settings["classic_links"]
        and "kappa_expected" in results["cluster_links"]
        and "The null for both came from permuting clusters among people of the same sex who were observed over nearly"
        " the same ages. A link's joint activity, or its odds of one order, had to be significantly above"
        f" {settings['negligible_link']:g} times that null's.",
    ]
    written.add(*fit, *(links if found else []))
    if found:
        written.limits.append("Clusters summarise how conditions occur together. They are not kinds of patient.")
    if found and settings["classic_links"]:
        written.limits.append("τ compares how often two clusters are active. Its arrows need not follow time.")


def _progression(written: Methods, results: Results, settings: dict[str, Any]) -> None:
    network, curve = results.network, results["cross_validation"]
    method = f"functional continuous-time Bayesian network {written.cite(_FARUQUI)}"
    if not network:
        written.add(f"There were too few data to fit a {method}.")
        return
    size, is_panel = len(network.conditions), results.study.resolved("cohort").get("panel")
    modifiers = list(dict.fromkeys(re.sub(r"\[.*?\]", "", name) for name in network.design.modifier_names[1:]))
    modelled = {"onset": True, "remission": network.possible[size:-1].any(), "death": network.possible[-1]}
    chosen = curve["penalty"][curve["chosen"]].tolist() if len(curve) else []
    rule = {"cv": f"{settings['folds']}-fold cross-validation over people", "bic": "BIC"}
    rate = f"{100 * settings['false_edges']:g}%"
    bound = f"set by the Benjamini-Hochberg bound for a false discovery rate of {rate}"
    judge = rule.get(settings["penalty"])
    is_bounded = judge and not settings["penalties"]
    is_at_bound = is_bounded and bool(chosen) and chosen[0] == curve["penalty"].min()
    windows = results.study.resolved("progression").get("windows")
    written.add(
        f"Rates of {words.listed(name for name, is_modelled in modelled.items() if is_modelled)} were modelled as a"
        f" {method} among {size} {settings['nodes']}.",
        network.design.variables
        and f"Baseline rates depended on {settings.get('covariates') or words.listed(network.design.variables)}.",
        settings["components"]
        and f"Personal covariates were reduced to {words.counted(settings['components'], 'principal component')}"
        + (" with a Gaussian kernel." if settings["kernel_pca"] else "."),
        network.design.changing
        and f"Each value of {words.listed(network.design.changing)} held from just after it was taken until the next"
        " one, or until it expired.",
        _how_missing_values_were_treated(network, settings),
        modifiers and f"Each edge's effect could vary with {words.listed(modifiers)}.",
        _LIKELIHOODS.get(results.study.resolved("progression").get("likelihood", "")) if is_panel else None,
        windows
        and "An edge's hazard ratio could differ with the time since its parent began, in windows that ended at"
        f" {words.listed(f'{end:g}' for end in windows)} years. Edges were selected on all windows but the first, in"
        " which the order of two diagnoses is unreliable; for death that window counted too.",
        settings["lag"] and f"The first {words.years(settings['lag'])} after a parent's onset was left out.",
        f"Edges were selected by an adaptive group lasso, with a penalty{''.join(f' of {at:.3g}' for at in chosen)}"
        f" {bound if is_at_bound else f'chosen by {judge}' if judge else 'set beforehand'}.",
        is_at_bound and f"No higher penalty did better by {judge}.",
        is_bounded and not is_at_bound and f"No penalty was tried that would let over {rate} of edges be false.",
        size > settings["max_parents"] and f"Each condition had at most {settings['max_parents']} candidate parents.",
        settings["require"] and f"These edges were required: {', '.join(settings['require'])}.",
        settings["forbid"] and f"These edges were forbidden: {', '.join(settings['forbid'])}.",
        settings["mixture_stop"] and "Coefficients that a Gaussian mixture placed at zero were then removed.",
        settings.get("negligible", 1) > 1
        and all(chosen)
        and settings["predict_with"] != "penalised"
        and f"An edge was listed only if its hazard ratio lay over a standard error outside {_negligible(settings)},"
        " over all time or in its first years, or varied as much with a modifier.",
        len(results["edges"])
        and "Hazard ratios and their intervals come from a refit of the selected edges without the penalty.",
        *_specificity(results, settings),
        len(results["edges"]) and _PREDICTING[settings["predict_with"] if all(chosen) else "refit"],
        len(results["edges"]) and _how_risks_were_found(network),
    )
    if len(results["cluster_edges"]):
        written.add("A second network of that kind was fitted among the clusters, in place of the conditions.")
    written.limits.append(
        "Edges are associations in time. Anything unmeasured that raises the rates of two conditions will link them."
    )
    if len(results["liabilities"]):
        written.limits.append(
            "A shared edge is not a false one: conditions that lead to each other look like conditions with a common"
            " cause. A specific edge may still have a common cause that few other conditions share."
        )
    if not network.windows:
        written.limits.append("Risks assume that a rate depends on which conditions a person has, not on for how long.")


def _negligible(settings: dict[str, Any]) -> str:
    return f"1/{settings['negligible']:g} to {settings['negligible']:g}"


def _how_missing_values_were_treated(network: Network, settings: dict[str, Any]) -> str | None:
    if set(network.design.variables) <= {"age", "entry_age", "sex"}:
        return None
    return _MISSING[settings.get("missing", "indicator")].format(settings.get("imputations"))


def _how_risks_were_found(network: Network) -> str:
    from multimorbid.inference.batch import method_for

    return (
        f"They were {_SOLVERS[method_for(network)]}, and their intervals allow for the uncertainty of the coefficients,"
        " given the selected edges."
    )


def _specificity(results: Results, settings: dict[str, Any]) -> list[Any]:
    if not settings.get("liabilities") or results["edges"].empty:
        return []
    if results["liabilities"].empty:
        return ["No shared liability was found, so edges were not adjusted for any."]
    found = words.counted(results["liabilities"]["liability"].nunique(), "unseen liability", "unseen liabilities")
    return [
        f"A robust low-rank model of all pairs' log hazard ratios found {found}, chosen by marginal likelihood.",
        "An edge was specific if its ratio net of shared liability differed from 1 at a false discovery rate of"
        f" {100 * settings['false_edges']:g}%, with a 95% confidence interval outside {_negligible(settings)}.",
    ]


def _evaluation(written: Methods, results: Results, settings: dict[str, Any]) -> None:
    if (scores := results["evaluation"]).empty:
        written.add("There were too few cases to judge predictions by.")
        return
    is_panel, at_onset = results.study.resolved("cohort").get("panel"), "on the day of each diagnosis"
    ages = [f"{float(age):g}" for age in settings["at"] if str(age).strip().lower() not in ("entry", "onset")]
    at = results.study.resolved("evaluate").get("at", "entry" if settings["at"] or is_panel else "ages")
    when = {"ages": "at every fifth year of age", "entry": "at the first visit" if is_panel else "at entry"}
    moments = ["at ages " + words.listed(ages) if ages else when.get(at, at_onset)]
    moments += [at_onset] * bool((scores["scope"] == "onset").any())
    column, is_level, level = map(str.strip, (settings.get("hold_out") or "").partition("="))
    left_out = f"the people whose {column} is {level}" if is_level else f"the records from {column} on"
    left_out = left_out if column else f"a random {words.percent(settings['held_out'])} of people"
    models = words.listed(words.in_sentence(model_name(model)) for model in scores["model"].unique())
    written.add(
        "A model saved from another study was judged on the people of this one."
        if settings.get("saved_model")
        else f"The models ({models}) were fitted again without {left_out}, and judged on those.",
        settings.get("recalibrate")
        and f"The level and slope of each of its rates were also recalibrated without {left_out}, and only those were"
        " used to judge it, before and after.",
        results.people > settings["evaluation_people"]
        and f"This used a random sample of about {settings['evaluation_people']:,} people.",
        f"Predictions were made {' and '.join(moments)}, for"
        f" {words.listed(f'{years:g}' for years in sorted(scores['years'].unique()))} years ahead.",
        "AUC, Brier score and calibration were weighted by the inverse probability of remaining under observation.",
    )
    if not settings.get("saved_model"):
        written.limits.append("Accuracy was measured within the same source, and is likely to be lower elsewhere.")
