"""From a person's records to their spells with each condition."""

from typing import NamedTuple

import numpy as np

from multimorbid.cohort.clock import DAY
from multimorbid.cohort.reasons import Reason
from multimorbid.cohort.sex import can_have
from multimorbid.cohort.shard import Contacts, Episodes, Periods, offsets_of, owners
from multimorbid.compute import kernel

_KEPT, _REPEAT, _UNCONFIRMED = int(Reason.KEPT), int(Reason.REPEAT), int(Reason.UNCONFIRMED)
_UNMAPPED, _OTHER_SEX = int(Reason.UNMAPPED), int(Reason.OTHER_SEX)
_FURTHEST_INSERTION = 16  # Records mostly come in order of date, and then insertion is quicker than a sort.


class Rows(NamedTuple):
    """A shard's records, in any order. Codes are numbered in sorted order."""

    who: np.ndarray
    code: np.ndarray
    age: np.ndarray
    extra: np.ndarray
    """The age at resolution, or a panel's flag; NaN for none."""

    def where(self, keep: np.ndarray | slice) -> "Rows":
        return Rows(*(column[keep] for column in self))


class Rules(NamedTuple):
    """Code `c` stands for `members[offsets[c]:offsets[c + 1]]`. The rest have an entry for each condition."""

    offsets: np.ndarray
    members: np.ndarray
    sex: np.ndarray
    min_records: np.ndarray
    min_years: np.ndarray
    acute: np.ndarray


class Walked(NamedTuple):
    episodes: Episodes
    contacts: Contacts
    reason: np.ndarray
    """What became of each row."""
    repeated_codes: int
    """Rows whose code the person already had on an earlier day."""


def walk(rows: Rows, rules: Rules, sex: np.ndarray, periods: Periods) -> Walked:
    people = len(sex)
    by_person = np.argsort(rows.who.astype(np.min_scalar_type(people)), kind="stable")
    room = int(np.diff(rules.offsets)[rows.code].sum())
    spells = [np.empty(room, kind) for kind in (np.int16, np.float64, np.float64, np.uint8, np.uint8)]
    episodes = Episodes(np.zeros(people + 1, np.int32), *spells)
    contacts = Contacts(np.zeros(people + 1, np.int32), *np.zeros((2, len(by_person)), np.int16))
    reason = np.full(len(by_person), _UNMAPPED, np.int8)
    repeated = _walk(offsets_of(rows.who, people), by_person, rows, rules, sex, periods, episodes, contacts, reason)
    episodes = Episodes(episodes.offsets, *(column[: episodes.offsets[-1]] for column in episodes[1:]))
    contacts = Contacts(contacts.offsets, *(column[: contacts.offsets[-1]] for column in contacts[1:]))
    return Walked(episodes, contacts, reason, repeated)


def seen_to_end(episodes: Episodes, last_seen: np.ndarray) -> Episodes:
    return episodes._replace(end=np.where(episodes.end > last_seen[owners(episodes.offsets)], np.inf, episodes.end))


@kernel()
def _walk(
    offsets: np.ndarray,
    by_person: np.ndarray,
    rows: Rows,
    rules: Rules,
    sex: np.ndarray,
    periods: Periods,
    episodes: Episodes,
    contacts: Contacts,
    reason: np.ndarray,
) -> int:
    conditions = len(rules.sex)
    holder = np.full(conditions, -1)  # The person whom the next four describe.
    spell, days = np.full(conditions, -1), np.full(conditions, 0)
    earliest, latest = np.full(conditions, 0.0), np.full(conditions, 0.0)
    code_holder, code_age = np.full(len(rules.offsets), -1), np.full(len(rules.offsets), 0.0)
    spells = years = repeated = 0
    timeline = [(0.0, 0, 0, 0)]
    for person in range(len(sex)):
        timeline.clear()
        is_sorted = True
        for position in range(offsets[person], offsets[person + 1]):
            row = by_person[position]
            code = int(rows.code[row])
            first, last = rules.offsets[code], rules.offsets[code + 1]
            for member in range(first, max(last, first + 1)):
                record = rows.age[row], int(rules.members[member]) if member < last else -1, code, row
                timeline.append(record)
                place = len(timeline) - 1
                while is_sorted and place and record < timeline[place - 1]:
                    timeline[place], timeline[place - 1] = timeline[place - 1], record
                    place, is_sorted = place - 1, len(timeline) - place < _FURTHEST_INSERTION
        if not is_sorted:
            timeline.sort()

        period, last_day = periods.offsets[person], -1
        for age, condition, code, row in timeline:
            day = int(age / DAY + 1e-3)
            if day != last_day:
                if last_day < 0 or contacts.age[years - 1] != int(age):
                    contacts.age[years] = int(age)
                    years += 1
                contacts.days[years - 1] += 1
                last_day = day
            if code_holder[code] != person:
                code_holder[code], code_age[code] = person, age
            elif age > code_age[code]:
                code_age[code] = age
                repeated += 1
            if condition < 0:
                continue
            if not can_have(sex[person], rules.sex[condition]):
                reason[row] = max(reason[row], _OTHER_SEX)
                continue

            if holder[condition] != person:
                holder[condition], spell[condition], days[condition] = person, -1, 0
                earliest[condition], latest[condition] = age, -1.0
            if age - latest[condition] > 0.99 * DAY:
                days[condition] += 1
                latest[condition] = age
            too_soon = age - earliest[condition] < rules.min_years[condition] - 1e-6
            if days[condition] < rules.min_records[condition] or too_soon:
                reason[row] = max(reason[row], _UNCONFIRMED)
                continue

            if spell[condition] >= 0 and age <= episodes.end[spell[condition]]:
                reason[row] = max(reason[row], _REPEAT)
            else:
                while period < periods.offsets[person + 1] and periods.end[period] < age:
                    period += 1
                observed = period < periods.offsets[person + 1] and periods.start[period] < age
                episodes.condition[spells], episodes.onset[spells], episodes.end[spells] = condition, age, np.inf
                episodes.prevalent[spells], episodes.first[spells] = not observed, spell[condition] < 0
                spell[condition] = spells
                spells += 1
                reason[row] = _KEPT
            # A spell ends at the latest resolution that its records give; a blank one says nothing.
            resolved, known = rows.extra[row], episodes.end[spell[condition]]
            if resolved > known or (known == np.inf and resolved < np.inf):
                episodes.end[spell[condition]] = resolved
        episodes.offsets[person + 1], contacts.offsets[person + 1] = spells, years
    return repeated
