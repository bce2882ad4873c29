"""Build a cohort from records, and account for every person and row."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimorbid import limits
from multimorbid.codes import CodeGrouping, group_codes
from multimorbid.cohort import account
from multimorbid.cohort.clock import DAY
from multimorbid.cohort.episodes import Rows, Rules
from multimorbid.cohort.keys import keys_of
from multimorbid.cohort.measurements import account as measured
from multimorbid.cohort.measurements.plan import Measure, plan_of
from multimorbid.cohort.measurements.series import Counts, with_readings
from multimorbid.cohort.observation import AgeSpans
from multimorbid.cohort.reasons import Reason, Remark
from multimorbid.cohort.rules import ShardRules, Tally, apply_rules
from multimorbid.cohort.scan import Scan, scan
from multimorbid.cohort.sex import sex_codes
from multimorbid.cohort.shard import Shard, offsets_of
from multimorbid.cohort.window import study_dates, window_of
from multimorbid.compute import Part, current, map_tasks
from multimorbid.errors import InputError
from multimorbid.records import Records, loosely
from multimorbid.settings.cohort import CohortSettings
from multimorbid.settings.measurements import MeasurementSettings
from multimorbid.tables import reading

# With fewer repeats than this the source is a list of first occurrences, and its days with a record are not visits.
_REPEATS_THAT_SHOW_CONTACTS = 0.2


@dataclass
class Built:
    fields: dict[str, Any]
    """Those of a `Cohort`."""
    stops: list[str]
    """Why no study should be made of it."""
    observation: list[str]
    """Those of the notes that say when people are observed."""
    codes: pd.DataFrame
    """system, code, rows: those that are not blank, in the order of `grouping`."""
    blank_codes: int
    grouping: CodeGrouping
    times: pd.Series
    """The number of events at each whole time."""


class _Made(NamedTuple):
    shard: Part[Shard] | None
    tally: Tally
    strangers: pa.StructArray
    """The identifiers of events that have no person, with their counts."""
    measured: Counts


def build_cohort(records: Records, settings: CohortSettings, folder: Path | None) -> Built:
    study_dates(records, settings)
    if records.measurements is None:
        settings.refuse_set(MeasurementSettings.names(), "without measurements")
    if folder:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Give a new folder for the cohort.")
    with tempfile.TemporaryDirectory(prefix="multimorbid-", dir=current().scratch) as scratch:
        with reading():
            scanned = scan(records, Path(scratch))
            window = window_of(records, settings, scanned.times)
        # Codes that are not blank come first, in sorted order, so that their numbers do not depend on row order.
        codes = scanned.codes.sort_values("code", key=pd.isna, kind="stable")
        named = codes[codes["code"].notna()].reset_index(drop=True)
        grouping = group_codes(named, settings.for_panel() if records.is_panel else settings, records.labels)
        advice = "Group the codes more coarsely with --conditions."
        limits.refuse_above(limits.CONDITIONS, len(grouping.conditions), "conditions", advice)
        rules = _rules(grouping, len(codes))
        plan = ShardRules(settings, window, rules, scanned.covariates, records.clock == "date", records.is_panel)
        measures = plan_of(scanned.catalogue, scanned.covariates, records.changing, settings)
        sorted_code = np.argsort(codes.index.to_numpy()).astype(np.int32)
        make = partial(_make_shard, scanned, sorted_code, plan, measures, folder)
        made = list(map_tasks(make, range(scanned.shards), label="Applying the cohort rules"))
    tally = Tally._make(map(sum, zip(*(part.tally for part in made), strict=True)))
    unplaced = _unplaced(records, scanned.anonymous_events, pa.chunked_array(part.strangers for part in made))
    counts = Counts._make(sum(each, Counter()) for each in zip(*(part.measured for part in made), strict=True))
    notices = account.notices_of(records, unplaced, tally, window) + measured.notices_of(
        counts, settings.largest_hidden
    )
    observation = account.observation_notes(records, tally, window)
    repeats = tally.remarks[Remark.REPEATED_CODE]
    fields = {
        "shards": [part.shard for part in made if part.shard is not None],
        "conditions": grouping.conditions[["condition", "label", "kind", "sex"]].reset_index(drop=True),
        "covariates": scanned.covariates,
        "measurements": {measure.name: measure.levels for measure in measures if measure.is_used},
        "measurement_flow": measured.table_of(counts),
        "flow": account.flow_of(records, unplaced, tally, grouping),
        "small_count": settings.largest_hidden,
        "is_panel": records.is_panel or settings.yearly_flags,
        "has_ages": records.clock != "elapsed",
        "has_calendar": not tally.remarks[Remark.NO_BIRTH],
        "has_contacts": bool(repeats > _REPEATS_THAT_SHOW_CONTACTS * tally.rows[Reason.UNMAPPED :].sum()),
        "has_ends": account.has_ends(records, settings, tally),
        "notes": [
            *observation,
            *account.missing_roles(records, tally),
            *records.notes,
            *scanned.notes,
            *measured.notes_of(measures),
            *grouping.notes,
        ],
        "warnings": pd.DataFrame(
            [(notice.what, notice.count, notice.cure) for notice in notices], columns=["warning", "count", "advice"]
        ).astype({"count": "int64"}),
    }
    stops = account.reasons_to_stop(notices, unplaced, tally, settings.max_loss)
    stops += measured.reasons_to_stop(counts, measures)
    blank = int(codes["rows"].sum() - named["rows"].sum())
    return Built(fields, stops, observation, named, blank, grouping, scanned.times)


def _unplaced(records: Records, anonymous: int, strangers: pa.ChunkedArray) -> account.Unplaced:
    if not len(strangers):
        return account.Unplaced(anonymous, 0, 0, 0)
    counted = pa.Table.from_struct_array(strangers).rename_columns(["person", "counts"])
    spellings = records.connection.from_arrow(counted).select(f"{loosely('person')} AS loose, counts")
    known = records.people.select(f"{loosely('person')} AS loose").set_alias("known")
    with reading():
        ((misspelt,),) = spellings.join(known, "loose", how="semi").aggregate("coalesce(sum(counts), 0)").fetchall()
    return account.Unplaced(anonymous, len(counted), pc.sum(counted["counts"]).as_py(), misspelt)


def _rules(grouping: CodeGrouping, codes: int) -> Rules:
    members, conditions = grouping.members.sort_values(["code", "condition"]), grouping.conditions
    return Rules(
        offsets=offsets_of(members["code"].to_numpy(np.int64), codes),
        members=np.array(members["condition"], np.int64),
        sex=sex_codes(conditions["sex"]),
        min_records=np.array(conditions["min_records"], np.int64),
        min_years=np.array(conditions["min_days"], np.float64) * DAY,
        acute=np.array(conditions["acute"], bool),
    )


def _make_shard(
    scanned: Scan, sorted_code: np.ndarray, plan: ShardRules, measures: list[Measure], folder: Path | None, number: int
) -> _Made:
    people = scanned.people.take(number)
    keys = keys_of(people["person"].combine_chunks())
    people = people.append_column("key", pa.array(keys)).sort_by([("key", "ascending"), ("person", "ascending")])
    periods, _ = _with_positions(scanned.periods.take(number), people)
    runs, others = _with_positions(scanned.events.take(number), people)
    strangers = others["person"].take(pc.list_parent_indices(others["code"]))
    given = AgeSpans(*(column.to_numpy() for column in periods.columns))
    shard, tally = apply_rules(people, given, _rows_of(runs, sorted_code), plan)
    counts = Counts(Counter(), Counter())
    if scanned.measurements:
        shard, counts = with_readings(shard, people, scanned.measurements.take(number), measures, plan.in_dates)
    if number and not len(shard):  # The first stays, so that even an empty cohort has something to sum over.
        return _Made(None, tally, pc.value_counts(strangers), counts)
    kept = shard.write(folder / f"{number:05}.arrow") if folder else shard
    return _Made(kept, tally, pc.value_counts(strangers), counts)


def _rows_of(runs: pa.Table, sorted_code: np.ndarray) -> Rows:
    code, time, known = (pc.list_flatten(runs[name]).to_numpy() for name in ("code", "time", "extra"))
    lengths, extra = pc.list_value_length(runs["code"]).to_numpy(), np.full(len(code), np.nan)
    if len(known):
        extra[np.repeat(pc.list_value_length(runs["extra"]).to_numpy() > 0, lengths)] = known
    return Rows(np.repeat(runs["person"].to_numpy().astype(np.intp), lengths), sorted_code.take(code), time, extra)


def _with_positions(rows: pa.Table, people: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The rows with each identifier replaced by its person's position, and those that have no person."""
    indices = pc.index_in(rows["person"], people["person"].combine_chunks())
    placed = rows.set_column(0, "person", indices)
    if not indices.null_count:
        return placed, rows[:0]
    return placed.filter(indices.is_valid()), rows.filter(indices.is_null())
