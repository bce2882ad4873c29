"""What a user may give as a source: files, folders, patterns, databases and data frames."""

import glob
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

from multimorbid.errors import InputError
from multimorbid.settings.source import SourceSettings
from multimorbid.tables import is_table_file
from multimorbid.tables.files import kind_of

JSON = (".ndjson", ".jsonl", ".json")
DUCKDB = (".duckdb", ".ddb", ".db")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_DEEPEST = 4  # Of folders or archives within each other. It also ends a loop of links.


def is_url(source: Any) -> bool:
    return isinstance(source, str) and bool(re.match(r"[A-Za-z][\w+:]+://", source))


def redact(source: str) -> str:
    """A database's address without its password. Anything else is returned as it is."""
    if not is_url(source):
        return re.sub(r"(?i)\b(password|pwd) *= *('(\\.|[^'])*'|\S+)", "", source)
    source = re.sub(r"(?i)(?<=[?&])\w*password=[^&]*&?", "", source).rstrip("?&")
    # Up to the last @, since people paste passwords that hold one.
    return re.sub(r"^(.+?://[^:/@]*):.*@", r"\1@", source, flags=re.DOTALL)


def items_of(source: Any) -> list[Any]:
    """Each path, address or data frame, with patterns such as `part_*.csv` expanded."""
    items: list[Any] = []
    for item in source if isinstance(source, list | tuple) else [source]:
        if is_url(item) or not isinstance(item, str | PathLike):
            items.append(item)
        elif (path := Path(item).expanduser()).exists():
            items.append(path)
        elif matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
            items += map(Path, matches)
        else:
            raise InputError(f"There is no file or folder {redact(str(item))}.")
    if not items:
        raise InputError("No source is given. Name a file, a folder or a database.")
    return items


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES) and path.is_file()


def is_data(path: Path) -> bool:
    """Whether something found in a folder could be read. Spark and its like start their own files' names with `_`."""
    return (is_table_file(path) or kind_of(path) in JSON) and path.is_file() and not path.name.startswith("_")


def contents_of(folder: Path, depth: int = _DEEPEST) -> list[Path]:
    """Every file in and below a folder, and the folders that are not entered, but for hidden ones and studies."""
    paths = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$", "__")) or (path / "study.toml").exists() or (path / "private").exists():
            continue
        is_entered = path.is_dir() and depth and not path.name.startswith("_")
        paths += contents_of(path, depth - 1) if is_entered else [path]
    return paths


def unpacked(paths: list[Path], scratch: str, depth: int = _DEEPEST) -> list[Path]:
    """With each archive's files in its place, except those that already lie unpacked beside it."""
    archives = [path for path in paths if depth and is_archive(path)]
    files = [path for path in paths if path not in archives]
    beside = {(path.name, path.stat().st_size) for path in files if archives and path.is_file()}
    for archive in archives:
        folder = Path(tempfile.mkdtemp(dir=scratch)) / archive.name
        folder.mkdir()
        _unpack(archive, folder)
        members = unpacked(contents_of(folder), scratch, depth - 1)
        files += [path for path in members if (path.name, path.stat().st_size) not in beside]
    return files


def _unpack(path: Path, folder: Path) -> None:
    def refuse_if_too_large(size: int) -> None:
        if size > shutil.disk_usage(folder).free:
            raise InputError(f"{path} is too large for the room in {folder.parent}. Unpack it yourself.")

    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                refuse_if_too_large(sum(member.file_size for member in zipped.infolist()))
                zipped.extractall(folder)
        else:
            with tarfile.open(path) as tar:
                refuse_if_too_large(sum(member.size for member in tar))
                for member in tar:
                    if member.isfile() and (packed := tar.extractfile(member)):
                        # Only plain names are kept, so that nothing lands outside the folder.
                        target = folder.joinpath(
                            *(part for part in re.split(r"[/\\:]", member.name) if part.strip("."))
                        )
                        target.parent.mkdir(parents=True, exist_ok=True)
                        with target.open("wb") as file:
                            shutil.copyfileobj(packed, file)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError):
        raise InputError(f"{path} is damaged, encrypted or packed in an unusual way. Unpack it yourself.") from None


def source_files(source: Any, settings: SourceSettings) -> list[Path]:
    """The files that reading may depend on."""
    paths = [item for item in items_of(source) if isinstance(item, Path)]
    paths += items_of(settings.people) if settings.people else []
    paths += map(Path, items_of(settings.measurements)) if settings.measurements else []
    files = []
    for path in paths:
        files += [file for file in contents_of(path) if is_data(file) or is_archive(file)] if path.is_dir() else [path]
    return list(dict.fromkeys(files))
