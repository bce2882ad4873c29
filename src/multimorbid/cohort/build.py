"""Build a cohort from records, and account for every person and row."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimorbid import limits
from multimorbid.codes import Grouping, group_codes
from multimorbid.cohort.clock import DAY
from multimorbid.cohort.episodes import SEXES, Rows, Rules
from multimorbid.cohort.keys import keys_of
from multimorbid.cohort.observation import Spans
from multimorbid.cohort.reasons import WORDS, Reason
from multimorbid.cohort.rules import Plan, Tally, apply_rules
from multimorbid.cohort.scan import Scan, scan
from multimorbid.cohort.shard import Shard, offsets_of
from multimorbid.cohort.window import window_notes, window_of
from multimorbid.compute import Part, current, map_tasks
from multimorbid.errors import InputError
from multimorbid.records import LeftOut, Records
from multimorbid.settings.cohort import CohortSettings
from multimorbid.tables import reading

# With fewer repeats than this the source is a list of first occurrences, and its days with a record are not visits.
_REPEATS_THAT_SHOW_CONTACTS = 0.2


def build_cohort(records: Records, settings: CohortSettings, folder: Path | None) -> dict[str, Any]:
    """The fields of a `Cohort`."""
    with reading():
        window = window_of(records, settings)
    if folder:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Give a new folder for the cohort.")
    with tempfile.TemporaryDirectory(prefix="multimorbid-", dir=current().scratch) as scratch:
        with reading():
            scanned = scan(records, Path(scratch))
        # Codes that are not blank come first, in sorted order, so that their numbers do not depend on row order.
        codes = scanned.codes.sort_values("code", key=pd.isna, kind="stable")
        named = codes[codes["code"].notna()].reset_index(drop=True)
        grouping = group_codes(named, settings.for_panel() if records.is_panel else settings, records.labels)
        advice = "Group the codes more coarsely with --conditions."
        limits.refuse_above(limits.CONDITIONS, len(grouping.conditions), "conditions", advice)
        rules = _rules(grouping, len(codes))
        plan = Plan(settings, window, rules, scanned.covariates, records.clock == "date", records.is_panel)
        make = partial(_make_shard, scanned, np.argsort(codes.index.to_numpy()).astype(np.int32), plan, folder)
        made = list(map_tasks(make, range(scanned.shards), label="Applying the cohort rules"))
    tally = Tally._make(map(sum, zip(*(tally for _, tally in made), strict=True)))
    _refuse_if_nothing_fits(tally)
    flow = _flow([*records.left_out, LeftOut("No person identifier", 0, scanned.anonymous_events)], tally, grouping)
    notes = [*records.notes, *scanned.notes, *grouping.notes]
    if records.ends_at_last_record or (tally.without_window and not records.is_panel):
        notes.append("Where no start or end is given, observation runs from a person's first record to their last.")
    return {
        "shards": [shard for shard, _ in made if shard is not None],
        "conditions": grouping.conditions[["condition", "label", "kind", "sex"]].reset_index(drop=True),
        "covariates": scanned.covariates,
        "flow": flow,
        "small_count": settings.largest_hidden,
        "is_panel": records.is_panel or settings.yearly_flags,
        "has_ages": records.clock != "elapsed",
        "has_calendar": not tally.without_birth,
        "has_contacts": bool(tally.repeated_codes > _REPEATS_THAT_SHOW_CONTACTS * tally.rows[Reason.UNMAPPED :].sum()),
        "notes": [*notes, *window_notes(records, window)],
    }


def _refuse_if_nothing_fits(tally: Tally) -> None:
    if tally.strangers.any() and not tally.rows.any():
        raise InputError(
            "No event belongs to anyone in the table of people. Check that both hold the same identifiers, "
            "spelt alike, or name the columns with --column person=NAME."
        )
    if tally.people[Reason.NO_BIRTH] == tally.people.sum():
        raise InputError("Dates cannot be turned into ages: nobody has a date of birth. Give one with --people FILE.")


def _rules(grouping: Grouping, codes: int) -> Rules:
    members, conditions = grouping.members.sort_values(["code", "condition"]), grouping.conditions
    return Rules(
        offsets=offsets_of(members["code"].to_numpy(np.int64), codes),
        members=np.array(members["condition"], np.int64),
        sex=np.array([SEXES.get(sex, 0) for sex in conditions["sex"]], np.int8),
        min_records=np.array(conditions["min_records"], np.int64),
        min_years=np.array(conditions["min_days"], np.float64) * DAY,
        acute=np.array(conditions["acute"], bool),
    )


def _make_shard(
    scanned: Scan, sorted_code: np.ndarray, plan: Plan, folder: Path | None, number: int
) -> tuple[Part[Shard] | None, Tally]:
    people = scanned.people.take(number)
    keys = keys_of(people["person"].combine_chunks())
    people = people.append_column("key", pa.array(keys)).sort_by([("key", "ascending"), ("person", "ascending")])
    periods, _ = _with_places(scanned.periods.take(number), people)
    events, strangers = _with_places(scanned.events.take(number), people)
    given = Spans(*(column.to_numpy() for column in periods.columns))
    who, code, time, extra = (np.array(column) for column in events.columns)
    shard, tally = apply_rules(people, given, Rows(who, sorted_code[code], time, extra), plan)
    tally = tally._replace(strangers=np.array([len(pc.unique(strangers)), len(strangers)]))
    if number and not len(shard):  # The first stays, so that even an empty cohort has something to sum over.
        return None, tally
    return (shard.write(folder / f"{number:05}.arrow") if folder else shard), tally


def _with_places(rows: pa.Table, people: pa.Table) -> tuple[pa.Table, pa.ChunkedArray]:
    """The rows with each identifier replaced by its person's place, and the identifiers of those that have none."""
    places = pc.index_in(rows["person"], people["person"].combine_chunks())
    placed = rows.set_column(0, "person", places)
    return placed.filter(places.is_valid()) if places.null_count else placed, rows["person"].filter(places.is_null())


def _flow(earlier: list[LeftOut], tally: Tally, grouping: Grouping) -> pd.DataFrame:
    steps = [*earlier, LeftOut("Person missing from the people table", *tally.strangers)]
    for reason in Reason:
        if reason in WORDS:
            steps.append(LeftOut(WORDS[reason], tally.people[reason], tally.rows[reason]))
        elif reason is Reason.UNMAPPED:
            why = grouping.left_out.reindex(range(len(tally.unmapped))).astype(object).fillna("No code")
            by_step = pd.Series(tally.unmapped).groupby(why).sum()
            steps += [LeftOut(str(step), 0, rows) for step, rows in by_step.items()]
    steps = [step for step in steps if step.people or step.events]
    steps.append(LeftOut("In the cohort", tally.people[Reason.KEPT], tally.rows[Reason.KEPT]))
    read = LeftOut("Read", sum(step.people for step in steps), sum(step.events for step in steps))
    return pd.DataFrame([read, *steps]).astype({"people": "int64", "events": "int64"})
