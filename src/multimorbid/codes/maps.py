"""Users' maps from one code system to another, such as Read to SNOMED CT and SNOMED CT to ICD-10."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import pandas as pd

from multimorbid.codes import read
from multimorbid.codes.systems import ICD, Code, is_blank, refuse_rounded, spelled, system_of_column
from multimorbid.errors import InputError
from multimorbid.tables import key, read_table

# In the order in which a map is taken to run, where its header does not say from and to.
_COLUMNS = {
    "medcodeid": r"medcodeid",
    "medcode": r"medcode",
    "omop": r"(condition)?conceptid1?",
    "read": r"(cleansed|original)?(read|ctv3)(v?[23])?(code|concept|conceptid)?",
    "snomed": r"(snomed|sct)(ct)?(code|id|concept|conceptid)?|referencedcomponentid",
    "icpc": r"icpc[12]?(code)?",
    "icd9": r"icd9(cm)?(code)?",
    "icd10": r"icd10(cm)?(code)?|maptarget",
}
_FROM, _TO = ("from", "fromcode", "source", "sourcecode", "code"), ("to", "tocode", "target", "targetcode")
_KNOWN = {*_FROM, *_TO, *_COLUMNS, "readcode", "icd10code"}
_TERMS = ("termcode", "termid", "v2termid", "readtermcode")
_ANY = "any"


class CodeMaps:
    def __init__(self, paths: Iterable[str], encoding: str = "utf-8") -> None:
        self._targets: defaultdict[Code, set[Code]] = defaultdict(set)
        self._systems: set[str] = set()
        for path in paths:
            self._add(path, read_table(path, _KNOWN, encoding, "--list-encoding"))

    def __bool__(self) -> bool:
        return bool(self._targets)

    def _add(self, path: str, table: pd.DataFrame) -> None:
        if "active" in table:  # The release format of SNOMED CT keeps withdrawn rows.
            table = table[table["active"] != "0"]
        (source, source_system), *targets = _columns_of(path, table)
        if table.empty:
            raise InputError(f"{path} maps no codes. It needs rows below its header.")
        self._systems.add(source_system)
        for term in (name for name in table.columns if key(name) in _TERMS and source_system == "read"):
            table = table.assign(**{source: table[source] + table[term].str.extract(r"^(\d\d)$")[0].fillna("")})
        for column, system in targets:
            pairs = table[[source, column]].dropna().drop_duplicates()
            refuse_rounded([*pairs[source], *pairs[column]], path)
            if system == _ANY:
                system = system_of_column(Counter(pairs[column])).replace("icpc", "icd10")
            for origin, cell in pairs.itertuples(index=False):
                start = _spelled(source_system, origin)
                parts = re.split(r"[,;+|]", cell) if system in ICD else [cell]
                ends = [_spelled(_ANY if system == "other" else system, part) for part in parts if not is_blank(part)]
                if start:
                    self._targets[start].update(filter(None, ends))

    def routes(self, system: str, text: str) -> list[list[Code]]:
        """The codes that one leads to in one step, in two, and so on."""
        front, steps = {Code(system, text)}, []
        seen: set[Code] = set()
        while front := {target for code in front for target in self._step(code)} - seen:
            seen |= front
            steps.append(sorted(front))
        return steps

    def _step(self, code: Code) -> set[Code]:
        systems = self._systems if code.system in (_ANY, "other") else {code.system, _ANY} & self._systems
        if code.system in ICD:
            systems = systems - {_ANY}
        return {target for system in systems for target in self._targets_in(system, code)}

    def _targets_in(self, system: str, code: Code) -> set[Code]:
        """A Read term that the map lacks goes where its concept does."""
        starts = [_spelled(system, code.text)]
        if "read" in (system, code.system):
            text = read.normalise(code.text)
            starts += [Code(system, form) for form in (read.concept(text), read.preferred(text))]
        return next((self._targets[start] for start in starts if start and self._targets.get(start)), set())


def _spelled(system: str, text: str) -> Code | None:
    """Codes of an unnamed system keep their case, since they may be Read codes."""
    return Code(_ANY, text.strip()) if system == _ANY else spelled(system, text)


def _columns_of(path: str, table: pd.DataFrame) -> list[tuple[str, str]]:
    """The column that the map runs from, then those that it runs to, each with its system."""
    names = {key(name): name for name in table.columns}
    named = []
    for system, pattern in _COLUMNS.items():
        matches = sorted(name for short, name in names.items() if re.fullmatch(pattern, short))
        named += [(name, system) for name in matches[:1]]
    source = [(names[short], _ANY) for short in _FROM if short in names][:1]
    target = [(names[short], _ANY) for short in _TO if short in names][:1]
    columns = named if len(named) > 1 else source + named + target
    if len(columns) < 2:
        advice = "Name its columns from and to, or after their systems, such as read and icd10."
        raise InputError(f"{path} is not a code map. Its columns are: {', '.join(table.columns[:20])}. {advice}")
    return columns
