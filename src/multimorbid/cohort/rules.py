"""The cohort rules, applied to one shard's people."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from multimorbid import limits
from multimorbid.cohort import panels
from multimorbid.cohort.clock import DAY, Clock
from multimorbid.cohort.episodes import Rows, Rules, seen_to_end, walk
from multimorbid.cohort.levels import folded
from multimorbid.cohort.observation import AgeSpans, is_real, last_end, observe, sharpened
from multimorbid.cohort.reasons import Reason, Remark
from multimorbid.cohort.sex import ANY_SEX, SEXES
from multimorbid.cohort.shard import COVARIATE, Shard, Visits, owners
from multimorbid.cohort.window import Window
from multimorbid.settings.cohort import CohortSettings

_SEX = COVARIATE + "sex"


@dataclass(frozen=True)
class ShardRules:
    """What is the same for every shard."""

    settings: CohortSettings
    window: Window
    rules: Rules
    covariates: dict[str, list[str] | None]
    in_dates: bool
    from_flags: bool


class Tally(NamedTuple):
    people: np.ndarray
    """By reason, as are the `rows` and `deaths`."""
    rows: np.ndarray
    deaths: np.ndarray
    unmapped: np.ndarray
    """By code."""
    remarks: np.ndarray


def apply_rules(people: pa.Table, given: AgeSpans, rows: Rows, plan: ShardRules) -> tuple[Shard, Tally]:
    """`given` and `rows` come with times on the source's clock."""
    size, settings, window = len(people), plan.settings, plan.window
    most = np.bincount(rows.who, minlength=1).max()
    limits.refuse_above(limits.EVENTS_PER_PERSON, most, "events for one person", "Check the column of identifiers.")
    clock = Clock(plan.in_dates, people["birth"].to_numpy())
    written_death, written_end = clock.age(people["death"].to_numpy()), clock.age(given.end, given.who)
    death = np.where(is_real(written_death, clock, window), written_death, np.nan)
    end = np.where(is_real(written_end, clock, window, given.who), written_end, np.nan)
    given = AgeSpans(given.who, clock.age(given.start, given.who), end)
    if any(window.death_slack):
        death = sharpened(death, given, rows.who, clock.age(rows.age, rows.who), window)
    rows, reason = _dated(rows, clock, death, plan.from_flags)

    records = _first_to_last(rows, (reason == Reason.KEPT) & is_real(rows.age, clock, window, rows.who), size)
    undated_death = np.isposinf(written_death)
    death[undated_death] = np.fmax(records.end, last_end(given.who, given.start, size))[undated_death]
    seen = observe(given, records, clock.age(people["entry"].to_numpy()), death, clock, window)
    spans = seen.spans
    first_seen, last_seen = -last_end(spans.who, -spans.start, size), last_end(spans.who, spans.end, size)
    undated = np.isneginf(rows.age)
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
    died = window.counts_deaths & (death == last_seen)
    at_risk = died & (death == last_end(owners(periods.offsets), periods.end, size))
    columns = {"birth": clock.birth_year, "entry": seen.entry, "death": np.where(at_risk, death, np.inf), "died": died}
    own = pa.table({"person": people["person"], "key": people["key"]} | columns)
    shard = Shard.build(own, _covariates(people, plan.covariates), periods, episodes, walked.contacts, visits)
    remarks = _remarks(given, written_end, included, died, clock, window) | {
        Remark.PAST_THE_RECORDS: included & (last_seen > clock.age_on(window.silent_from)),
        Remark.UNDATED_DEATH: included & undated_death & died,
        Remark.UNDATED_EVENT: undated & (reason > Reason.UNMAPPED),
        Remark.NO_SEX: included & _lacks_sex(people),
        Remark.NO_BIRTH: included & np.isnan(clock.birth),
        Remark.REPEATED_CODE: np.array(walked.repeated_codes),
    }
    fate = np.select(
        [~included | died, np.isnan(death) & ~undated_death, np.full(size, window.counts_deaths)],
        [seen.reason, Reason.UNREAL_DEATH, Reason.LATER_DEATH],
        Reason.UNCOUNTED_DEATH,
    )
    tally = Tally(
        people=np.bincount(seen.reason, minlength=len(Reason)),
        rows=np.bincount(reason, minlength=len(Reason)),
        deaths=np.bincount(fate[people["death"].is_valid().to_numpy()], minlength=len(Reason)),
        unmapped=np.bincount(rows.code[reason == Reason.UNMAPPED], minlength=len(plan.rules.offsets) - 1),
        remarks=np.array([remarks[remark].sum() for remark in Remark]),
    )
    return shard.filter(included), tally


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
    if from_flags:
        reason[~np.isfinite(age)] = Reason.NO_TIME
    else:  # Were an undated record dropped, the next would pass for an onset.
        age = np.where(np.isnan(age), -np.inf, age)
    return Rows(rows.who, rows.code, np.fmin(age, died), extra), reason


def _first_to_last(rows: Rows, counted: np.ndarray, people: int) -> AgeSpans:
    first, last = np.full(people, np.inf), np.full(people, -np.inf)
    np.minimum.at(first, rows.who, np.where(counted, rows.age, np.inf))
    np.maximum.at(last, rows.who, np.where(counted, rows.age, -np.inf))
    none = first > last
    return AgeSpans(np.arange(people), np.where(none, np.nan, first), np.where(none, np.nan, last))


def _within(rows: Rows, reason: np.ndarray, first_seen: np.ndarray, last_seen: np.ndarray, from_flags: bool) -> Rows:
    """Count out what lies past observation, and date what has no date at its start, which makes it prevalent."""
    age, last = rows.age.copy(), last_seen[rows.who]
    undated = np.isneginf(age)
    over = np.nan if from_flags else rows.extra[undated] - DAY
    age[undated] = np.fmax(np.fmin(first_seen[rows.who[undated]], over), 0)
    # The last day of observation counts whole, whatever the hour of the record.
    reason[(reason == Reason.KEPT) & (age >= last + 0.9999 * DAY)] = Reason.AFTER_OBSERVATION
    if from_flags:
        reason[(reason == Reason.KEPT) & (age < first_seen[rows.who])] = Reason.BEFORE_OBSERVATION
    return rows._replace(age=np.fmin(age, last))


def _remarks(
    given: AgeSpans, written_end: np.ndarray, included: np.ndarray, died: np.ndarray, clock: Clock, window: Window
) -> dict[Remark, np.ndarray]:
    """Whose observation starts and ends in each way."""

    def with_any(spans: np.ndarray) -> np.ndarray:
        return included & (np.bincount(given.who[spans], minlength=len(included)) > 0)

    blank = np.isnan(given.end)
    own_end = with_any(~blank) & ~with_any(blank)
    no_end = included & ~own_end & ~died
    at_last_record = np.isnan(clock.age_on(window.open_until))
    return {
        Remark.OWN_END: own_end,
        Remark.UNREAL_END: with_any(blank & ~np.isnan(written_end)),
        Remark.UNTIL_RECORDS_STOP: no_end & ~at_last_record,
        Remark.UNTIL_LAST_RECORD: no_end & at_last_record,
        Remark.FROM_FIRST_RECORD: included & ~with_any(~np.isnan(given.start)),
    }


def _lacks_sex(people: pa.Table) -> np.ndarray:
    return people[_SEX].is_null().to_numpy() if _SEX in people.column_names else np.ones(len(people), bool)


def _sexes(people: pa.Table) -> np.ndarray:
    if _SEX not in people.column_names:
        return np.full(len(people), ANY_SEX, np.int8)
    return pc.index_in(people[_SEX].cast(pa.string()), pa.array(SEXES)).fill_null(ANY_SEX).to_numpy().astype(np.int8)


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
