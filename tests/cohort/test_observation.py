"""Ends, deaths and blanks, however a registry writes them."""

import numpy as np
import pandas as pd
import pytest

import multimorbid as mm
from multimorbid.cohort import owners
from multimorbid.coverage import PRESENT, last_covered
from multimorbid.simulation import simulate_veterans
from tests.cohort import literal
from tests.sources.helpers import cohort, warned, write

OPENS, CLOSES = pd.Timestamp("2008-01-01"), pd.Timestamp("2017-12-31")
ONSET_RATE, DEATH_RATE = 0.05, 0.03


def days(count):
    return pd.to_timedelta(np.round(count), unit="D")


def registry(seed, size=4_000):
    """People join over four years, and some leave. Rates are constant, and a tenth have the condition on joining."""
    random = np.random.default_rng(seed)
    start = pd.Series(OPENS + days(random.uniform(0, 1461, size)))
    leaves, dies, falls_ill = (
        start + days(np.minimum(random.exponential(365.25 / rate, size), 20_000) + 1)
        for rate in (0.02, DEATH_RATE, ONSET_RATE)
    )
    end = pd.concat([leaves, dies], axis=1).min(axis=1).clip(upper=CLOSES)
    people = pd.DataFrame({"person": range(size), "birth": start - days(random.uniform(15_000, 25_000, size))})
    people = people.assign(start=start, end=end, death=dies.where(dies == end))
    people["smoker"] = random.choice(["yes", "no", None], size)
    old = random.random(size) < 0.1
    history = pd.DataFrame({"person": people["person"], "date": start - days(400)})[old]
    later = pd.DataFrame({"person": people["person"], "date": falls_ill})[falls_ill <= end]
    return pd.concat([history, later], ignore_index=True).assign(code="I10"), people


def risks(made):
    """Five-year risks of the condition and of death by smoking, from the rates that the cohort's arrays give."""
    rows = []
    for shard in (part.load() for part in made.shards):
        periods, episodes, who = shard.periods, shard.episodes, owners(shard.periods.offsets)
        onset = np.full(len(shard), np.inf)
        onset[owners(episodes.offsets)] = episodes.onset
        columns = {
            "alive": np.bincount(who, periods.end - periods.start, len(shard)),
            "well": np.bincount(who, np.clip(onset[who], periods.start, periods.end) - periods.start, len(shard)),
            "onsets": np.bincount(owners(episodes.offsets), 1 - episodes.prevalent, len(shard)),
            "deaths": np.isfinite(shard.death),
        }
        rows.append(pd.DataFrame(columns).assign(smoker=shard.covariates["smoker"].astype(object).fillna("blank")))
    sums = pd.concat(rows).groupby("smoker").sum()
    return 1 - np.exp(-5 * np.array([sums["onsets"] / sums["well"], sums["deaths"] / sums["alive"]]))


def still_here(people, text):
    return people.assign(end=people["end"].astype(str).mask((people["end"] == CLOSES) & people["death"].isna(), text))


def alive(people, text):
    return people.assign(death=people["death"].astype(str).mask(people["death"].isna(), text))


def one_typing_error(people, text):
    people = still_here(people, None)
    return people.assign(end=people["end"].mask(people.index == people["end"].isna().idxmax(), text))


def in_two_periods(people):
    """Those who last three years have a second row, in which a blank is filled in."""
    middle = people["start"] + days(1096)
    lasts = people["end"] > middle
    second = people.assign(start=middle + days(1), smoker=people["smoker"].fillna("no"))[lasts]
    return pd.concat([second, people.assign(end=people["end"].mask(lasts, middle))])


def left_just_before_death(people):
    earlier = (people["end"] - days(3)).clip(lower=people["start"] + days(1))
    return people.assign(end=people["end"].mask(people["death"].notna(), earlier))


def with_later_deaths(people):
    """The register of deaths runs three years longer than that of diagnoses."""
    later = CLOSES + days(1 + people["person"] * 7 % 1096)
    return people.assign(death=people["death"].mask((people["end"] == CLOSES) & (people["person"] % 11 == 0), later))


PEOPLE = {
    **{f"end {text}": lambda people, text=text: still_here(people, text) for text in (None, "NA", "1900-01-01")},
    **{f"end {year}": lambda people, year=year: still_here(people, f"{year}-12-31") for year in (2060, 2099, 9999)},
    **{f"alive {year}": lambda people, year=year: alive(people, f"{year}-01-01") for year in (1800, 2100, 9999)},
    **{f"one end {year}": lambda people, year=year: one_typing_error(people, f"{year}-01-01") for year in (2021, 2091)},
    "only leavers have ends": lambda people: still_here(people, None).pipe(
        lambda table: table.assign(end=table["end"].mask(table["death"].notna()))
    ),
    "compact dates": lambda people: still_here(people, "9999-12-31").astype(str).replace("-", "", regex=True),
    "deaths after the end": left_just_before_death,
    "deaths by month": lambda people: people.assign(death=people["death"].dt.strftime("%Y-%m")),
    "deaths on the first of the month": lambda people: people.assign(death=people["death"].dt.strftime("%Y-%m-01")),
    "deaths by year": lambda people: people.assign(death=people["death"].dt.strftime("%Y")),
    "a flag for death": lambda people: people.assign(death=people["death"].notna().astype(int)),
    "a word for death": lambda people: people.assign(status=np.where(people["death"].isna(), "Alive", "Dead")).drop(
        columns="death"
    ),
    "some deaths undated": lambda people: people.assign(
        died=people["death"].notna(), death=people["death"].mask(people["person"] % 2 == 0)
    ),
    "later deaths": with_later_deaths,
    "later deaths and no ends": lambda people: with_later_deaths(people).assign(end=still_here(people, None)["end"]),
    "two periods": in_two_periods,
}
HISTORY = (None, "1900-01-01", "1902-02-02", "unknown")


@pytest.mark.parametrize("seed", [0, 1])
def test_every_spelling_of_ends_deaths_and_blanks_gives_the_same_risks(seed, tmp_path):
    events, people = registry(seed)

    def built(events, people):
        events.to_csv(tmp_path / "events.csv", index=False)
        people.to_csv(tmp_path / "people.csv", index=False)
        return cohort(tmp_path, rules={"washout": 0})

    clean = built(events, people)
    truth = 1 - np.exp(-5 * np.array([[ONSET_RATE], [DEATH_RATE]]))
    assert risks(clean) == pytest.approx(np.broadcast_to(truth, (2, 3)), abs=0.03)
    spelt = {name: (events, spell(people)) for name, spell in PEOPLE.items()}
    is_history = events["date"] < people["start"][events["person"]].to_numpy()
    for text in HISTORY:
        spelt[f"history {text}"] = events.assign(date=events["date"].astype(str).mask(is_history, text)), people
    stray = pd.DataFrame({"person": [0, 1], "date": pd.to_datetime(["2024-05-05", "2071-01-01"]), "code": "I10"})
    spelt["stray events"] = pd.concat([events, stray]), still_here(people, None)
    for name, tables in spelt.items():
        made = built(*tables)
        assert risks(made) == pytest.approx(risks(clean), abs=0.001), name
        assert len(made) == len(clean), name
        # Without ends, the day on which the records stop is known only to within a few weeks.
        assert made.flow["deaths"].iloc[-1] == pytest.approx(clean.flow["deaths"].iloc[-1], rel=0.01), name


@pytest.fixture(scope="module")
def without_ends():
    events, people = registry(2, 1_500)
    stays = (people["end"] == CLOSES) | people["death"].notna()
    return events[stays[events["person"]].to_numpy()], people[stays]


@pytest.mark.parametrize("in_ages", [False, True])
def test_people_without_ends_are_observed_until_the_records_stop(without_ends, in_ages):
    events, people = without_ends
    expected = risks(cohort(events, people, rules={"washout": 0}))
    if in_ages:
        ages = (events["date"] - people["birth"][events["person"]].to_numpy()).dt.days / 365.25
        events = events.assign(age=ages).drop(columns="date")
    made = cohort(events, people.drop(columns="end"), rules={"washout": 0})
    assert risks(made) == pytest.approx(expected, abs=0.002)
    assert warned(made, "until the records stop") == pytest.approx(people["death"].isna().sum(), abs=1)
    assert any("until December 2017, when the source's records stop" in note for note in made.notes)


def test_with_ages_alone_and_no_ends_a_rate_model_stops_and_names_the_choice():
    events = pd.DataFrame({"person": range(40), "code": "I10", "age": np.linspace(51, 60, 40)})
    people = pd.DataFrame({"person": range(80), "start_age": 50})
    with pytest.raises(mm.InputError, match=r"end_age.*--until-last-record"):
        mm.FunctionalCTBN().fit(cohort(events, people))
    assert cohort(events, people, rules={"until_last_record": True}).has_ends
    assert cohort(events, people.assign(end_age=[None, *[61] * 79])).has_ends


@pytest.mark.parametrize("years_later", [0, 24])
def test_an_end_is_judged_by_the_records_and_not_by_the_clock(without_ends, years_later, monkeypatch):
    """An end some years after the last record is a placeholder, however late the study is run or its records stop."""
    monkeypatch.setattr("time.time", lambda: pd.Timestamp("2059-01-01").timestamp())
    events, people = (table.copy() for table in without_ends)
    is_alive = people["death"].isna()
    people.loc[is_alive, "end"] = pd.Timestamp("2030-12-31")
    for table in (events, people):
        for column in table.select_dtypes("datetime"):
            table[column] += pd.DateOffset(years=years_later)
    made = cohort(events, people)
    assert warned(made, "cannot be real") == is_alive.sum()
    assert any(f"until December {2017 + years_later}, when" in note for note in made.notes)


def test_shifted_dates_keep_their_ends_and_give_none():
    events = pd.DataFrame({"person": ["a", "b"], "code": "I10", "date": ["2110-01-01", "2190-01-01"]})
    people = pd.DataFrame({"person": ["a", "b"], "birth": ["2060-01-01", "2140-01-01"], "start": events["date"]})
    made = cohort(events, people.assign(end=["2115-01-01", "2195-01-01"]))
    assert [round(own["periods"][0][1]) for own in literal.as_people(made).values()] == [55, 55]
    assert not cohort(events, people).has_ends


def test_every_death_is_in_the_flow_table(tmp_path):
    write(
        tmp_path,
        events_csv="person,code,date\nsoon,I10,2010-01-01",
        people_csv="""person,birth,start,end,died,death_date
            soon,1950-01-01,2005-01-01,2012-01-01,1,2012-01-20
            late,1950-01-01,2005-01-01,2012-01-01,1,2012-06-01
            undated,1950-01-01,2005-01-01,2013-01-01,1,
            unreal,1950-01-01,2005-01-01,2014-01-01,0,2071-01-01
            unborn,,2005-01-01,2014-01-01,1,2014-01-01
            alive,1950-01-01,2005-01-01,2015-01-01,0,""",
    )
    made = cohort(tmp_path)
    assert made.flow.set_index("step")["deaths"].to_dict() == {
        "Read": 5,
        "No date of birth": 1,
        "Date of death that cannot be real, read as alive": 1,
        "Death outside observation": 1,
        "In the cohort": 2,
    }
    deaths = {name: round(own["death"], 2) for name, own in literal.as_people(made).items() if own["death"] < np.inf}
    assert deaths == {"soon": 62.05, "undated": 63.0}
    assert warned(made, "no date, which are put at the end") == warned(made, "Deaths outside") == 1
    assert cohort(tmp_path, censor_date="2012-01-10").flow["deaths"].iloc[-1] == 0


def test_an_undated_death_with_no_end_is_at_the_last_record():
    events = pd.DataFrame({"person": ["a", "b"], "code": "I10", "date": ["2010-01-01", "2015-01-01"]})
    people = pd.DataFrame({"person": ["a", "b"], "birth": "1950-01-01", "start": "2000-01-01", "died": [1, 0]})
    made = cohort(events, people.assign(end=None))
    assert literal.as_people(made)["a"]["death"] == pytest.approx(60, abs=0.01)
    assert warned(made, "put at the person's last record") == 1


def test_ends_long_after_the_records_stop_are_kept_and_counted(without_ends):
    events, people = without_ends
    assert not warned(cohort(events, people), "over a year after")
    late = cohort(events, still_here(people, "2022-12-31"))
    assert warned(late, "over a year after") == people["death"].isna().sum()


def test_records_that_thin_out_as_people_leave_have_not_stopped():
    events, people = simulate_veterans(2_000)
    assert not warned(cohort(events, people), "over a year after")
    assert warned(cohort(events, people.assign(end=pd.Timestamp("2019-12-31"))), "over a year after") == 2_000


def test_a_source_without_ends_covers_people_only_until_its_own_records_stop(without_ends, tmp_path):
    events, people = without_ends
    for name, rows, end in (("practice", events, "2017-12-31"), ("hospital", events[events["date"] < "2014"], None)):
        (tmp_path / name).mkdir()
        rows.to_csv(tmp_path / name / "events.csv", index=False)
        people.assign(end=end).to_csv(tmp_path / name / "people.csv", index=False)
    ((last,),) = mm.read([tmp_path / "practice", tmp_path / "hospital"]).periods.aggregate('max("end")').fetchall()
    assert pd.Timestamp(last, unit="D").strftime("%Y-%m") == "2013-12"


def counted(days):
    return pd.Series(np.floor(days)).value_counts().sort_index()


@pytest.mark.parametrize("size", [60, 1_000, 100_000])
def test_stray_dates_do_not_move_the_day_on_which_the_records_stop(size):
    random = np.random.default_rng(size)
    for _ in range(20):
        dates = random.uniform(10_000, 13_650, size)
        strays = [*random.uniform(15_000, 19_000, 1 + size // 500), PRESENT + 20_000]
        assert last_covered(counted(dates)) == pytest.approx(13_650, abs=1 + 12 * 3_650 / size)
        assert last_covered(counted(np.r_[dates, strays])) == last_covered(counted(dates))


def test_records_dated_by_year_run_to_the_end_of_the_last():
    middles = (pd.to_datetime([f"{year}-07-01" for year in range(2010, 2015)]) - pd.Timestamp(0)).days
    assert pd.Timestamp(last_covered(pd.Series(50, middles)), unit="D") == pd.Timestamp("2014-12-30")


def test_an_end_that_is_still_to_come_is_none_where_events_have_ages_too():
    events = pd.DataFrame({"person": ["a", "b"], "code": "I10", "age": [35, 40]})
    people = pd.DataFrame({"person": ["a", "b"], "birth": "1975-01-01", "start": "2000-01-01"})
    made = cohort(events, people.assign(end=["2091-01-01", "2015-01-01"]))
    assert [round(own["periods"][0][1]) for own in literal.as_people(made).values()] == [40, 40]
    assert warned(made, "cannot be real") == 1


@pytest.mark.parametrize("order", [{"start_age": [55, 50]}, {"start_age": 50, "end_age": [60, 55]}, {"wave": [2, 1]}])
def test_a_covariate_comes_from_the_first_row_even_if_blank(order):
    events = pd.DataFrame({"person": ["a"], "code": "I10", "age": 52})
    records = mm.read(events, pd.DataFrame({"person": "a", "smoker": ["no", None], "bmi": [20, 30], **order}))
    assert records.people.select("smoker, bmi").fetchall() == [(None, 30)]
