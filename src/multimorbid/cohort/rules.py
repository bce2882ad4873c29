"""The cohort rules, applied to one shard's people."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from multimorbid import limits
from multimorbid.cohort import panels
from multimorbid.cohort.clock import DAY, Clock
from multimorbid.cohort.episodes import SEXES, Rows, Rules, seen_to_end, walk
from multimorbid.cohort.levels import folded
from multimorbid.cohort.observation import Spans, last_end, observe
from multimorbid.cohort.reasons import Reason
from multimorbid.cohort.shard import COVARIATE, Shard, Visits, owners
from multimorbid.cohort.window import Window
from multimorbid.settings.cohort import CohortSettings


@dataclass(frozen=True)
class Plan:
    """What is the same for every shard."""

    settings: CohortSettings
    window: Window
    rules: Rules
    covariates: dict[str, list[str] | None]
    in_dates: bool
    from_flags: bool


class Tally(NamedTuple):
    people: np.ndarray
    """By reason, as are the `rows`."""
    rows: np.ndarray
    unmapped: np.ndarray
    """By code."""
    repeated_codes: int
    without_birth: int
    without_window: int
    strangers: np.ndarray = np.zeros(2, np.int64)
    """People who are not in the table of people, and their rows."""


def apply_rules(people: pa.Table, given: Spans, rows: Rows, plan: Plan) -> tuple[Shard, Tally]:
    """`given` and `rows` come with times on the source's clock."""
    size, settings = len(people), plan.settings
    most = np.bincount(rows.who, minlength=1).max()
    limits.refuse_above(limits.EVENTS_PER_PERSON, most, "events for one person", "Check the column of identifiers.")
    clock = Clock(plan.in_dates, people["birth"].to_numpy())
    death = clock.age(people["death"].to_numpy())
    given = Spans(given.who, clock.age(given.start, given.who), clock.age(given.end, given.who))
    rows, reason = _dated(rows, clock, death, plan.from_flags)

    records = _first_to_last(rows.where((reason == Reason.KEPT) & (rows.age >= 0)), size)
    seen = observe(given, records, clock.age(people["entry"].to_numpy()), death, clock, plan.window)
    spans = seen.spans
    first_seen, last_seen = -last_end(spans.who, -spans.start, size), last_end(spans.who, spans.end, size)
    rows = _within(rows, reason, first_seen, last_seen, plan.from_flags)
    usable = (reason == Reason.KEPT) & (seen.reason[rows.who] == Reason.KEPT)

    sex = _sexes(people)
    is_panel = plan.from_flags or settings.yearly_flags
    start = clock.years_later(spans.start, spans.who, 0 if is_panel else settings.washout)
    spans = spans._replace(start=np.maximum(start, settings.min_age))
    spans = spans.where(spans.start <= spans.end)
    periods = spans.periods(size)
    kept = rows if usable.all() else rows.where(usable)
    walked = walk(kept.where(slice(0)) if plan.from_flags else kept, plan.rules, sex, periods)
    if is_panel:
        visits, reason[usable] = (
            panels.visits_from_flags(kept, plan.rules, size)
            if plan.from_flags
            else panels.yearly_visits(kept, plan.rules, sex, spans)
        )
        periods = panels.from_first_visit(spans, visits).periods(size)
        episodes = panels.spells_shown(visits, periods)
    else:
        visits = Visits(np.zeros(size + 1, np.int32), np.empty(0), np.empty((0, 1), np.int8))
        episodes, reason[usable] = seen_to_end(walked.episodes, last_seen), walked.reason

    held = np.bincount(owners(episodes.offsets)[episodes.first == 1], minlength=size)
    seen.reason[(seen.reason == Reason.KEPT) & (held < settings.min_conditions)] = Reason.FEW_CONDITIONS
    included = seen.reason == Reason.KEPT
    reason = np.where(included[rows.who], reason, seen.reason[rows.who])
    died = plan.window.counts_deaths & (death == last_seen)
    at_risk = died & (death == last_end(owners(periods.offsets), periods.end, size))
    columns = {"birth": clock.birth_year, "entry": seen.entry, "death": np.where(at_risk, death, np.inf), "died": died}
    own = pa.table({"person": people["person"], "key": people["key"]} | columns)
    shard = Shard.build(own, _covariates(people, plan.covariates), periods, episodes, walked.contacts, visits)
    tally = Tally(
        people=np.bincount(seen.reason, minlength=len(Reason)),
        rows=np.bincount(reason, minlength=len(Reason)),
        unmapped=np.bincount(rows.code[reason == Reason.UNMAPPED], minlength=len(plan.rules.offsets) - 1),
        repeated_codes=walked.repeated_codes,
        without_birth=int(np.isnan(clock.birth[included]).sum()),
        without_window=_without_window(given, included, plan.window),
    )
    return (shard if included.all() else shard.filter(included)), tally


def _dated(rows: Rows, clock: Clock, death: np.ndarray, from_flags: bool) -> tuple[Rows, np.ndarray]:
    """The rows with ages for times, and why each cannot be right, or KEPT."""
    age, died = clock.age(rows.age, rows.who), death[rows.who]
    reason = np.full(len(age), Reason.KEPT, np.int8)
    extra = rows.extra
    if not from_flags and not np.isnan(extra).all():
        extra = clock.age(extra, rows.who)
        reason[extra < age] = Reason.RESOLVED_EARLIER
        extra = np.where(extra == age, extra + DAY, extra)  # What is over on its first day lasts that day.
    # A date of death is midnight, so a discharge can follow it by hours.
    reason[age >= died + 0.9999 * DAY] = Reason.AFTER_DEATH
    reason[age > limits.AGE] = Reason.PAST_ANY_AGE
    reason[(age < 0) & (age > -np.inf)] = Reason.BEFORE_BIRTH
    reason[np.isnan(age)] = Reason.NO_TIME
    return Rows(rows.who, rows.code, np.fmin(age, died), extra), reason


def _first_to_last(rows: Rows, people: int) -> Spans:
    first, last = np.full(people, np.inf), np.full(people, -np.inf)
    np.minimum.at(first, rows.who, rows.age)
    np.maximum.at(last, rows.who, rows.age)
    none = first > last
    return Spans(np.arange(people), np.where(none, np.nan, first), np.where(none, np.nan, last))


def _within(rows: Rows, reason: np.ndarray, first_seen: np.ndarray, last_seen: np.ndarray, from_flags: bool) -> Rows:
    """Count out what lies past observation, and date what has no date at its start, which makes it prevalent."""
    age, last = rows.age.copy(), last_seen[rows.who]
    undated = np.isneginf(age)
    age[undated] = np.fmax(first_seen[rows.who[undated]], 0)
    # The last day of observation counts whole, whatever the hour of the record.
    reason[(reason == Reason.KEPT) & (age >= last + 0.9999 * DAY)] = Reason.AFTER_OBSERVATION
    if from_flags:
        reason[(reason == Reason.KEPT) & (age < first_seen[rows.who])] = Reason.BEFORE_OBSERVATION
    return rows._replace(age=np.fmin(age, last))


def _without_window(given: Spans, included: np.ndarray, window: Window) -> int:
    """People whose observation begins or ends at one of their own records."""
    complete = ~np.isnan(given.start) & (~np.isnan(given.end) | (not np.isnan(window.open_until)))
    return int((np.bincount(given.who[complete], minlength=len(included))[included] == 0).sum())


def _sexes(people: pa.Table) -> np.ndarray:
    sex = np.zeros(len(people), np.int8)
    column = COVARIATE + "sex"
    if column in people.column_names and not pa.types.is_floating(people[column].type):
        for name, number in SEXES.items():
            sex[pc.equal(people[column], name).fill_null(False).to_numpy()] = number
    return sex


def _covariates(people: pa.Table, covariates: dict[str, list[str] | None]) -> pa.Table:
    columns = {}
    for name, levels in covariates.items():
        values = people[COVARIATE + name].combine_chunks()
        if levels is None:
            columns[name] = values.cast(pa.float64())
        else:
            known = pa.array(levels, values.type)
            columns[name] = pa.DictionaryArray.from_arrays(
                pc.index_in(folded(values), folded(known)).cast(pa.int16()), known
            )
    return pa.table(columns)
