"""The call that describes a cohort."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multimorbid.cohort import Cohort, Shard
from multimorbid.cohort.sex import sex_codes
from multimorbid.compute import one_blas_thread, sum_over_shards
from multimorbid.description.ages import AgeBands, standard_weights
from multimorbid.description.baseline import baseline_table
from multimorbid.description.combinations import combination_table
from multimorbid.description.groups import SEX, Grouping, calendar_years, groupings_of
from multimorbid.description.incidence import incidence_by_age, incidence_by_group
from multimorbid.description.intervals import blocks_of
from multimorbid.description.life_years import life_table
from multimorbid.description.membership import membership_table
from multimorbid.description.mortality import death_rates
from multimorbid.description.person_time import at_risk, onsets_and_years
from multimorbid.description.prevalence import StateSums, gap_table, prevalence_table, state_sums
from multimorbid.description.sequences import sequence_table
from multimorbid.errors import InputError
from multimorbid.settings.description import DescriptionSettings

if TYPE_CHECKING:
    from multimorbid.clusters import TemporalNMF


@dataclass(frozen=True, repr=False)
class Description:
    """Exact tables, each with the name of its file in a study. Nothing in them is hidden or rounded."""

    baseline: pd.DataFrame
    multimorbidity: pd.DataFrame
    multimorbidity_gaps: pd.DataFrame
    incidence: pd.DataFrame
    incidence_groups: pd.DataFrame
    life_years: pd.DataFrame
    combinations: pd.DataFrame
    sequences: pd.DataFrame
    cluster_people: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        tables = (name for name, table in vars(self).items() if isinstance(table, pd.DataFrame))
        return f"<description with the tables {', '.join(tables)}>"


def describe(cohort: Cohort, clusters: "TemporalNMF | None" = None, **settings: Any) -> Description:
    """Table 1, prevalence, incidence, life expectancy, combinations and sequences, and who is in any `clusters`."""
    chosen = DescriptionSettings.from_preset(None, **settings)
    return describe_groups(cohort, groupings_of(cohort, chosen.by, chosen.reference), clusters, chosen)


def counted_conditions(conditions: pd.DataFrame) -> np.ndarray:
    """Which count towards multimorbidity: medicines and the like do not, unless there is nothing else."""
    is_condition = (conditions["kind"] == "condition").to_numpy(bool)
    return is_condition | ~is_condition.any()


def describe_groups(
    cohort: Cohort, groups: list[Grouping], clusters: "TemporalNMF | None", settings: DescriptionSettings
) -> Description:
    cohort.require_follow_up()
    kept_loaded = cohort.map(Shard.load)
    with one_blas_thread():
        return _describe(kept_loaded, groups, clusters, settings)


def _describe(
    cohort: Cohort, groups: list[Grouping], clusters: "TemporalNMF | None", settings: DescriptionSettings
) -> Description:
    years = calendar_years(cohort)
    groupings = [*groups, years] if years else groups
    bands, counted = AgeBands.of(cohort.has_ages), counted_conditions(cohort.conditions)
    arguments = groupings, bands, counted, sex_codes(cohort.conditions["sex"]), settings.seed
    onsets, states = sum_over_shards(_count, cohort.shards, *arguments, label="Person-years")
    weights = standard_weights(settings.standard, states[0].years.sum(axis=(0, 1, 3)))
    names, rates = cohort.conditions["condition"].tolist(), death_rates(cohort)
    by_sex = next((place for place, grouping in enumerate(groups) if grouping.name == SEX), 0)
    from_ages = sorted(set(settings.life_from))
    life_years = _stacked(life_table(*each, from_ages) for each in zip(states, groups, strict=False))
    notes, members = _notes(cohort, counted, life_years), None
    if clusters is not None:
        try:
            nodes = clusters.as_conditions(cohort)
        except InputError:
            notes.append("There are no clusters whose people can be described.")
        else:
            members = membership_table(nodes, groups, rates)
    return Description(
        baseline=baseline_table(cohort, groups, counted),
        multimorbidity=_stacked(prevalence_table(*each, bands) for each in zip(states, groupings, strict=True)),
        multimorbidity_gaps=_stacked(gap_table(*each, weights) for each in zip(states, groupings, strict=True)),
        incidence=incidence_by_age(onsets[by_sex], groups[by_sex], bands, names),
        incidence_groups=_stacked(
            incidence_by_group(*each, weights, names) for each in zip(onsets, groupings, strict=True)
        ),
        life_years=life_years,
        combinations=combination_table(cohort, counted, bands, settings.listed),
        sequences=sequence_table(cohort, counted, years.edges if years else np.zeros(0), rates, settings.listed),
        cluster_people=members,
        notes=notes,
    )


def _notes(cohort: Cohort, counted: np.ndarray, life_years: pd.DataFrame) -> list[str]:
    notes = {
        "Ages are unknown, so nothing is given by age or standardised for it.": not cohort.has_ages,
        "In a panel, a condition is dated at the visit that first shows it.": cohort.is_panel,
        "Only conditions count towards multimorbidity, combinations and sequences.": not counted.all(),
        "Life expectancy needs deaths, and enough people at every later age.": cohort.has_ages and life_years.empty,
        "Too few people are followed into old age, so some life expectancies count years up to a fixed age.": (
            life_years["age_to"].notna().any()
        ),
    }
    return [note for note, applies in notes.items() if applies]


def _stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)


def _count(
    shard: Shard, groupings: list[Grouping], bands: AgeBands, counted: np.ndarray, limited_to: np.ndarray, seed: int
) -> tuple[tuple[np.ndarray, ...], tuple[StateSums, ...]]:
    by_age, sexes, block = at_risk(shard).cut(bands.edges)[0], shard.sex, blocks_of(shard, seed)
    onsets, states = [], []
    for grouping in groupings:
        spans, level = grouping.divide(shard, by_age)
        band, shape = spans.band(bands.edges), (len(grouping.levels), bands.size)
        sums = onsets_and_years(shard, spans, level * bands.size + band, shape[0] * shape[1], sexes, limited_to)
        onsets.append(sums.reshape(2, *shape, len(limited_to)))
        states.append(state_sums(shard, spans, level, band, shape, block, counted))
    return tuple(onsets), tuple(states)
