"""Several renames that happen as one: once the list is on disk, whoever next opens the study finishes them."""

import json
import shutil
from pathlib import Path

import msgspec

from multimorbid.errors import InputError
from multimorbid.study.paths import MANIFEST, refuse_foreign, write_afresh

JOURNAL = "private/journal.json"
TRASH = "private/trash"
_NEXT_MANIFEST = "private/next.toml"


def write_whole(path: Path, text: str) -> None:
    partial = path.with_name(path.name + ".partial")
    write_afresh(partial, text)
    partial.replace(path)


def apply(root: Path, moves: list[tuple[str, str]], manifest: str) -> None:
    """Make the moves in order, then put the manifest in place. No two moves may have one target.

    Everything that needs room on the disk is done before the journal appears, so a full disk changes nothing.
    """
    shutil.rmtree(root / TRASH, ignore_errors=True)
    for _, target in moves:
        (root / target).parent.mkdir(parents=True, exist_ok=True)
    write_afresh(root / _NEXT_MANIFEST, manifest)
    write_whole(root / JOURNAL, json.dumps(moves))
    finish(root)


def finish(root: Path) -> None:
    if not (root / JOURNAL).exists():
        return
    for source, target in _moves_in(root / JOURNAL):
        if (root / source).exists() and not (root / target).exists():
            (root / source).rename(root / target)
    if (root / _NEXT_MANIFEST).exists():
        (root / _NEXT_MANIFEST).replace(root / MANIFEST)
    (root / JOURNAL).unlink()
    shutil.rmtree(root / TRASH, ignore_errors=True)


def _moves_in(journal: Path) -> list[tuple[str, str]]:
    try:
        moves = msgspec.json.decode(journal.read_bytes(), type=list[tuple[str, str]])
    except msgspec.DecodeError as error:
        raise InputError(f"{journal} is damaged: {error}. Run the study into a new folder.") from None
    for move in moves:
        for name in move:
            refuse_foreign(name, journal)
    return moves
