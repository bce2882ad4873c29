"""What became of each file and column that was given, so that nothing goes unread in silence."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from multimorbid.errors import InputError
from multimorbid.outputs import first_few
from multimorbid.progress import log
from multimorbid.records import Notice
from multimorbid.tables import InputTable, key
from multimorbid.tables.files import NOTES, stem
from multimorbid.tables.table import MISSING

_ROWS, _CELLS = 1_000, 500_000  # Enough to show what a column holds, and cheap in a wide table.
_MOSTLY = 0.8  # A real column has some strays. This decides only what a note names.
_NAMED = 50
_ICD10 = re.compile(r"[A-Z]\d\d\.?[\dA-Z-]{0,4}([ ,;|*+†].*)?")
_ANY_CODE = re.compile(r"(?=.*\d)[\dA-Za-z.]{3,18}")
_OF_CODES = re.compile(r"(?!.*(date|dt$|age|year))(.*(dgns|diag|dx|icd|snomed|readcode|medcode).*|code\d*)")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d-?[A-Za-z]{3}-?\d{4}).*")
_PACKED = (".7z", ".rar", ".bz2", ".xz", ".z", ".lz4", ".gpg", ".enc", ".part", ".crdownload")


@dataclass
class Ledger:
    """One is shared by all the readers of a source."""

    given: list[Path] = field(default_factory=list)
    used: set[Path] = field(default_factory=set)
    notices: list[Notice] = field(default_factory=list)
    _codes: dict[str, None] = field(default_factory=dict)
    _dates: dict[str, None] = field(default_factory=dict)

    def pass_over(self, table: InputTable, read: Iterable[str], *, of_people: bool = False) -> None:
        """Look among a table's other columns for codes and, in a table of people, for dates."""
        values = _first_values(table, read)
        self._codes |= dict.fromkeys(name for name in values if _are_codes(name, values[name]))
        self._dates |= dict.fromkeys(name for name in values if of_people and _are_mostly(_DATE, values[name]))

    def notes(self, tables: dict[Path, InputTable]) -> list[str]:
        """`tables` has the files that open as one."""
        used = {path.resolve() for path in self.used}
        unread = [path for path in dict.fromkeys(self.given) if path.resolve() not in used and not _is_prose(path)]
        for path in unread:
            self._refuse_lost_part(path, tables.get(path))
        name_codes = " To read one, give --column code=NAME for every column of diagnoses."
        name_dates = " To give one a role, use --column, as in --column death=NAME."
        listed = [
            ([path.name for path in unread], "file", "not read", ""),
            (list(self._codes), "column", "not read as diagnoses, though looking like codes", name_codes),
            (list(self._dates), "column", "not read as birth, start, end or death, though holding dates", name_dates),
        ]
        notes = [
            f"{len(names):,} {noun}{'s were' if names[1:] else ' was'} {what}: {first_few(names, _NAMED)}.{advice}"
            for names, noun, what, advice in listed
            if names
        ]
        for note in notes:
            log.warning("%s", note)
        return notes

    def _refuse_lost_part(self, path: Path, table: InputTable | None) -> None:
        """The people of a lost part would look healthy. A part is named as one that was read, but for its numbers."""
        siblings = [other for other in self.used if _pattern(other) == _pattern(path)]
        if not siblings or any(_bare(other) == _bare(path) for other in siblings):
            return
        looks = f"{path} looks like another part of {min(siblings).name}, but"
        if path.suffix.lower() in _PACKED:
            raise InputError(f"{looks} cannot be opened. Unpack it, or move it out of the folder.")
        if table and any(_are_codes(*column) for column in _first_values(table, ()).items()):
            raise InputError(f"{looks} has other columns. Give it the same header, or move it out of the folder.")


def _is_prose(path: Path) -> bool:
    return stem(path) in NOTES or path.suffix.lower() == ".md"


def _bare(path: Path) -> str:
    return path.name.lower().partition(".")[0]


def _pattern(path: Path) -> str:
    return re.sub(r"\d+", "0", _bare(path))


def _first_values(table: InputTable, read: Iterable[str]) -> dict[str, list[str]]:
    skipped = set(read)
    names = [name for name in table.columns if name not in skipped]
    if not names:
        return {}
    most = min(_ROWS, _CELLS // len(names) + 1)
    rows = table.fetch(f"SELECT {', '.join(map(table.raw, names))} FROM {table.sql} LIMIT {most}")
    return {
        name: [cell.strip() for cell in cells if cell and cell.strip().lower() not in MISSING]
        for name, cells in zip(names, zip(*rows, strict=True), strict=False)
    }


def _are_mostly(shape: re.Pattern[str], values: list[str]) -> bool:
    return sum(bool(shape.fullmatch(value)) for value in values) > _MOSTLY * len(values)


def _are_codes(name: str, values: list[str]) -> bool:
    """Practices and wards may be numbered like ICD-10, but then under one letter."""
    if _OF_CODES.fullmatch(key(name)):
        return _are_mostly(_ANY_CODE, values) or _are_mostly(_ICD10, values)
    return _are_mostly(_ICD10, values) and len({value[0] for value in values}) > 1
