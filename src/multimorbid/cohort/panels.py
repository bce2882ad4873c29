"""Panels: visits from flags or from a year's records, and the spells that they show."""

import numpy as np

from multimorbid import limits
from multimorbid.cohort.clock import DAY
from multimorbid.cohort.episodes import Rows, Rules
from multimorbid.cohort.observation import AgeSpans
from multimorbid.cohort.reasons import Reason
from multimorbid.cohort.sex import can_have
from multimorbid.cohort.shard import Episodes, Periods, Visits, counting, offsets_of, owners

_CONFIRMING_GAP = 7 * DAY - 1e-6  # The rule of Faruqui et al.
_YEAR_SLACK = 2 * DAY  # 1 January to 31 December is a whole year.


def visits_from_flags(rows: Rows, rules: Rules, people: int) -> tuple[Visits, np.ndarray]:
    """The visits, and what became of each row. Where rows of one visit disagree, 1 outranks 0 and 0 a blank."""
    row, condition = _by_condition(rows, rules)
    order = np.lexsort((rows.age, rows.who))
    who, age = rows.who[order], rows.age[order]
    opens = np.ones(len(order), bool)
    opens[1:] = (who[1:] != who[:-1]) | (age[1:] != age[:-1])
    visit = np.empty(len(order), np.int64)
    visit[order] = np.cumsum(opens) - 1
    state = np.full((opens.sum(), len(rules.sex)), -1, np.int8)
    cell = visit[row] * state.shape[1] + condition
    np.maximum.at(state.reshape(-1), cell, np.nan_to_num(rows.extra[row], nan=-1).astype(np.int8))
    reason = np.full(len(order), Reason.UNMAPPED, np.int8)
    reason[row] = Reason.REPEAT
    reason[row[np.unique(cell, return_index=True)[1]]] = Reason.KEPT
    return Visits(offsets_of(who[opens], people), age[opens], state), reason


def yearly_visits(rows: Rows, rules: Rules, sex: np.ndarray, spans: AgeSpans) -> tuple[Visits, np.ndarray]:
    """A visit at the end of each whole year of observation, so that a flag never rests on a later record."""
    years = np.floor(spans.end - spans.start + _YEAR_SLACK).astype(np.int64)
    span = np.repeat(np.arange(len(years)), years)
    who, begins = spans.who[span], np.round(spans.start[span] + counting(years), 9)
    ends = np.minimum(np.round(begins + 1, 9), spans.end[span])

    row, condition = _by_condition(rows, rules)
    person, age = rows.who[row], rows.age[row]
    visit = _latest_at_or_before(who, begins, person, age)
    inside = visit >= 0
    inside[inside] = age[inside] <= ends[visit[inside]]
    possible = can_have(sex[person], rules.sex[condition])
    outcome = np.where(possible, Reason.PART_YEAR, Reason.OTHER_SEX).astype(np.int8)

    counted = np.flatnonzero(inside & possible)
    cells, group = np.unique(visit[counted] * len(rules.sex) + condition[counted], return_inverse=True)
    first, last = np.full(len(cells), np.inf), np.zeros(len(cells))
    np.minimum.at(first, group, age[counted])
    np.maximum.at(last, group, age[counted])
    flagged = rules.acute[cells % max(len(rules.sex), 1)] | (last - first >= _CONFIRMING_GAP)
    state = np.zeros((len(who), len(rules.sex)), np.int8)
    state.reshape(-1)[cells[flagged]] = 1
    outcome[counted] = np.where(flagged[group], Reason.KEPT, Reason.UNCONFIRMED)
    reason = np.full(len(rows.who), Reason.UNMAPPED, np.int8)
    np.maximum.at(reason, row, outcome)
    return Visits(offsets_of(who, len(sex)), ends, state), reason


def from_first_visit(spans: AgeSpans, visits: Visits) -> AgeSpans:
    """Each span from its first visit on: before that, nobody knows what the person had."""
    span = _latest_at_or_before(spans.who, spans.start, owners(visits.offsets), visits.age)
    start = np.full(len(spans.who), np.inf)
    np.minimum.at(start, span[span >= 0], visits.age[span >= 0])
    return spans._replace(start=start)


def spells_shown(visits: Visits, periods: Periods) -> Episodes:
    """Each change dated at the visit that first shows it. A missing flag repeats the last known one."""
    visitor = owners(visits.offsets)
    condition, visit = np.nonzero(visits.state.T >= 0)
    has, who, age = visits.state[visit, condition] == 1, visitor[visit], visits.age[visit]
    series = condition * (len(visits.offsets) - 1) + who
    follows, had = np.zeros((2, len(has)), bool)
    follows[1:] = series[1:] == series[:-1]
    had[1:] = has[:-1] & follows[1:]
    opens, closes = np.flatnonzero(has & ~had), np.flatnonzero(had & ~has)
    end = np.full(len(opens), np.inf)
    end[np.searchsorted(opens, closes) - 1] = age[closes]
    first = np.diff(series[opens], prepend=-1) != 0
    who, age, condition = who[opens], age[opens], condition[opens]
    period = _latest_at_or_before(owners(periods.offsets), periods.start, who, age)
    observed = follows[opens] & (period >= 0)
    start, stop = periods.start[period[observed]], periods.end[period[observed]]
    observed[observed] = (start < age[observed]) & (age[observed] <= stop)
    order = np.lexsort((condition, age, who))
    columns = condition.astype(np.int16), age, end, (~observed).astype(np.uint8), first.astype(np.uint8)
    return Episodes(offsets_of(who, len(visits.offsets) - 1), *(column[order] for column in columns))


def _by_condition(rows: Rows, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """An entry for each row and condition that its code stands for."""
    counts = np.diff(rules.offsets)[rows.code]
    row = np.repeat(np.arange(len(counts)), counts)
    return row, rules.members[rules.offsets[rows.code[row]] + counting(counts)]


def _latest_at_or_before(owner: np.ndarray, start: np.ndarray, who: np.ndarray, age: np.ndarray) -> np.ndarray:
    """For each person and age, the position of their own latest `start` that is not after it, or -1."""
    apart = 2.0 * limits.AGE
    position = np.searchsorted(owner * apart + start, who * apart + age, side="right") - 1
    return np.where(np.append(owner, -1)[position] == who, position, -1)
