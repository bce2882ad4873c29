"""When each person is observed, and who is kept."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from multimorbid import limits
from multimorbid.cohort.clock import DAY, Clock
from multimorbid.cohort.reasons import Reason
from multimorbid.cohort.shard import Periods, offsets_of
from multimorbid.cohort.window import GRACE_DAYS, Window

# A period that ends on one day and one that starts on the next are unbroken observation.
_SEAMLESS = 1.5 * DAY


class AgeSpans(NamedTuple):
    """Stretches of age, each with its person."""

    who: np.ndarray
    start: np.ndarray
    end: np.ndarray

    def where(self, keep: np.ndarray) -> "AgeSpans":
        return AgeSpans(self.who[keep], self.start[keep], self.end[keep])

    def periods(self, people: int) -> Periods:
        who, start, end = self.where(self.start < self.end)
        return Periods(offsets_of(who, people), start, end)


@dataclass
class Observation:
    spans: AgeSpans
    """Merged and in order, before the washout and the minimum age are taken off."""
    entry: np.ndarray
    reason: np.ndarray
    """For each person, why they are left out, or KEPT."""


def is_real(age: np.ndarray, clock: Clock, window: Window, who: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The one test of an end or a death. What fails it, as 2099-12-31 does, is written for "still here"."""
    return (age >= 0) & (age <= np.fmin(clock.age_on(window.latest_real)[who], limits.AGE))


def sharpened(death: np.ndarray, given: AgeSpans, who: np.ndarray, age: np.ndarray, window: Window) -> np.ndarray:
    """A death that is known only by month or year is at the end in that time, or else not before a record in it."""
    earliest, latest = death - (window.death_slack[0] + 0.5) * DAY, death + (window.death_slack[1] + 0.5) * DAY
    end, alive = last_end(given.who, given.end, len(death)), age <= latest[who]
    seen = np.fmax(death, last_end(who[alive], age[alive], len(death)))
    return np.where((earliest <= end) & (end <= latest), end, seen)


def observe(
    given: AgeSpans, records: AgeSpans, entry: np.ndarray, death: np.ndarray, clock: Clock, window: Window
) -> Observation:
    """`records` runs from each person's first record to their last. Whatever is unknown or unreal is NaN."""
    people = len(death)
    reason = np.full(people, Reason.KEPT, np.int8)

    def leave_out(these: np.ndarray, why: Reason) -> None:
        reason[these & (reason == Reason.KEPT)] = why

    def narrowed(before: AgeSpans, after: AgeSpans, why: Reason) -> AgeSpans:
        after = after.where(after.start <= after.end)
        leave_out(_has(before, people) & ~_has(after, people), why)
        return after

    bounded = np.isfinite([window.start, window.end]).any()
    if clock.in_dates or bounded:
        leave_out(np.isnan(clock.birth), Reason.NO_BIRTH)
    counted = death if window.counts_deaths else np.full(people, np.nan)
    spans = _filled(given, records, counted, clock.age_on(window.open_until))
    alive = AgeSpans(spans.who, np.maximum(spans.start, 0), np.fmin(spans.end, death[spans.who]))
    spans = narrowed(spans, alive, Reason.IMPOSSIBLE_DATES)
    spans = _merged(_ended_by_death(spans, counted, [clock.age_on(day) for day in window.closings]))
    if bounded:
        first, last = clock.age_on(window.start)[spans.who], clock.age_on(window.end)[spans.who]
        inside = AgeSpans(spans.who, np.maximum(spans.start, first), np.minimum(spans.end, last))
        spans = narrowed(spans, inside, Reason.OUTSIDE_STUDY)
    adult = narrowed(spans, spans._replace(start=np.maximum(spans.start, window.min_age)), Reason.TOO_YOUNG)
    entry = np.fmax(entry, 0)
    if window.min_follow_up:
        qualified = _age_after(adult, window.min_follow_up, people, slack=DAY if clock.in_dates else 1e-9)
        leave_out(np.isinf(qualified), Reason.SHORT_FOLLOW_UP)
        entry = np.maximum(entry, qualified)
    return Observation(spans, entry, reason)


def last_end(who: np.ndarray, end: np.ndarray, people: int) -> np.ndarray:
    """NaN for someone with no span."""
    last = np.full(people, np.nan)
    np.fmax.at(last, who, end)
    return last


def _has(spans: AgeSpans, people: int) -> np.ndarray:
    return np.bincount(spans.who, minlength=people) > 0


def _filled(given: AgeSpans, records: AgeSpans, death: np.ndarray, open_until: np.ndarray) -> AgeSpans:
    """With every blank start and end filled. Someone with no span, no record and no death gets none."""
    without = records.who[~_has(given, len(death))]
    blank = np.full(len(without), np.nan)
    who, start, end = (np.concatenate(pair) for pair in zip(given, (without, blank, blank), strict=True))
    first = records.start[who]
    start = np.where(np.isnan(start), np.where(end < first, end, first), start)
    until = np.where(np.isnan(start), np.nan, np.minimum(open_until[who], limits.AGE))
    last = np.where(np.isnan(until), np.fmax(records.end, death)[who], until)
    end = np.where(np.isnan(end), np.fmax(last, np.minimum(start, limits.AGE)), end)
    return AgeSpans(who, np.where(np.isnan(start), np.fmin(end, death[who]), start), end).where(~np.isnan(end))


def _merged(spans: AgeSpans) -> AgeSpans:
    who, start, end = spans.where(np.lexsort((spans.start, spans.who)))
    if not len(who):
        return spans
    # Each person gets a stretch of the number line, so that one running maximum serves them all.
    apart = who * 2.0 * limits.AGE
    latest_end = np.maximum.accumulate(apart + end)
    opens = np.flatnonzero(np.r_[True, (apart + start)[1:] > latest_end[:-1] + _SEAMLESS])
    return AgeSpans(who[opens], start[opens], np.maximum.reduceat(end, opens))


def _ended_by_death(spans: AgeSpans, death: np.ndarray, closings: list[np.ndarray]) -> AgeSpans:
    """A death soon after someone's observation ends is what ended it, unless everyone's ended then."""
    died, is_own = death[spans.who], spans.start < spans.end
    for closing in closings:
        is_own &= ~(np.abs(spans.end - closing[spans.who]) < DAY / 2)
    return spans._replace(end=np.where(is_own & (died <= spans.end + (GRACE_DAYS + 0.5) * DAY), died, spans.end))


def _age_after(spans: AgeSpans, years: float, people: int, slack: float) -> np.ndarray:
    """The age at which each person has been observed for `years`, or infinity."""
    length = spans.end - spans.start
    total = np.cumsum(length)
    so_far = np.round(total - (total - length)[np.searchsorted(spans.who, spans.who)], 8)
    enough = so_far >= years - slack
    age = np.full(people, np.inf)
    np.minimum.at(age, spans.who[enough], (spans.end - np.maximum(so_far - years, 0))[enough])
    return np.round(age, 8)
