"""Several sources for the same people, who are observed only where all the sources cover them."""

from dataclasses import replace
from functools import reduce

import numpy as np

from multimorbid.coverage import PRESENT
from multimorbid.errors import InputError
from multimorbid.records import PERSON_COLUMNS, Notice, loosely, misspelt
from multimorbid.sources.extract import Extract, Request, union
from multimorbid.tables import quoted

NO_EVENTS = "SELECT NULL::VARCHAR AS person WHERE false"


def link(request: Request, extracts: list[Extract], absent: str = "Not in every source") -> Extract:
    """`absent` is the flow table's row for people whom one of the sources lacks."""
    if not extracts[1:]:
        return extracts[0]
    if len({extract.clock for extract in extracts}) > 1:
        raise InputError("One source has dates and another only ages. Give dates of birth for both, or ages for both.")
    everyone = request.opener.store(union(f"SELECT person FROM ({extract.people})" for extract in extracts))
    periods = request.opener.store(reduce(_overlap, map(_windows, extracts)))
    labels = [extract.labels for extract in extracts if extract.labels]
    linked = Extract(
        people=reduce(lambda one, other: _joined(request, one, other), (extract.people for extract in extracts)),
        periods=f'FROM {periods} WHERE "start" IS NOT NULL OR "end" IS NOT NULL',
        events=union(extract.events for extract in extracts),
        clock=extracts[0].clock,
        left_out=[step for extract in extracts for step in extract.left_out],
        notes=[note for extract in extracts for note in extract.notes],
        labels=union(labels) or None,
        ends_at_last_record=any(extract.ends_at_last_record for extract in extracts),
    )
    if not request.count(f"({linked.people})"):
        raise InputError(
            "Nobody is in all the sources. Check that the identifiers agree, leading zeros included. "
            "Parts of one table go in one folder, or are named as files."
        )
    unmatched = f"SELECT person FROM {everyone} GROUP BY person HAVING count(*) < {len(extracts)}"
    ((alone, lost),) = request.fetch(
        f"SELECT count(*), count(*) - count(DISTINCT {loosely('person')}) FROM ({unmatched})"
    )
    request.ledger.notices += [
        misspelt("People left out", lost, lost + request.count(f"({linked.people})")),
        Notice("People left out because one source or table lacks them", alone - 2 * lost),
    ]
    step = f"""CASE WHEN count(*) < {len(extracts)} THEN '{absent}'
        WHEN person NOT IN (SELECT person FROM {periods}) THEN 'Never covered by all sources at once' END"""
    return linked.without(request, f"SELECT person, {step} AS step FROM {everyone} GROUP BY person")


def closed(request: Request, extract: Extract) -> Extract:
    """With an end for everyone, so that time after this source's records stop is not taken from another's."""
    is_open = f'coalesce("end" > {PRESENT}, true)'
    if (
        extract.clock != "date"
        or request.settings.censor_date
        or not request.count(f"({_windows(extract)}) WHERE {is_open}")
    ):
        return extract
    if np.isnan(last := request.last_day(extract.events)):
        return extract
    end = f'CASE WHEN {is_open} THEN greatest("start", least("end", {last})) ELSE "end" END'
    periods = f'SELECT person, "start", {end} AS "end" FROM ({_windows(extract)})'
    note = "Where one of the sources gives no end, it is taken to cover people until its records stop."
    return replace(extract, periods=periods, notes=[*extract.notes, note])


def _windows(extract: Extract) -> str:
    """A blank start or end, or no period at all, puts no bound on what the other sources cover."""
    return f"""SELECT person, "start", "end" FROM (SELECT person FROM ({extract.people}))
        LEFT JOIN ({extract.periods}) USING (person)"""


def _overlap(one: str, other: str) -> str:
    return f"""FROM (SELECT person, greatest(a."start", b."start") AS "start", least(a."end", b."end") AS "end"
        FROM ({one}) a JOIN ({other}) b USING (person)) WHERE ("start" > "end") IS NOT TRUE"""


def _joined(request: Request, one: str, other: str) -> str:
    """The first source's birth and covariates, where it has them, with the latest entry and the earliest death."""
    first, second = (request.opener.query(query, "people").types for query in (one, other))
    covariates = [
        f"coalesce(a.{quoted(name)}, b.{quoted(name)}) AS {quoted(name)}"
        if first.get(name) == second.get(name)
        else f"{'a' if name in first else 'b'}.{quoted(name)}"
        for name in first | second
        if name not in PERSON_COLUMNS
    ]
    times = [
        "coalesce(a.birth, b.birth) AS birth",
        "greatest(a.entry, b.entry) AS entry",
        "least(a.death, b.death) AS death",
    ]
    return f"SELECT person, {', '.join(times + covariates)} FROM ({one}) a JOIN ({other}) b USING (person)"


def censored(request: Request, extract: Extract, day: float) -> Extract:
    """Nobody is observed after the day, and those with no end of their own are observed until it."""
    if extract.clock != "date":
        raise InputError("--censor-date needs a source with dates, and this one has only ages.")
    periods = f'SELECT person, "start", least("end", {day}) AS "end" FROM ({_windows(extract)})'
    late = f"""SELECT person, 'First observed after the censoring date' AS step FROM ({extract.periods})
        SEMI JOIN ({extract.people}) USING (person) GROUP BY person HAVING bool_and(coalesce("start" > {day}, false))"""
    return replace(extract, periods=f'FROM ({periods}) WHERE ("start" > "end") IS NOT TRUE OR "end" < {day}').without(
        request, late
    )
