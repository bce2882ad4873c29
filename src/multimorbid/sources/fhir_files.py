"""The files of a FHIR export, by the kind of resource that they hold. Bundles are written out as NDJSON first."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from multimorbid.errors import InputError
from multimorbid.sources.extract import Request
from multimorbid.sources.locations import JSON
from multimorbid.tables.files import kind_of

_HEAD_BYTES = 2**18
_NEXT = re.compile(r"\S")


def kinds_in(path: Path) -> set[str]:
    """The kinds of resource at the start of a file."""
    if kind_of(path) not in JSON:
        return set()
    return {name.decode() for name in re.findall(rb'"resourceType"\s*:\s*"(\w+)"', _bytes_of(path, _HEAD_BYTES))}


def files_by_kind(request: Request, wanted: Collection[str]) -> dict[str, list[Path]]:
    files: defaultdict[str, list[Path]] = defaultdict(list)
    bundles = []
    for path in request.files:
        kinds = kinds_in(path)
        if "Bundle" in kinds or (kinds and not _has_a_resource_a_line(path)):
            bundles.append(path)
            continue
        # A file that mixes kinds may hold any other further down.
        is_mixed = len(kinds - {"Medication"}) > 1 and not kinds.isdisjoint({"Patient", "Encounter", "Condition"})
        for kind in wanted if is_mixed else kinds.intersection(wanted):
            files[kind].append(path)
            request.ledger.used.add(path)
    if bundles:
        lines = Path(tempfile.mkdtemp(dir=request.opener.scratch)) / "bundles.ndjson"
        with lines.open("w", encoding="utf-8") as file:
            for path in bundles:
                kept = (resource for resource in _resources_in(path) if resource.get("resourceType") in wanted)
                file.writelines(json.dumps(resource) + "\n" for resource in kept)
        request.ledger.used.update(bundles)
        for kind in wanted:
            files[kind].append(lines)
    return files


def _bytes_of(path: Path, most: int | None = None) -> bytes:
    try:
        with pa.input_stream(path) as file:
            return file.read(most)
    except OSError:
        raise InputError(f"{path} is damaged or cannot be opened. Copy or export it again.") from None


def _has_a_resource_a_line(path: Path) -> bool:
    return kind_of(path) != ".json" or bool(re.match(rb"\s*\{.*\} *\r?\n\{", _bytes_of(path, _HEAD_BYTES)))


def _resources_in(path: Path) -> list[dict[str, Any]]:
    resources: list[dict[str, Any]] = []
    try:
        text, position = _bytes_of(path).decode("utf-8-sig").strip(), 0
        while position < len(text):
            value, position = json.JSONDecoder().raw_decode(text, position)
            position = found.start() if (found := _NEXT.search(text, position)) else len(text)
            for item in value if isinstance(value, list) else [value]:
                resources += _unbundled(item)
    except (json.JSONDecodeError, UnicodeError, AttributeError, TypeError, RecursionError):
        raise InputError(f"{path} is not the JSON of a FHIR Bundle or resource. Export it again.") from None
    return resources


def _unbundled(resource: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Within a Bundle a reference may name an entry's address, which need not end in its id."""
    if resource.get("resourceType") != "Bundle":
        yield resource
        return
    entries = [(entry.get("fullUrl"), entry["resource"]) for entry in resource.get("entry", ()) if "resource" in entry]
    ids = {address: inner.setdefault("id", re.split("[/:]", address)[-1]) for address, inner in entries if address}
    for _, inner in entries:
        for link in (inner.get(name) for name in ("subject", "encounter", "medicationReference")):
            if isinstance(link, dict) and link.get("reference") in ids:
                link["reference"] = ids[link["reference"]]
        yield from _unbundled(inner)
