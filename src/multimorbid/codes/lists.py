"""Code lists: which codes make a condition, and what it takes to confirm it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from multimorbid.codes import icd9, icd10, read
from multimorbid.codes.systems import ICD, Code, spelled
from multimorbid.errors import InputError

_WILDCARD, _ICD_WILDCARD = r"[*%]$", r"[*%]$|\.[xX]+$"
# Their codes have ICD's shapes and other meanings, so a code of unknown system is never taken for one.
_LOOK_ALIKES = {"icd9", "opcs", "icpc"}
# Letters that ICD-10 hardly ever has here, so that they stand for digits. An X in ICD-9 may be a digit or a wildcard.
_MISTYPED = re.compile(r"D?[A-Z]\d\d\.?([G-WY]|\w+[ILO])|\d{3,4}X", re.IGNORECASE)


class Condition(NamedTuple):
    condition: str
    label: str
    kind: str = "condition"
    sex: str = ""
    min_records: int = 1
    min_days: float = 0.0
    acute: bool = False


class _Entries:
    """The conditions by code and by prefix, in one spelling."""

    def __init__(self) -> None:
        self.exact: defaultdict[str, set[str]] = defaultdict(set)
        self.spare: defaultdict[str, set[str]] = defaultdict(set)
        """Exact entries that another code in the same row says better."""
        self.prefixes: defaultdict[str, set[str]] = defaultdict(set)
        self.ranges: list[tuple[str, str, str]] = []

    def add(self, name: str, system: str, entry: str, is_spare: bool = False) -> bool:
        """An entry of any system but ICD."""
        root = re.sub(_WILDCARD, "", entry)
        if code := spelled(system, root):
            if root != entry or system == "opcs":
                self.prefixes[code.text.rstrip(".") if system == "read" else code.text].add(name)
            else:
                (self.spare if is_spare else self.exact)[code.text].add(name)
        return bool(code)


@dataclass
class CodeList:
    conditions: dict[str, Condition] = field(default_factory=dict)
    systems: set[str] = field(default_factory=set)
    is_classification: bool = False
    """Whether it gives every code a row of its own, as phecodes do. A code then takes only its longest entry."""
    _entries: dict[str, _Entries] = field(default_factory=dict)
    _of_no_system: list[tuple[str, str]] = field(default_factory=list)
    _completed: set[str] = field(default_factory=lambda: {"other", *ICD, *_LOOK_ALIKES})
    _in_icd9: set[str] = field(default_factory=set)
    _spellings: dict[str, str] = field(default_factory=dict)

    def name_of(self, written: str) -> str:
        return self._spellings.setdefault(written.casefold(), written)

    def matches(self, system: str, text: str, *, spares: bool = True) -> set[str]:
        """The conditions that list a code. `spares` is false for a code that the source gives in two systems."""
        if system == "other":  # It may be of any of the list's. A bare number is more likely a medcode than Read.
            possible = self.systems - _LOOK_ALIKES - ({"read"} if text.strip().isdigit() else set())
            return set().union(*(self._matches(spelled(each, text), spares) for each in possible))
        code = spelled(system, text)
        found = self._matches(code, spares)
        # ICD-9 goes through ICD-10 only where the list has none: for a condition, or in a classification at all.
        if (
            code
            and code.system == "icd9"
            and "icd10" in self.systems
            and not (self.is_classification and self._in_icd9)
        ):
            tenth = icd9.to_icd10(code.text)
            found |= self._matches(Code("icd10", tenth), spares) - self._in_icd9 if tenth else set()
        return found

    def has_other_term(self, code: Code) -> bool:
        if code.system != "read":
            return False
        exact, concept = self._entries_in("read").exact, read.concept(code.text)
        return any(f"{concept}{term:02}" in exact for term in range(100))

    def _entries_in(self, system: str) -> _Entries:
        """An entry of no known system is read in that of the record."""
        entries = self._entries.setdefault(system, _Entries())
        if system not in self._completed:
            self._completed.add(system)
            for name, entry in self._of_no_system:
                entries.add(name, system, entry)
        return entries

    def _matches(self, code: Code | None, spares: bool) -> set[str]:
        if code is None:
            return set()
        (system, text), entries = code, self._entries_in(code.system)
        forms = read.listed_as(text) if system == "read" else (text,)
        tables = (entries.exact, entries.spare) if spares else (entries.exact,)
        found = {name for table in tables for form in forms for name in table.get(form, ())}
        for length in range(len(text), 0, -1):
            if not (found and self.is_classification):
                found |= entries.prefixes.get(text[:length], set())
        # C4A and the like sort beside their kin.
        sorts_as = icd10.category(text) + text[3:] if system == "icd10" and text[2].isalpha() else text
        return found.union(name for low, high, name in entries.ranges if low <= sorts_as <= high)

    def add(self, name: str, system: str, entry: str, is_spare: bool = False) -> bool:
        """Add a code, a prefix or a range. False if it is none of them."""
        if system in ICD:
            return self._add_icd(name, system, entry)
        self.systems.add(system)
        self._of_no_system += [(name, entry)] * (system == "other")
        return self._entries.setdefault(system, _Entries()).add(name, system, entry, is_spare)

    def _add_icd(self, name: str, system: str, entry: str) -> bool:
        ends = [re.sub(_ICD_WILDCARD, "", end) for end in re.split(r"\s*(?:[-–]|\bto\b)\s*(?=\w)", entry)]
        if len(ends) > 2 or any(map(_is_mistyped, ends)):
            return False
        if ends != [entry] and re.fullmatch(r"[A-Za-z]\d?|\d\d?", ends[0]) and not ends[1:]:
            low = high = Code("icd9" if system == "icd9" or ends[0].isdigit() else "icd10", ends[0].upper())
        else:
            first, last = _icd_entry(system, ends[0]), _icd_entry(system, ends[-1])
            if not first or not last or first.system != last.system or first.text > last.text + "~":
                return False
            if first.system == "icd10" and not ends[1:] and not icd10.is_known(first.text):
                return False
            low, high = first, last
        entries = self._entries_in(low.system)
        if ends[1:]:
            entries.ranges.append((low.text, high.text + "~", name))
        else:
            entries.prefixes[low.text].add(name)
        self.systems.add(low.system)
        self._in_icd9 |= {name} if low.system == "icd9" else set()
        return True


def _is_mistyped(entry: str) -> bool:
    return bool(_MISTYPED.match(entry)) and not icd10.begins_american_code(entry.replace(".", "")[:6])


def _icd_entry(system: str, text: str) -> Code | None:
    code = spelled(system, text)
    if code and code.system == "mixed":
        raise InputError(f"The code list's {text!r} could be ICD-9 or ICD-10. Give the list a system column.")
    return code
