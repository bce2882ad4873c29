"""The section, finding and methods that describe the population."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from multimorbid.description.baseline import CONDITION, MEAN, PEOPLE
from multimorbid.description.groups import EVERYONE, SEX, YEAR
from multimorbid.report import words
from multimorbid.report.description_figures import (
    group_name,
    incidence_figure,
    life_years_figures,
    main_life_years,
    members_of,
    pattern_figures,
    prevalence_figures,
)
from multimorbid.report.layout import Listing, Part, Section
from multimorbid.report.results import Results

if TYPE_CHECKING:
    from multimorbid.report.methods import Methods

ANCHOR, TITLE = "population", "How many have several conditions"
_JENSEN = (
    "Jensen AB, et al. Temporal disease trajectories condensed from population-wide registry data covering 6.2 million"
    " patients. Nature Communications, 2014; 5: 4022. doi:10.1038/ncomms5022"
)
_STANDARDS = {
    "cohort": "the cohort's own person-years",
    "europe": "the European Standard Population of 2013",
    "who": "the WHO's world standard population",
}
_MOST_COLUMNS = 7
_MOST_ROWS = 12
_MOST_CONDITIONS = 5


def section(results: Results) -> Section:
    lead = "Prevalence is the share of observed time that people lived with the conditions. Bands are 95% intervals."
    if "by" not in results["multimorbidity"]:
        finding = "Nothing says how long people were observed."
        return Section(ANCHOR, TITLE, finding, "The population was not described.", results.study.notes("describe"))
    parts = [
        Part([], listing=_table_one(results)),
        Part([*prevalence_figures(results), *life_years_figures(results)]),
        Part([], listing=_gaps(results)),
        Part([*incidence_figure(results), *pattern_figures(results)]),
        Part([], listing=_members(results)),
    ]
    shown = [part for part in parts if part.figures or part.listing]
    notes, shown_in = results.study.notes("describe"), ["multimorbidity", "life_years", "sequences"]
    return Section(ANCHOR, TITLE, _finding(results), lead, notes, shown, shown_in=shown_in)


def description_methods(written: "Methods", results: Results, settings: dict[str, Any]) -> None:
    if results["multimorbidity"].empty:
        return
    has_life_years = len(results["life_years"]) > 0
    written.add(
        "Prevalence was the share of person-years at risk that were lived with at least two, three or four conditions."
        " Incidence was first onsets over the person-years of those without the condition, with exact Poisson"
        " intervals.",
        results["incidence"]["age_from"].notna().any()
        and f"Both were directly standardised, in five-year bands of age, to {_STANDARDS[settings['standard']]}.",
        has_life_years
        and "Life expectancy came from an abridged life table, and was divided among numbers of conditions by"
        " Sullivan's method.",
        f"Intervals for prevalence{' and life expectancy' * has_life_years} came from a jackknife over people.",
        "Combinations were compared with independence among people of the same age, sex and length of follow-up.",
        f"Pairs of diagnoses with a direction were chained into sequences {written.cite(_JENSEN)}. A sequence was kept,"
        " at a false discovery rate of 5%, if its odds were over 1.1 times those expected from the ages, sexes and"
        " years in which each diagnosis is made.",
        len(results["cluster_people"])
        and "People joined a cluster with their second diagnosis in it, or their first if it had only two of its own,"
        " and their later deaths were compared with those of everyone of the same age and sex.",
    )
    if has_life_years:
        written.limits.append("Life expectancy is that of someone who meets the cohort's rates at every age.")


def _finding(results: Results) -> str:
    table = results["multimorbidity"].dropna(subset="prevalence")
    shares = table[(table["by"] == EVERYONE) & table["age_from"].isna()].set_index("conditions")["prevalence"]
    if "2+" not in shares:
        return "There were too few people with and without several conditions to say how common that is."
    found = f"At any one time, {words.percent(shares['2+'])} had two or more conditions"
    found += f", and {words.percent(shares['4+'])} had four or more." if shares.get("4+") else "."
    life = main_life_years(results).dropna(subset="years_several")
    for row in life[life["by"] == EVERYONE].itertuples():
        until = "" if pd.isna(row.age_to) else f" before {row.age_to:g}"
        found += (
            f" At {row.age_from:g}, people could expect {row.life_expectancy:.1f} more years{until},"
            f" {row.years_several:.1f} of them with two or more."
        )
    for _, first in results["sequences"].head(1).iterrows():
        steps = "; then ".join(map(words.in_sentence, members_of(results, first)))
        found += f" The commonest sequence of diagnoses was {steps} ({words.count(first['people'])} people)."
    return found


def _table_one(results: Results) -> Listing | None:
    table = results["baseline"].fillna({"level": ""}).astype({"level": "str", "group": "str"})
    if table.empty:
        return None
    by = table["by"].iloc[-1]  # The user's own column, if there is one, and otherwise sex.
    table = table[table["by"].isin([EVERYONE, by])]
    everyone = table[(table["by"] == EVERYONE) & (table["characteristic"] != by)]
    has_mean = everyone["characteristic"].isin(everyone["characteristic"][everyone["level"] == MEAN])
    rank = everyone.groupby("characteristic")["people"].rank(method="first", ascending=False)
    is_condition = everyone["characteristic"] == CONDITION
    is_level = ~has_mean & (rank <= _MOST_ROWS)
    kept = everyone[(is_level & (~is_condition | (rank <= _MOST_CONDITIONS))) | (everyone["level"] == MEAN)]
    rows = kept[["characteristic", "level"]]
    columns = {
        group_name(key[0], key[1], alone=True): [_cell(row) for row in rows.merge(group, how="left").itertuples()]
        for key, group in list(table.groupby(["by", "group"], sort=False))[:_MOST_COLUMNS]
    }
    names = [_row_name(results, *row) for row in rows.itertuples(index=False)]
    caption = "People (and their share), or the mean (and standard deviation), on the first day at risk"
    caption += "." if by in (EVERYONE, SEX) else f", by {by}."
    return Listing("At entry", caption, pd.DataFrame({" ": names} | columns), list(columns))


def _row_name(results: Results, characteristic: str, level: str) -> str:
    if characteristic == CONDITION:
        return f"Has {words.in_sentence(results.label(level))}"
    if characteristic == SEX:
        return group_name(SEX, level)
    return words.capital(characteristic) + {"": "", MEAN: ", mean"}.get(level, f": {level}")


def _cell(row: Any) -> str:
    if pd.notna(row.mean):
        return f"{row.mean:,.3g} ({row.sd:,.3g})" if abs(row.mean) < 1_000 else f"{row.mean:,.0f} ({row.sd:,.0f})"
    if pd.isna(row.people):
        return "–"
    return words.count(row.people) + ("" if row.characteristic == PEOPLE else f" ({words.percent(row.share)})")


def _gaps(results: Results) -> Listing | None:
    table = results["multimorbidity_gaps"].dropna(subset="standardised")
    table = table[(table["conditions"] == "2+") & ~table["by"].isin([EVERYONE, YEAR])].groupby("by").head(_MOST_ROWS)
    if table["difference"].isna().all():
        return None
    rows = pd.DataFrame(
        {
            "Group": group_name(row.by, row.level),
            "Two or more": f"{row.standardised:.1%}",
            "Gap, in points": "Reference"
            if row.level == row.reference
            else _spread(100 * row.difference, 100 * row.difference_low, 100 * row.difference_high, ".1f"),
            "Ratio": _spread(row.ratio, row.ratio_low, row.ratio_high),
        }
        for row in table.itertuples()
    )
    caption = "Prevalence of two or more conditions, standardised by age, with 95% confidence intervals."
    return Listing("Gaps between groups", caption, rows, list(rows.columns[1:]))


def _members(results: Results) -> Listing | None:
    if (table := results["cluster_people"]).empty or table["people"].isna().all():
        return None
    everyone = table[table["by"] == EVERYONE].dropna(subset="people").nlargest(_MOST_ROWS, "people")
    women = table[(table["by"] == SEX) & (table["level"] == "F")].set_index("cluster")["people"]
    rows = pd.DataFrame(
        {
            "Cluster": f"{row.name} ({row.cluster})",
            "People": f"{words.count(row.people)} ({words.percent(row.share)})",
            "Women": words.percent(women.get(row.cluster, float("nan")) / row.people),
            "Mean age": "–" if pd.isna(row.mean_age) else f"{row.mean_age:.0f}",
            "Mortality ratio": _spread(row.mortality_ratio, row.mortality_low, row.mortality_high),
        }
        for row in everyone.itertuples()
    )
    rows = rows.loc[:, (rows != "–").any()]
    caption = (
        "People who join each of the largest clusters, their age then, and their later deaths over those of everyone of"
        " the same age and sex (95% CI). A cluster that is alike in two groups is one row."
    )
    return Listing("Who is in each cluster", caption, rows, list(rows.columns[1:]))


def _spread(value: float, low: float, high: float, style: str = ".2f") -> str:
    return "–" if pd.isna([value, low, high]).any() else f"{value:{style}} ({low:{style}} to {high:{style}})"
