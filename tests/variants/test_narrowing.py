"""A narrowed cohort is the cohort that the source would give under the stricter rules."""

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cohort import owners
from multimorbid.cohort.shard import entries
from multimorbid.settings.variants import NarrowingSettings
from multimorbid.variants.narrowing import narrowed

MADE_WITH = {"washout": 1.0, "min_age": 0.0}


@pytest.fixture(scope="module")
def tables():
    made = mm.simulation.simulate_realistic(1_500, conditions=6, visit_rows=False)
    people = made.people.assign(bmi=20.0 + made.people["person"] % 17, region=made.people["person"] % 3)
    people = people.assign(bmi=people["bmi"].mask(people["person"] % 10 == 0))
    people["region"] = people["region"].map({0: "North, far", 1: "South", 2: "West"})
    # A gap of two years gives a third of the people a second period, with a washout of its own.
    leaves, returns = (people["start"] + pd.Timedelta(days=days) for days in (1_200, 1_930))
    has_gap = (people["person"] % 3 == 0) & (returns < people["end"])
    periods = [people.assign(end=people["end"].mask(has_gap, leaves)), people.assign(start=returns)[has_gap]]
    return made.events, pd.concat(periods)


def cohort_of(events, people, **settings):
    return mm.Cohort.from_records(mm.read(events, people=people), **settings)


def narrow(cohort, **settings):
    return narrowed(cohort, NarrowingSettings.from_preset(None, **settings), MADE_WITH)


def contents(cohort):
    """Of the people who have any time at risk, up to its end."""
    shard = cohort.shards[0].load()
    shard = shard.filter(np.diff(shard.periods.offsets) > 0)
    last = shard.periods.end[shard.periods.offsets[1:] - 1]
    person = np.array(shard.person)
    episodes = entries(shard.episodes, shard.episodes.onset <= last[owners(shard.episodes.offsets)])
    spells = [person[owners(episodes.offsets)], cohort.conditions["condition"].to_numpy()[episodes.condition]]
    return [
        pd.DataFrame(dict(enumerate(columns)))
        for columns in (
            [person, shard.death],
            [person[owners(shard.periods.offsets)], *shard.periods[1:]],
            [*spells, *episodes[2:]],
        )
    ]


@pytest.mark.parametrize(
    "rules",
    [{"washout": 3}, {"min_age": 62.5}, {"study_start": "2010-03-01", "study_end": "2017-06-30", "washout": 2}],
    ids=str,
)
def test_less_time_is_what_the_source_gives(tables, rules):
    whole = cohort_of(*tables)
    found, fresh = narrow(whole, **rules), cohort_of(*tables, **rules)
    assert 0 < found.onsets_of.sum() < 0.9 * whole.onsets_of.sum()
    for own, expected in zip(contents(found), contents(fresh), strict=True):
        pd.testing.assert_frame_equal(own, expected, rtol=0, atol=1.01 / 365.25 if "washout" in rules else 0)


def test_a_greatest_age_ends_observation(tables):
    events, people = tables
    at_seventy = people["birth"] + pd.Timedelta(days=25_567)
    cut = people.assign(
        end=np.minimum(people["end"], at_seventy), death=people["death"].mask(lambda day: day > at_seventy)
    )
    fresh = cohort_of(events, cut[cut["start"] < cut["end"]], max_loss=1)
    for own, expected in zip(
        contents(narrow(cohort_of(*tables), max_age=25_567 / 365.25)), contents(fresh), strict=True
    ):
        pd.testing.assert_frame_equal(own, expected, rtol=0, atol=1e-8)


def test_people_are_chosen_by_columns_and_by_conditions_on_entry(tables):
    cohort = cohort_of(*tables)
    people = tables[1].drop_duplicates("person").astype({"person": str}).set_index("person")
    name = cohort.conditions["condition"][(cohort.people_with - cohort.onsets_of).argmax()]
    entry = contents(cohort)[1].groupby(0)[1].min()
    onset = cohort.onsets().query("condition == @name").set_index("person")["age"]
    people = people.loc[entry.index].assign(has_it=onset.reindex(entry.index) <= entry)
    for where, query in {
        "sex=f,bmi>=30": "sex == 'F' and bmi >= 30",
        "bmi!=25": "bmi != 25 and bmi == bmi",
        "region=North, far|West": "region != 'South'",
        f"{name}=yes": "has_it",
        f"{name}=no": "not has_it",
    }.items():
        assert set(contents(narrow(cohort, where=where))[0][0]) == set(people.query(query).index), where


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"washout": 0.5}, "made with --washout 1.0"),
        ({"where": "sex"}, "Write it as in"),
        ({"where": "age>50"}, "--min-age and --max-age"),
        ({"where": "sex>F"}, "one of: F, M"),
        ({"where": "bmi=high"}, "are numbers"),
        ({"where": "bim>3"}, "no such column"),
        ({"min_age": 70, "max_age": 60}, "leaves nobody"),
    ],
)
def test_what_cannot_be_served_is_refused(tables, settings, message):
    with pytest.raises(mm.InputError, match=message):
        narrow(cohort_of(*tables), **settings)
