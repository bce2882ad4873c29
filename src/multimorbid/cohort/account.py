"""The account of a cohort: what was left out, what was assumed, and whether too much was lost to go on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.codes import CodeGrouping
from multimorbid.cohort.reasons import WORDS, Reason, Remark
from multimorbid.cohort.rules import Tally
from multimorbid.cohort.window import Window, month_of
from multimorbid.records import LeftOut, Notice, Records, misspelt
from multimorbid.settings.cohort import CohortSettings

# Ending someone at their last diagnosis keeps their onsets and little of their time, so each rate rises by about the
# share of such people.
_MOST_WITHOUT_END = 0.05
_NAME_THE_PEOPLE = "Check that both tables hold the same people, or name the columns with --column person=NAME."


class Unplaced(NamedTuple):
    """Events that found no person."""

    anonymous: int
    people: int
    rows: int
    misspelt: int
    """Those of the `rows` whose identifier is another spelling of one in the table of people."""


def flow_of(records: Records, unplaced: Unplaced, tally: Tally, grouping: CodeGrouping) -> pd.DataFrame:
    def counted(step: str, reason: Reason) -> LeftOut:
        return LeftOut(step, tally.people[reason], tally.rows[reason], tally.deaths[reason])

    steps = [
        *records.left_out,
        LeftOut("No person identifier", 0, unplaced.anonymous),
        LeftOut("Person missing from the people table", unplaced.people, unplaced.rows),
    ]
    for reason in Reason:
        if reason in WORDS:
            steps.append(counted(WORDS[reason], reason))
        elif reason is Reason.UNMAPPED:
            why = grouping.left_out.reindex(range(len(tally.unmapped))).astype(object).fillna("No code")
            by_step = pd.Series(tally.unmapped).groupby(why).sum()
            steps += [LeftOut(str(step), 0, rows) for step, rows in by_step.items()]
    steps = [*(step for step in steps if any(step[1:])), counted("In the cohort", Reason.KEPT)]
    read = LeftOut("Read", *np.sum([step[1:] for step in steps], axis=0))
    return pd.DataFrame([read, *steps]).astype(dict.fromkeys(LeftOut._fields[1:], "int64"))


def notices_of(records: Records, unplaced: Unplaced, tally: Tally, window: Window) -> list[Notice]:
    people, rows, remarks = tally.people.sum(), tally.rows.sum() + unplaced.rows + unplaced.anonymous, tally.remarks
    notices = [
        *records.notices,
        misspelt("Events left out", unplaced.misspelt, rows),
        Notice(
            "Events left out because their person is not in the table of people",
            unplaced.rows - unplaced.misspelt,
            _NAME_THE_PEOPLE,
            rows,
        ),
        Notice("Events left out for want of an identifier", unplaced.anonymous, "Fill it in on every row.", rows),
        Notice(
            "Events left out because they lie before birth, after death or at an impossible age",
            tally.rows[[Reason.BEFORE_BIRTH, Reason.PAST_ANY_AGE, Reason.AFTER_DEATH]].sum(),
            "Check the dates of birth and death, and the unit of the events' times.",
            rows,
        ),
        Notice("Flags left out for want of a time", tally.rows[Reason.NO_TIME], "Give every visit its time.", rows),
        Notice("Events of unknown date, which count as prevalent", remarks[Remark.UNDATED_EVENT]),
        Notice("People left out for want of a birth", tally.people[Reason.NO_BIRTH], "Give at least the year.", people),
        Notice(
            "People left out because their observation starts after their end or death",
            tally.people[Reason.IMPOSSIBLE_DATES],
            "Leave an end or a death blank where there is none.",
            people,
        ),
        Notice(
            "People with no start, who are observed only from their first record",
            remarks[Remark.FROM_FIRST_RECORD] * (not records.is_panel),
            "That leaves out their healthy years. Give them a start if you can.",
        ),
        Notice("People whose end of observation cannot be real, and is read as none", remarks[Remark.UNREAL_END]),
        Notice(
            "People with no end, who are observed until the records stop",
            remarks[Remark.UNTIL_RECORDS_STOP],
            "If you know the day, give it as --censor-date." * (records.clock == "date"),
        ),
        Notice(
            "People with no end, who are observed until their last record",
            remarks[Remark.UNTIL_LAST_RECORD] * (not records.is_panel),
            "That raises every rate. Give them an end if you can.",
        ),
        Notice(
            "People whose end of observation is over a year after the records stop",
            remarks[Remark.PAST_THE_RECORDS],
            "If nothing could be recorded in that time, it lowers every rate: give --censor-date.",
        ),
        Notice("Deaths with no date, which are put at the person's last record", remarks[Remark.UNDATED_DEATH]),
        Notice("Deaths whose date cannot be real, and which are read as none", tally.deaths[Reason.UNREAL_DEATH]),
        Notice("Deaths outside observation, which are not counted", tally.deaths[Reason.LATER_DEATH]),
        Notice(
            "Deaths that are not counted, since nothing says how long the living were followed",
            tally.deaths[Reason.UNCOUNTED_DEATH],
            _remedy(records, window),
        ),
        Notice("People of unknown sex", remarks[Remark.NO_SEX] * ("sex" in records.people.columns)),
    ]
    return [notice for notice in notices if notice.count > 0]


def reasons_to_stop(notices: list[Notice], unplaced: Unplaced, tally: Tally, max_loss: float) -> list[str]:
    if unplaced.rows and not tally.rows.any() and not unplaced.misspelt:
        return [f"No event belongs to anyone in the table of people. {_NAME_THE_PEOPLE}"]
    if tally.people[Reason.NO_BIRTH] == tally.people.sum():
        return ["Dates cannot be turned into ages: nobody has a date of birth. Give one with --people FILE."]
    return [
        f"{notice.what}: {notice.count:,}. That is enough to bias the study. {notice.cure}"
        + (" If the loss is meant, give --max-loss 1." if notice.count <= notice.among else "")
        for notice in notices
        if notice.among and notice.count > max_loss * notice.among and notice.count >= notice.fewest
    ]


def has_ends(records: Records, settings: CohortSettings, tally: Tally) -> bool:
    without = tally.remarks[Remark.UNTIL_LAST_RECORD]
    is_meant = settings.until_last_record or records.is_panel or records.ends_at_last_record
    return bool(is_meant or without <= _MOST_WITHOUT_END * tally.people[Reason.KEPT])


def observation_notes(records: Records, tally: Tally, window: Window) -> list[str]:
    """From when and until when people are observed, and why."""
    remarks, notes = tally.remarks, []
    if records.ends_at_last_record:
        notes.append("The source gives no ends, so people are observed from their first contact to their last.")
    elif remarks[Remark.OWN_END]:
        censored = "" if records.censor_day is None else " (--censor-date, if it gives none)"
        when = "" if np.isnan(window.last_ends) else f" Nearly all such ends are by {month_of(window.last_ends)}."
        notes.append(f"People are observed until the end that the source gives them{censored}, or until death.{when}")
    if remarks[Remark.UNTIL_RECORDS_STOP]:
        why = "the study's end" if window.open_until >= window.end else "when the source's records stop"
        month = month_of(min(window.open_until, window.end))
        notes.append(f"People with no end are observed until {month}, {why}, or until death.")
    if records.is_panel:
        notes += ["People with no end are observed until their last visit."] * bool(remarks[Remark.UNTIL_LAST_RECORD])
    elif remarks[Remark.UNTIL_LAST_RECORD] and remarks[Remark.FROM_FIRST_RECORD]:
        notes.append("Where no start or end is given, observation runs from a person's first record to their last.")
    elif remarks[Remark.UNTIL_LAST_RECORD]:
        notes.append("People with no end are observed until their last record.")
    elif remarks[Remark.FROM_FIRST_RECORD]:
        notes.append("People with no start are observed from their first record, and not at all if they have none.")
    if np.isfinite(window.end):
        notes.append(f"Nobody is observed after the end that was chosen, in {month_of(window.end)}.")
    if not window.counts_deaths:
        why = "since nothing says how long the living were followed"
        notes.append(f"Deaths are not counted, {why}. {_remedy(records, window)}")
    return notes


def missing_roles(records: Records, tally: Tally) -> list[str]:
    """A note for each thing that was found for nobody."""
    everyone = tally.people[Reason.KEPT]
    lacking = {
        "Sex is known for nobody, so no rate is adjusted for it, and no condition is limited to one sex.": (
            tally.remarks[Remark.NO_SEX] == everyone
        ),
        "No death was found, so risks are those of people who stay alive.": not tally.deaths.any(),
        "No event was found.": not tally.rows.any(),
    }
    advice = " If the source has such a column, name it with --column." * (records.format in ("table", "panel"))
    notes = [note for note, is_lacking in lacking.items() if is_lacking and everyone]
    return [note + advice for note in notes]


def _remedy(records: Records, window: Window) -> str:
    has_calendar = records.clock == "date" and np.isfinite(window.latest_real)
    return "Give --censor-date, the day to which records are complete." if has_calendar else "Give everyone an end."
