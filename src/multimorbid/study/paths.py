"""A study may come from a colleague, so nothing that its files name may lead outside it."""

import os
import re
from pathlib import Path

from multimorbid.errors import InputError

MANIFEST = "study.toml"
PAGE = "report.html"

# No part may be all dots or spaces, nor hold a separator or drive of any system.
_PART = r"(?![. ]*(?:/|$))[^/\\:\x00-\x1f]+"
_OWN_PATH = re.compile(rf"{re.escape(PAGE)}|(?:results|private)(?:/{_PART})+")


def refuse_foreign(name: str, source: Path) -> None:
    """For a path that the file `source` gives as one of its study's own."""
    if not _OWN_PATH.fullmatch(name):
        raise InputError(
            f"{source} names {name!r}, which is not in the study's results/ or private/. Nothing was changed."
            " Run the study into a new folder."
        )


def refuse_links(root: Path) -> None:
    """Even a link that stays inside could pass a private file off as a result, or lead out once it has been moved."""
    waiting = [root.resolve() / name for name in (MANIFEST, PAGE, "results", "private")]
    while waiting:
        path = waiting.pop()
        if path.is_symlink() or path.resolve() != path:
            raise InputError(
                f"{root / path.relative_to(root.resolve())} is a link, and a study follows none. Nothing was changed."
                " Remove it, or put a copy of what it points to in its place."
            )
        for folder, folders, files in os.walk(path):  # It passes over a colleague's private/, which cannot be read.
            waiting += [Path(folder, name) for name in folders + files]
            break


def write_afresh(path: Path, text: str) -> None:
    """What was there may be a second name of a file elsewhere, which must not be written through."""
    path.unlink(missing_ok=True)
    path.write_text(text, encoding="utf-8")
