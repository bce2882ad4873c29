"""The rules of observation that depend on the whole source, and so are settled before any shard is made."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
from duckdb import DuckDBPyRelation

from multimorbid import limits
from multimorbid.coverage import PRESENT, YEAR, are_many, are_shifted, last_covered, thin_out_with_the_people
from multimorbid.errors import InputError
from multimorbid.records import DAYS_PER_YEAR, Records
from multimorbid.settings.cohort import CohortSettings
from multimorbid.tables.dates import day_given

GRACE_DAYS = 31
"""A death this soon after the end of observation is what ended it. A death given to the month can be this far out."""


@dataclass(frozen=True)
class Window:
    """Dates are days since 1970. A bound is infinite where there is none."""

    start: float
    end: float
    latest_real: float
    """An end or a death after this day cannot be real, and so is none."""
    open_until: float
    """When observation ends for people who have no end; NaN for at their last record."""
    last_ends: float
    """The day by which nearly all the ends that the source gives have come, or NaN."""
    closings: list[float]
    """Days on which observation ends for the source's own reasons, so that a death soon after did not end it."""
    silent_from: float
    """A year after the records stop."""
    death_slack: tuple[int, int]
    """Where deaths are dated by month or year, how many days before and after the written day one may have been."""
    counts_deaths: bool
    """False if the source has deaths, and does not say how long the living were followed."""
    min_age: float
    min_follow_up: float


def study_dates(records: Records, settings: CohortSettings) -> tuple[float, float]:
    """The first and last day on which anyone may be observed. It needs no pass over the records."""
    start = day_given(settings.study_start, "study_start") if settings.study_start else -np.inf
    end = day_given(settings.study_end, "study_end") if settings.study_end else np.inf
    if start > end:
        raise InputError("--study-start is after --study-end.")
    if records.clock == "elapsed" and settings.min_age:
        raise InputError("--min-age needs ages, and the source has none. Give dates of birth with --people FILE.")
    return start, end if records.censor_day is None else min(end, records.censor_day)


def window_of(records: Records, settings: CohortSettings, times: pd.Series) -> Window:
    """`times` has the number of events at each whole time of the source's clock."""
    start, end = study_dates(records, settings)
    events = deaths = ends = pd.Series([], pd.Index([], dtype=float), dtype=np.int64)
    has_calendar = records.clock == "date" or _needs_calendar(records)
    if has_calendar:
        events = times if records.clock == "date" else _by_day(records, records.events, '"time"')
        deaths = _by_day(records, records.people, "death")
    stop, latest_real = last_covered(events, deaths), np.inf
    if has_calendar := has_calendar and not are_shifted(events):
        latest_real = stop + YEAR if stop > PRESENT else PRESENT
        ends = _by_day(records, records.periods.filter(_has_end(records, latest_real)), '"end"')
        ends, deaths = (days[days.index <= latest_real] for days in (ends, deaths))

    if not has_calendar or settings.until_last_record or records.ends_at_last_record or records.is_panel:
        open_until = np.nan
    elif np.isfinite(end) and not are_many(events):
        open_until = end
    else:
        # That living people are seen to leave shows the source to go on.
        open_until = np.fmax(stop, _last_of_many(ends.sub(deaths, fill_value=0), ends.sum(), events.sum()))
    falls_silent = are_many(events) and not records.is_panel and not thin_out_with_the_people(events, ends, stop)
    return Window(
        start=start,
        end=end,
        latest_real=latest_real,
        open_until=open_until,
        last_ends=_last_of_many(ends, ends.sum(), 0),
        closings=[*_common_closing(ends, deaths), open_until],
        silent_from=stop + YEAR if falls_silent else np.nan,
        death_slack=_slack_of(deaths),
        counts_deaths=_counts_deaths(records, latest_real, open_until),
        min_age=settings.min_age,
        min_follow_up=settings.min_follow_up,
    )


def month_of(day: float) -> str:
    """For a note. The day itself could be one person's."""
    return f"{date(1970, 1, 1) + timedelta(day):%B %Y}"


def _has_end(records: Records, latest_real: float = np.inf) -> str:
    """What `observation.is_real` says of an end, as nearly as can be told without the person's birth."""
    if records.clock != "date":
        return f'coalesce("end" BETWEEN 0 AND {limits.AGE}, false)'
    lifetime = limits.AGE * DAYS_PER_YEAR
    return f"""coalesce("end" <= '{latest_real}'::DOUBLE AND "end" - coalesce("start", "end") < {lifetime}, false)"""


def _needs_calendar(records: Records) -> bool:
    """Whether a source in ages has births, and some ends that are missing or still to come."""
    ((everyone, born),) = records.people.aggregate("count(*), count(birth)").fetchall()
    if records.is_panel or not born:
        return False
    ((ended, blank),) = records.periods.aggregate(
        f"count(DISTINCT person), count(*) FILTER (NOT {_has_end(records)})"
    ).fetchall()
    return ended < everyone or blank > 0 or _by_day(records, records.periods, '"end"').index.max() > PRESENT


def _by_day(records: Records, rows: DuckDBPyRelation, time: str) -> pd.Series:
    rows = rows.select(f"person, {time} AS moment").filter("isfinite(moment)")
    if records.clock != "date":
        births = records.people.select("person, birth").filter("birth IS NOT NULL").set_alias("births")
        rows = rows.join(births, "person").select(f"birth + moment * {DAYS_PER_YEAR} AS moment")
    counted = rows.aggregate("floor(moment) AS day, count(*) AS size", "day").order("day").fetchnumpy()
    return pd.Series(counted["size"], counted["day"])


def _last_of_many(counts: pd.Series, ends: int, events: int) -> float:
    """The last day, once those that could be typing errors are passed over: one end in twenty, and two more if
    there are events enough to do without them."""
    later = counts[::-1].cumsum()
    return later.index[later > (ends + min(events, 40)) // 20].max()


def _common_closing(ends: pd.Series, deaths: pd.Series) -> list[float]:
    """The end that most people share, if the register of deaths plainly runs on past it."""
    if not are_many(ends.nlargest(1)):
        return []
    day = float(ends.idxmax())
    later = deaths[deaths.index > day]
    return [day] * bool(2 * later[later.index > day + GRACE_DAYS].sum() > later.sum())


def _slack_of(deaths: pd.Series) -> tuple[int, int]:
    """Deaths that all fall on one day of the month were given by month, and on one day of the year by year."""
    days = pd.DatetimeIndex(deaths.index.to_numpy(np.int64).astype("datetime64[D]"))
    if not are_many(deaths) or len(days) < 3 or days.day.nunique() > 1:
        return 0, 0
    position, length = (days.day[0], GRACE_DAYS) if days.month.nunique() > 1 else (days.day_of_year.max(), YEAR)
    return position - 1, length - position


def _counts_deaths(records: Records, latest_real: float, open_until: float) -> bool:
    """If the living stop at their last record and the dead run on, all the time after a last record ends in death.

    A panel's visits are planned, so a last visit is a fair end of follow-up.
    """
    ((everyone, dead),) = records.people.aggregate("count(*), count(death)").fetchall()
    if records.is_panel or not dead or not np.isnan(open_until):
        return True
    if records.ends_at_last_record:
        return False
    ended = records.periods.filter(_has_end(records, latest_real))
    if len(ended) >= everyone:  # The usual case needs no join.
        return True
    followed = records.people.filter("death IS NULL").set_alias("living").join(ended, "person", how="semi")
    return 2 * len(followed) >= everyone - dead
