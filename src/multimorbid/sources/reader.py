"""Recognises each source's format, reads it, and links the sources."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from multimorbid.errors import InputError
from multimorbid.records import Records
from multimorbid.settings.source import SourceSettings
from multimorbid.sources import claims, cprd, fhir, flags, meds, mimic, omop, panel, plain, synthea, ukb
from multimorbid.sources.extract import Extract, Request, union
from multimorbid.sources.linking import NO_EVENTS, censored, closed, link
from multimorbid.sources.locations import DUCKDB, contents_of, is_archive, is_data, is_url, items_of, unpacked
from multimorbid.sources.measurements import add_table, tables_of
from multimorbid.sources.people import PeopleTable
from multimorbid.sources.placeholders import with_unknown_dates
from multimorbid.sources.roles import Roles
from multimorbid.tables import InputTable, Opener

# In the order in which they are tried. What none of the others recognises is a plain table.
_FORMATS: dict[str, ModuleType] = {
    "omop": omop,
    "fhir": fhir,
    "meds": meds,
    "cprd": cprd,
    "ukb": ukb,
    "mimic": mimic,
    "synthea": synthea,
    "claims": claims,
    "flags": flags,
    "panel": panel,
    "table": plain,
}


def read(source: Any, people: Any = None, *, measurements: Any = None, **settings: Any) -> Records:
    """Read health records, in whichever supported format they are.

    Parameters
    ----------
    source
        A file, a folder, an archive, a pattern such as ``"part_*.csv"``, a ``postgresql://`` address, or a pandas,
        Polars or Arrow table. In a list, files and tables are parts of one source, and each folder or database is a
        further source for the same people.
    people
        A table of people: birth, observation, death and covariates.
    measurements
        A table of values that change, such as blood pressure: person, date or age, name and value.
    **settings
        Those of `SourceSettings`, such as ``format="panel"`` or ``column={"person": "patid"}``.

    Raises
    ------
    InputError
        If the source cannot be read, or could be read in two ways. Rows are read lazily, so a fault far down a file is
        reported when the cohort is built.
    """
    chosen = SourceSettings.from_preset(None, **settings)
    roles = Roles(chosen.column)
    shared = Request(chosen, Opener(roles.known, chosen.encoding, chosen.dates), roles)
    if isinstance(people, str | PathLike):
        path = Path(people).expanduser()
        people = list(filter(is_data, unpacked([path], shared.opener.scratch))) if is_archive(path) else [path]
        if not people:
            raise InputError(f"{path} holds no table of people.")
        shared.ledger.used.update(people)
    people = None if people is None else shared.opener.open(people, "The table of people")
    is_given = measurements is not None and not (isinstance(measurements, list | tuple) and not measurements)
    measured = tables_of(shared, measurements) if is_given else []
    sources = _sources(shared, source)
    if all(format != "panel" for format, _ in sources):
        chosen.refuse_set(["death_state"], "without --format panel")
    if not any(request.database for _, request in sources):
        chosen.refuse_set(["schema"], "on a source that is no database")
    extract = _read_all(shared, sources, people)
    for table in measured:
        add_table(shared, table, extract)
    roles.check_all_used()
    format = " + ".join(dict.fromkeys(format for format, _ in sources))
    if chosen.death_state is not None and format != "panel":
        raise InputError("--death-state is for a panel with a `state` column. Give --format panel, or leave it out.")
    extract.notes += shared.ledger.notes({path: one for _, source in sources for path, one in source.headers.items()})
    if format not in ("panel", "flags"):
        extract = replace(extract, events=with_unknown_dates(extract.events, extract.clock))
    if (day := shared.day("censor_date")) is not None:
        extract = censored(shared, extract, day)
    if (day := shared.day("icd10_from")) is not None:
        extract = _with_versions(extract, day)
    return extract.records(shared, format)


def _sources(shared: Request, source: Any) -> list[tuple[str, Request]]:
    loose = replace(shared, files=[], frames=[])
    requests = []
    for item in items_of(source):
        if is_url(item) or (isinstance(item, Path) and item.suffix.lower() in DUCKDB):
            requests.append(replace(shared, database=str(item)))
        elif not isinstance(item, Path):
            loose.frames.append(shared.opener.open(item, "The table of events"))
        elif item.is_dir() or is_archive(item):
            found = unpacked(contents_of(item) if item.is_dir() else [item], shared.opener.scratch)
            shared.ledger.given += found
            request = loose if item.is_file() else replace(shared, files=[])
            request.folder = request.folder or item
            request.files += (path for path in found if is_data(path) and path.resolve() not in shared.measured.files)
            requests += [request] * (request is not loose)
        elif item.resolve() not in shared.measured.files:
            shared.ledger.given.append(item)
            loose.files.append(item)
    requests += [loose] * bool(loose.files or loose.frames or loose.folder)
    sources = [(_format_of(request), request) for request in requests]
    # CPRD and UK Biobank deliver one extract in several folders, of which some hold only dictionaries or linkage.
    for whole in {"cprd", "ukb"} & {format for format, _ in sources} if sources[1:] else ():
        parts = [
            request
            for format, request in sources
            if format == whole or (format == "table" and not plain.has_events(request))
        ]
        sources = [pair for pair in sources if not any(pair[1] is part for part in parts)]
        sources.insert(0, (whole, replace(parts[0], files=[path for part in parts for path in part.files])))
    return sources


def _format_of(request: Request) -> str:
    given = request.settings.format
    if request.database:
        return "omop"
    if given is None:
        return next(name for name, reader in _FORMATS.items() if name == "table" or reader.recognises(request))
    if given.lower() not in _FORMATS:
        raise InputError(f"--format cannot be {given!r}. Choose from: {', '.join(sorted(_FORMATS))}.")
    return given.lower()


def _read_all(shared: Request, sources: list[tuple[str, Request]], people: InputTable | None) -> Extract:
    extracts, bare = [], []
    if len(sources) == 1:
        ((format, request),) = sources
        request.people = people
        extracts.append(_FORMATS[format].read(request))
        people = request.people
    else:
        for format, request in sources:
            if format != "table":
                extracts.append(_FORMATS[format].read(request))
            elif (tables := plain.tables_of(request, needs=("code",))) and request.people:
                extracts.append(plain.from_tables(request, tables))
            else:
                bare += tables
        if any(format in ("panel", "flags") for format, _ in sources):
            raise InputError("A panel cannot be joined with another source. Put the parts of a panel in one folder.")
    if not extracts:
        return plain.from_tables(replace(shared, people=people), bare)
    extract = link(shared, [closed(shared, extract) for extract in extracts] if extracts[1:] else extracts)
    if extracts[1:]:
        extract.notes.append("People are kept if every source has them, and observed only where all cover them.")
    if bare:
        extract = replace(extract, events=union([extract.events, plain.events_beside(shared, bare, extract)]))
    if people:
        notes: list[str] = []
        listed = PeopleTable(shared, people).gather(extract.clock, notes)
        added = Extract(listed.people, listed.periods, NO_EVENTS, extract.clock, listed.left_out, notes)
        extract = link(shared, [extract, added], absent="Not in both the source and the people table")
    return extract


def _with_versions(extract: Extract, day: float) -> Extract:
    if extract.clock != "date":
        raise InputError("--icd10-from needs a source with dates, and this one has only ages.")
    by_date = f"""CASE WHEN "time" >= {day} THEN 'icd10' WHEN isfinite("time") THEN 'icd9' ELSE 'mixed' END"""
    system = f"coalesce(nullif(system, 'mixed'), {by_date})"
    return replace(extract, events=f"SELECT * REPLACE ({system} AS system) FROM ({extract.events})")
