"""From the distinct codes of a source to conditions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import pandas as pd
from duckdb import DuckDBPyRelation

from multimorbid import limits
from multimorbid.codes import editions, icd9, icd10, list_files, read
from multimorbid.codes.editions import Edition
from multimorbid.codes.lists import Condition
from multimorbid.codes.maps import CodeMaps
from multimorbid.codes.systems import (
    ICD,
    Code,
    as_icd10,
    is_blank,
    plain,
    refuse_rounded,
    spelled,
    system_named,
    system_of_column,
)
from multimorbid.errors import InputError
from multimorbid.outputs import first_few
from multimorbid.progress import log
from multimorbid.settings.codes import CodeSettings
from multimorbid.tables import key, reading

_UNLISTED, _UNMAPPED = "Code in no condition of the list", "Code with no map to ICD-10"
_OTHER_TERM = "Read code that the list has only with another term"
_DOUBTFUL = "Code that could be ICD-9 or ICD-10"
_NOTES = {
    "icd9": "ICD-9-CM codes reach ICD-10 through the General Equivalence Mappings, by the vote of their targets.",
    "shared": "Some codes count for several conditions, which makes those conditions occur together.",
    "german": "Codes are read as ICD-10-GM: diagnoses marked A (excluded) or V (suspected) do not count.",
}

Outcome = list[Condition] | str
"""A code's conditions, or why it has none."""


@dataclass
class CodeGrouping:
    conditions: pd.DataFrame
    """condition, label, kind, sex, min_records, min_days, acute."""
    members: pd.DataFrame
    """code and condition, each as a row position. A code may have several conditions."""
    left_out: pd.Series
    """For the position of each code that has no condition, the reason."""
    notes: list[str]
    systems: list[str]
    """The system that each code was read in."""
    codes: list[str]
    """Each code as it was read: where the source has a dictionary, the standard code."""


def group_codes(codes: pd.DataFrame, settings: CodeSettings, labels: DuckDBPyRelation | None = None) -> CodeGrouping:
    """`codes` has the distinct system, code and rows. `labels` is as in `Records`."""
    codes, own = _translated(codes, labels)
    texts, rows = codes["code"].tolist(), codes["rows"].tolist()
    refuse_rounded(texts, "The source")
    maps = CodeMaps(settings.code_map, settings.list_encoding)
    systems, is_guess = _systems(codes, settings, maps)
    grouper = _Grouper(settings, maps, set(systems))
    grouper.must_be_sure = is_guess
    if grouper.level != "as-is":
        grouper.edition = _edition(codes, systems, settings)
    grouper.learn_spellings(systems, texts, rows)
    outcomes = list(map(grouper.outcome, systems, texts, own))
    found = {one.condition: one for outcome in outcomes if isinstance(outcome, list) for one in outcome}
    if texts and not found and grouper.listed:
        advice = "See them with `multimorbid check`, and compare their system with the list's."
        raise InputError(f"None of the source's codes is in {settings.conditions}. {advice}")
    notes = _notes(grouper, systems, outcomes, found)
    if "death" in found:
        advice = "Give deaths in the table of people, and remove or rename that code."
        raise InputError(f"A condition is named 'death', which is the name of the outcome. {advice}")
    described = (grouper.expected if len(grouper.expected) <= limits.CONDITIONS else {}) | found
    conditions = pd.DataFrame([described[name] for name in sorted(described)], columns=list(Condition._fields))
    if labels is not None and (conditions["label"] == conditions["condition"]).any():
        with reading():
            names = dict(labels.filter("label IS NOT NULL").aggregate("code, min(label)", "code").fetchall())
        conditions["label"] = [names.get(label, label) for label in conditions["label"]]
    position = {name: number for number, name in enumerate(conditions["condition"])}
    members = [
        (code, position[one.condition])
        for code, outcome in enumerate(outcomes)
        if isinstance(outcome, list)
        for one in outcome
    ]
    reasons = {code: outcome for code, outcome in enumerate(outcomes) if isinstance(outcome, str)}
    left_out = pd.Series(list(reasons.values()), index=pd.Index(list(reasons), dtype="int64"), dtype="str")
    pairs = pd.DataFrame(members, columns=["code", "condition"], dtype="int64")
    return CodeGrouping(conditions, pairs, left_out, notes, systems, texts)


def _translated(codes: pd.DataFrame, labels: DuckDBPyRelation | None) -> tuple[pd.DataFrame, list[Code | None]]:
    """With standard codes for a source's own, where its dictionary has them, and beside them the own ones."""
    if labels is None or "own_code" not in labels.columns:
        return codes, [None] * len(codes)
    with reading():
        entries = labels.filter("code IS NOT NULL").select("own_system, own_code, system, code").fetchall()
    meanings = {Code(*entry[:2]): Code(*entry[2:]) for entry in entries}
    given = list(map(Code, codes["system"], codes["code"]))
    standard = pd.DataFrame([meanings.get(code, code) for code in given], codes.index, ["system", "code"])
    return standard.assign(rows=codes["rows"]), [code if code in meanings else None for code in given]


def _rows_of(codes: pd.DataFrame, chosen: Iterable[bool]) -> Counter[str]:
    column: Counter[str] = Counter()
    for code, rows in compress(zip(codes["code"], codes["rows"], strict=True), chosen):
        column[code] += rows
    return column


def _systems(codes: pd.DataFrame, settings: CodeSettings, maps: CodeMaps) -> tuple[list[str], bool]:
    """Each code's system, and whether those that name none were found, not said, to be of both versions of ICD."""
    named = [system_named(name) if isinstance(name, str) else None for name in codes["system"]]
    if settings.code_system:
        return [system or system_named(settings.code_system) or "other" for system in named], False
    unnamed = _rows_of(codes, (system is None for system in named))
    usual = system_of_column(unnamed)
    if maps and usual != "read" and any(maps.routes("other", code) for code in unnamed):
        usual = "other"
    systems = [system or usual for system in named]
    if _word(settings) == "as-is":
        return systems, False
    if unnamed and usual == "icpc":
        raise InputError(
            "The codes could be ICPC or ICD-10: K86 is hypertension in one and a disease of the pancreas in the other. "
            "Give --code-system icpc or --code-system icd10."
        )
    ninth = _rows_of(codes, (system in ("icd9", "mixed") for system in systems))
    if any(icd9.normalise(code) for code in ninth if code[:1].isdigit()) and (lost := icd9.without_its_zeros(ninth)):
        raise InputError(
            f"The codes look like ICD-9 stored as numbers, which lose their leading zeros: {lost} may be 0{lost}. "
            "Export them as text. Or give --code-system icd9 to read them as they are, or --code-system other if "
            "they are not ICD."
        )
    return systems, usual == "mixed"


def _edition(codes: pd.DataFrame, systems: list[str], settings: CodeSettings) -> Edition:
    names = [settings.code_system or "", *codes["system"].dropna().unique()]
    is_named = any("icd10gm" in key(name) for name in names)
    column = _rows_of(codes, (system in ("icd10", "mixed") for system in systems))
    return Edition(column, is_named or (False if settings.code_system == "icd10" else None))


def _word(settings: CodeSettings) -> str:
    return (settings.conditions or "").strip().lower().replace("_", "-")


class _Grouper:
    def __init__(self, settings: CodeSettings, maps: CodeMaps, systems: set[str]) -> None:
        given, word = settings.conditions, _word(settings)
        self.level = word if word in (*icd10.LEVELS, "as-is") else None
        if word == "veterans-if-icd":
            given = "veterans" if maps or systems & set(ICD) else None
        self.listed = list_files.load(given, settings.list_encoding, systems) if given and not self.level else None
        self.expected = self.listed.conditions if self.listed and not self.listed.is_classification else {}
        """The conditions that should each match a record. Most of a classification's never do."""
        self.maps = maps
        self.must_be_sure = False
        self.edition = Edition({}, is_german=False)
        self._names: dict[Code, str] = {}

    def learn_spellings(self, systems: list[str], texts: list[str], rows: list[int]) -> None:
        """A code that stands for itself takes the commonest of its spellings as its name."""
        if self.listed:
            return
        spellings: defaultdict[Code, Counter[str]] = defaultdict(Counter)
        for system, text, count in zip(systems, texts, rows, strict=True):
            if self._stands(system):
                spellings[_as_it_stands(system, text)][plain(text)] += count
        names = {code: min(counts, key=lambda text: (-counts[text], text)) for code, counts in spellings.items()}
        uses = Counter(names.values())
        self._names = {code: name if uses[name] == 1 else f"{name} ({code.system})" for code, name in names.items()}

    def _stands(self, system: str) -> bool:
        by_default = self.level is None and system not in ICD and not self.maps
        return self.level == "as-is" or system == "medicine" or by_default

    def outcome(self, system: str, text: str, own: Code | None) -> Outcome:
        """`own` is the source's own code, where a dictionary gave this one for it."""
        if is_blank(text):
            return "No code"
        if own:
            outcome = self._under_both(own, system, text) if self.listed else self._outcome(system, text)
            return self._through_maps(*own, outcome) if isinstance(outcome, str) else outcome
        if system not in ("icd10", "mixed") or self.level == "as-is":
            return self._outcome(system, text)
        if reason := self.edition.why_no_diagnosis(text):
            return reason
        outcomes = [self._outcome(system, part) for part in editions.parts(self.edition.unmarked(text))]
        return _conditions_in(outcomes) or outcomes[0]

    def _under_both(self, own: Code, system: str, text: str) -> Outcome:
        assert self.listed
        names = self.listed.matches(*own, spares=False) | self.listed.matches(system, text, spares=False)
        return self._listed(names) or self._through_maps(system, text, self._unlisted(spelled(system, text)))

    def _outcome(self, system: str, text: str) -> Outcome:
        if not self.listed and self._stands(system):
            name = self._names[_as_it_stands(system, text)]
            return [Condition(name, name, "medicine" if system == "medicine" else "condition")]
        code = spelled(system, text)
        if code is None:
            return icd10.UNKNOWN
        if code.system == "mixed":
            return self._either(text)
        outcome = self._direct(Code(system, text) if system == "other" else code)
        if isinstance(outcome, str) and (self.listed or code.system not in ICD):
            return self._through_maps(system, text, outcome)
        return outcome

    def _through_maps(self, system: str, text: str, otherwise: str) -> Outcome:
        for step in self.maps.routes(system, text) if self.maps else ():
            outcomes = [self._direct(target) for target in step]
            if reached := _conditions_in(outcomes):
                return reached
            if final := [each for each, target in zip(outcomes, step, strict=True) if target.system in ICD]:
                return final[0]
        return otherwise

    def _listed(self, names: set[str]) -> list[Condition]:
        return [self.listed.conditions[name] for name in sorted(names)] if self.listed else []

    def _unlisted(self, code: Code | None) -> str:
        return _OTHER_TERM if code and self.listed and self.listed.has_other_term(code) else _UNLISTED

    def _direct(self, code: Code) -> Outcome:
        if self.listed:
            return self._listed(self.listed.matches(*code)) or self._unlisted(code)
        tenth = as_icd10(code)
        if tenth is None:
            return icd10.UNKNOWN if code.system == "icd9" and not icd9.exists(code.text) else _UNMAPPED
        group = icd10.group(tenth, self.level or "blocks")
        return [Condition(group.name, group.label, sex=group.sex)] if group else icd10.why_ungrouped(tenth)

    def _either(self, text: str) -> Outcome:
        ninth, tenth = self._outcome("icd9", text), self._outcome("icd10", text)
        if ninth == tenth:
            return tenth
        if self.must_be_sure and not (isinstance(ninth, str) and isinstance(tenth, str)):
            raise InputError(
                f"The code {text.strip()!r} means one thing in ICD-9 and another in ICD-10, and the column could hold "
                "either. Name a version column with --column system=NAME, or the day of the change with --icd10-from. "
                "Or give --code-system icd9, icd10, or mixed to count such codes out."
            )
        return _DOUBTFUL


def _conditions_in(outcomes: list[Outcome]) -> list[Condition]:
    return sorted({one for each in outcomes if isinstance(each, list) for one in each})


def _as_it_stands(system: str, text: str) -> Code:
    if system == "read":
        return Code(system, read.listed_as(read.normalise(text))[1])
    return spelled(system, text) or Code("other", plain(text).casefold())


def _notes(grouper: _Grouper, systems: list[str], outcomes: list[Outcome], found: dict[str, Condition]) -> list[str]:
    notes = [_NOTES["german"]] * grouper.edition.is_german
    translated = "icd10" in grouper.listed.systems if grouper.listed else grouper.level != "as-is"
    if translated and {"icd9", "mixed"} & set(systems):
        notes.append(_NOTES["icd9"])
    shared = {
        tuple(one.condition for one in outcome) for outcome in outcomes if isinstance(outcome, list) and outcome[1:]
    }
    if shared:
        notes.append(_NOTES["shared"])
        log.warning("%s For example: %s.", notes[-1], "; ".join(" and ".join(names) for names in sorted(shared)[:3]))
    if idle := sorted(grouper.expected.keys() - found.keys()):
        notes.append("Some conditions of the code list match no record.")
        log.warning("No record matches these conditions, so check their codes: %s.", first_few(idle))
    return notes


def conditions_of(
    codes: Iterable[str], conditions: Iterable[str], settings: CodeSettings | None = None
) -> dict[str, list[str]]:
    """For codes or names from outside a study, the study's conditions that each falls in.

    A code matches a condition of the same name, else one whose code list (from `settings`) holds it, else an ICD-10
    range or category that holds it. A range matches the condition that holds both its ends.
    """
    conditions, codes = list(conditions), list(codes)
    by_name = {name.casefold(): name for name in conditions}
    listed = _Grouper(settings, CodeMaps(()), {"icd10"}).listed if settings else None
    spans = {name: name for name in conditions if re.fullmatch(r"[A-Z]\d\w-[A-Z]\d\w", name)}
    stems = {name: stem for name in conditions if (stem := icd10.normalise(name))}

    def holding(text: str) -> set[str]:
        code = spelled("icd10", text) or spelled("icd9", text)
        if listed:
            return listed.matches(*(code or Code("other", text))) & set(conditions)
        tenth = as_icd10(code) if code else None
        if tenth is None:
            return set()
        return {name for name in spans if icd10.holds(name, tenth)} | {
            name for name, stem in stems.items() if tenth.startswith(stem)
        }

    def matched(text: str) -> list[str]:
        if text.casefold() in by_name:
            return [by_name[text.casefold()]]
        return sorted(set.intersection(*map(holding, re.split(r"[-–](?=\w)", text))))

    return {code: matched(code.strip()) for code in dict.fromkeys(codes)}
