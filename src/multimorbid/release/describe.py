"""What may leave of a description of the cohort."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort
from multimorbid.description import Description
from multimorbid.description.baseline import CONDITION, MEAN, PEOPLE
from multimorbid.description.combinations import RATIO
from multimorbid.description.groups import EVERYONE, Grouping, groupings_of, people_at_risk
from multimorbid.description.incidence import RATE, STANDARDISED
from multimorbid.description.life_years import KINDS
from multimorbid.description.mortality import MORTALITY
from multimorbid.description.prevalence import PREVALENCE
from multimorbid.description.sequences import IN_ORDER
from multimorbid.errors import InputError
from multimorbid.outputs import SavedModel, Table
from multimorbid.release.counts import covered, is_small, pooled_bands
from multimorbid.release.precision import Precision
from multimorbid.release.tables import POOLED

_STRAY_SHARE = 0.005
"""A remainder under this share of people would have a hidden cell in most rows, and each takes a main group's too."""


def releasable_groups(
    cohort: Cohort, by: Sequence[str], reference: Sequence[str], largest_hidden: int
) -> tuple[list[Grouping], list[str]]:
    """The groups that were asked for, without rare levels, and a note for each that had some."""
    asked = groupings_of(cohort, by, reference)
    for each in asked:
        # Those who ever have it, less those who have it on entry, would be its few onsets.
        if each.condition is not None and is_small(cohort.onsets_of[each.condition], largest_hidden):
            raise InputError(
                f"--by cannot be {each.name!r}: it has so few onsets that its groups would give them away."
            )
    groups = [_pooled(*each, largest_hidden) for each in zip(asked, people_at_risk(cohort, asked), strict=True)]
    return groups, [
        f"People whose {pooled.name} is rare, or seldom blank, are counted as Other or with the commonest level."
        for pooled, whole in zip(groups, asked, strict=True)
        if pooled.levels != whole.levels
    ]


def _pooled(grouping: Grouping, people: np.ndarray, largest_hidden: int) -> Grouping:
    """Rare levels as one, which is counted with the commonest level if it is still a stray. So are stray blanks."""
    if not largest_hidden:
        return grouping
    sizes = pd.Series(people, grouping.levels)
    strays = max(largest_hidden, _STRAY_SHARE * people.sum())
    is_rare = (sizes <= np.where(sizes.index == grouping.missing, strays, largest_hidden)) | (sizes.index == POOLED)
    common = sizes[~is_rare & (sizes > 0)]
    into = str(common.idxmax()) if len(common) and sizes[is_rare].sum() <= strays else POOLED
    return grouping.renamed(dict.fromkeys(sizes.index[is_rare & (sizes > 0)], into))


def unnamed_conditions(cohort: Cohort, largest_hidden: int) -> list[str]:
    """Those that too few have for their names to be shown. One that nobody has may be that of somebody left out."""
    return list(cohort.conditions["condition"][cohort.people_with <= largest_hidden]) if largest_hidden else []


def released(exact: Description, rare: Collection[str], largest_hidden: int) -> dict[str, Table | SavedModel]:
    precision = Precision(largest_hidden)
    incidence, by_group = (rows[~rows["condition"].isin(rare)] for rows in (exact.incidence, exact.incidence_groups))
    telling = _with_telling_years(exact, largest_hidden)
    by_sex = telling[telling["by"] == "sex"].rename(columns={"level": "sex"})[["condition", "sex"]]
    tables: dict[str, Table | SavedModel] = {
        "baseline.csv": _baseline(exact, precision, largest_hidden),
        "multimorbidity.csv": _prevalence(exact.multimorbidity, precision),
        "multimorbidity_gaps.csv": _gaps(exact.multimorbidity_gaps, precision),
        "incidence.csv": Table(
            _without_years(_in_wider_bands(incidence, largest_hidden), by_sex),
            "First onsets and person-years by sex and age. Bands with few are joined to their neighbours.",
            counts=("onsets",),
            amounts=("person_years",),
            derived=RATE,
            sums={"onsets": [("condition",), ("condition", "sex")]},
            exact=exact.incidence,
        ),
        "incidence_groups.csv": Table(
            _without_years(by_group, telling),
            "First onsets and person-years in each group and year, with rates that are standardised by age.",
            counts=("onsets",),
            amounts=("person_years",),
            derived=precision.suited_to("onsets", "age_factor") | precision.digits(2, "design_effect") | STANDARDISED,
            rests_on={("age_factor", "design_effect"): ("onsets",)},
            sums={"onsets": [("condition", "by")]},
            exact=exact.incidence_groups,
        ),
        "life_years.csv": _life_years(exact.life_years, precision),
        "combinations.csv": Table(
            exact.combinations,
            "People with each of the commonest sets of conditions, and the number expected by chance.",
            counts=("people",),
            support=("people",),
            derived=precision.suited_to("people", "expected") | RATIO,
        ),
        "sequences.csv": Table(
            exact.sequences,
            "People whose diagnoses came in each order, the number expected by chance, and their later deaths.",
            counts=("people", "with_all", "deaths"),
            support=("people",),
            amounts=("person_years",),
            derived=precision.suited_to("people", "expected")
            | precision.suited_to("deaths", "expected_deaths")
            | precision.decimals(1, "gap_1", "gap_2", "gap_3")
            | precision.upper_bound("q_value")
            | IN_ORDER
            | MORTALITY,
            rests_on={("expected_deaths",): ("deaths",)},
        ),
    }
    if exact.cluster_people is not None:
        tables["cluster_people.csv"] = _members(exact.cluster_people, precision)
    return tables


def _with_telling_years(exact: Description, largest_hidden: int) -> pd.DataFrame:
    """condition, by and level of the groups whose time at risk would give the few who have a condition on entry.

    With no onsets, it falls short of the group's whole time by just those people's. Another group is hidden with it.
    """
    keys, held = ["condition", "by", "level"], exact.baseline[exact.baseline["characteristic"] == CONDITION]
    rows = held.rename(columns={"level": "condition", "group": "level"}).merge(exact.incidence_groups, on=keys)
    people = rows["people"].to_numpy(float)
    is_telling = is_small(people, largest_hidden) & (rows["onsets"] == 0).to_numpy()
    sums = [np.asarray(positions) for positions in rows.groupby(["condition", "by"]).indices.values()]
    return rows.loc[covered(people, is_telling, sums, largest_hidden), keys]


def _without_years(rows: pd.DataFrame, groups: pd.DataFrame) -> pd.DataFrame:
    is_among = pd.MultiIndex.from_frame(rows[list(groups)]).isin(pd.MultiIndex.from_frame(groups))
    return rows.assign(person_years=rows["person_years"].mask(is_among))


def _with_rare_levels_pooled(rows: pd.DataFrame, largest_hidden: int) -> pd.DataFrame:
    """As in characteristics.csv, or the two tables would differ by the people of a rare level."""
    keys = ["by", "group", "characteristic", "level"]
    is_level = ~rows["characteristic"].isin([PEOPLE, CONDITION]) & (rows["level"] != MEAN)
    rows = rows.copy()
    for name, levels in rows[is_level & (rows["by"] == EVERYONE)].groupby("characteristic"):
        sizes = levels.groupby("level")["people"].sum()
        rare = sizes[is_small(sizes, largest_hidden) | (sizes.index == POOLED)]
        common = sizes.drop(rare.index)
        into = common.idxmax() if len(common) > 1 and rare.sum() <= largest_hidden else POOLED
        rows.loc[is_level & (rows["characteristic"] == name) & rows["level"].isin(rare.index), "level"] = into
    rows["people"] = rows.groupby(keys)["people"].transform("sum").where(rows["people"].notna())
    return rows.drop_duplicates(keys)


def _baseline(exact: Description, precision: Precision, largest_hidden: int) -> Table:
    rows, onsets = exact.baseline, exact.incidence_groups[exact.incidence_groups["by"] == EVERYONE]
    if largest_hidden:
        # Those who ever have a condition, less those who have it on entry, are its onsets.
        few_onsets = onsets["condition"][is_small(onsets["onsets"], largest_hidden)]
        rows = rows[~((rows["characteristic"] == CONDITION) & rows["level"].isin(few_onsets))]
        rows = _with_rare_levels_pooled(rows, largest_hidden)
    overall = rows[rows["by"] == EVERYONE][["characteristic", "level", "people"]].rename(columns={"people": "holders"})
    across_groups = ("by", "characteristic", "level")
    return Table(
        rows.merge(overall, how="left"),
        "Table 1: people in each level of each characteristic on their first day at risk, and means, by group.",
        counts=("people",),
        support=("everyone", "holders"),
        shares={"share": ("people", "everyone")},
        derived=precision.digits(3, "mean", "sd"),
        rests_on={("mean", "sd"): ("varied",)},
        sums={"people": [across_groups, ("by", "group", "characteristic")], "everyone": [across_groups]},
        exact=exact.baseline,
    )


def _prevalence(rows: pd.DataFrame, precision: Precision) -> Table:
    sums = [("by", "age_from", "conditions"), ("by", "level", "conditions")]
    return Table(
        rows,
        "People and person-years with at least two, three and four conditions, by group and age.",
        counts=("people", "cases"),
        support=("people",),
        amounts=("person_years", "case_years"),
        derived=precision.digits(2, "design_effect") | PREVALENCE,
        rests_on={("design_effect",): ("cases", "non_cases")},
        sums={"people": sums, "cases": sums},
    )


def _gaps(rows: pd.DataFrame, precision: Precision) -> Table:
    counts = ("cases", "non_cases")
    reference = rows[rows["level"] == rows["reference"]][["by", "conditions", *counts]]
    own = ("standardised", "low", "high")
    gaps = tuple(f"{name}{limit}" for name in ("difference", "ratio") for limit in ("", "_low", "_high"))
    return Table(
        rows.merge(reference, how="left", on=["by", "conditions"], suffixes=("", "_of_reference")),
        "Prevalence standardised by age in each group, and its gap from that of a reference group.",
        support=("people",),
        derived=precision.digits(3, *own, *gaps),
        rests_on={own: counts, gaps: (*counts, *(f"{name}_of_reference" for name in counts))},
        sums={"cases": [("by", "conditions")]},
    )


def _life_years(rows: pd.DataFrame, precision: Precision) -> Table:
    own, gaps = ("life_expectancy", "low", "high"), ("difference", "difference_low", "difference_high")
    parts = tuple(name for kind in KINDS for name in (f"years_{kind}", f"{kind}_low", f"{kind}_high"))
    reference = rows[rows["level"] == rows["reference"]][["by", "age_from", "deaths"]]
    rows = rows.merge(reference, how="left", on=["by", "age_from"], suffixes=("", "_of_reference"))
    return Table(
        # Deaths accumulate from the oldest age down.
        rows.sort_values("age_from", ascending=False, kind="stable"),
        "Life expectancy, and the years of it with no, one and several conditions.",
        support=("deaths",),
        derived=precision.decimals(1, *own, *parts, *gaps),
        rests_on={own: ("deaths",), parts: ("deaths", "fewest_people"), gaps: ("deaths", "deaths_of_reference")},
        sums={"deaths": [("by", "age_from")]},
        running={"deaths": ("by", "level")},
    )


def _members(rows: pd.DataFrame, precision: Precision) -> Table:
    sums = [("cluster", "by")]
    return Table(
        rows,
        "People who join each cluster, in each group, and their later deaths against those expected.",
        counts=("people", "deaths"),
        support=("everyone",),
        shares={"share": ("people", "everyone")},
        amounts=("person_years",),
        derived=precision.decimals(1, "mean_age") | precision.suited_to("deaths", "expected_deaths") | MORTALITY,
        rests_on={("mean_age",): ("people",), ("expected_deaths",): ("deaths",)},
        sums={"people": sums, "deaths": sums},
    )


def _in_wider_bands(rows: pd.DataFrame, largest_hidden: int) -> pd.DataFrame:
    if not largest_hidden or rows.empty:
        return rows
    counts, band = rows[["onsets", "person_years"]].to_numpy(float), np.zeros(len(rows))
    for positions in rows.groupby(["condition", "sex"]).indices.values():
        band[positions] = pooled_bands(counts[positions], largest_hidden)
    bands = rows.assign(band=band).groupby(["condition", "sex", "band"], sort=False)
    ends = bands["age_from"].first(), bands["age_to"].last(skipna=False)
    joined = pd.concat([*ends, bands[["onsets", "person_years"]].sum()], axis=1)
    return joined.reset_index().drop(columns="band").assign(**RATE)
