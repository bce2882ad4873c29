"""Reads files of code lists in the layouts that people write and publish."""

import re
from collections import Counter
from collections.abc import Collection
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

import pandas as pd

from multimorbid.codes import icd10
from multimorbid.codes.lists import CodeList, Condition
from multimorbid.codes.systems import is_blank, plain, refuse_rounded, system_named, system_of_column
from multimorbid.errors import InputError
from multimorbid.outputs import first_few
from multimorbid.progress import log
from multimorbid.tables import Opener, is_table_file, key
from multimorbid.tables.files import NOTES, stem
from multimorbid.tables.numbers import number_from
from multimorbid.tables.table import FEMALE, MALE, NO, YES

_CODE_COLUMNS = {
    "icd10": "icd10code icd10codes icd10 icd10cm icd10cmcode",
    "icd9": "icd9code icd9codes icd9 icd9cm icd9cmcode",
    "opcs": "opcs4code opcs4 opcscode opcs",
    "icpc": "icpc icpc2 icpccode icpc2code",
    "read": "readcode readcodes read readv2 read2 readv2code readv3 read3 ctv3 ctv3id ctv3code cleansedreadcode",
    "snomed": "snomedctconceptid snomedconceptid snomedcode snomedctcode snomed snomedct sctid",
    "medcode": "medcode",
    "medcodeid": "medcodeid",
    "medicine": "bnfcode atc atccode prodcode prodcodeid",
    "other": "dmdid snomedid",  # Sources file dm+d's numbers under medicines or under SNOMED CT.
    None: "code codes icd icdcode",
}
_COLUMNS = {
    "condition": "phecode condition disease phenotype phenotypename defaultccsrcategoryip ccsrcategory1",
    "label": "label phecodestring phecodestr phenotype defaultccsrcategorydescriptionip ccsrcategory1description",
    "system": "system vocabularyid vocabulary codesystem codingsystem flag",
    "kind": "kind",
    "sex": "sex",
    "min_records": "minrecords",
    "min_days": "mindays",
    "acute": "acute",
}
_MAYBE_CONDITION = ("name", "group", "category")
_KNOWN = {name for names in (*_CODE_COLUMNS.values(), *_COLUMNS.values()) for name in names.split()}
# Where a row gives a code in both systems, the second says less exactly, or no better, what the first says.
_SAID_BETTER_BY = {"snomed": "medcodeid", "medcode": "read"}
_LONGEST_MEDCODE = 6  # Digits. GOLD's numbers are shorter than Aurum's.
_LARGEST_RULE = 50_000  # As days, longer than any life.
_SEXES = dict.fromkeys(FEMALE, "F") | dict.fromkeys(MALE, "M") | dict.fromkeys(("both", "all", "any"), "")


def load(source: str, encoding: str = "utf-8", systems: Collection[str] = ()) -> CodeList:
    """The built-in list, a file, or a folder of files. `systems` are those of the records."""
    if source.lower() == "veterans":
        with as_file(files(__package__) / "veterans.csv") as path:
            return load(str(path))
    path = Path(source).expanduser()
    if not path.exists():
        choices = f"{', '.join(icd10.LEVELS)}, as-is or veterans"
        raise InputError(f"--conditions cannot be {source!r}: there is no such file, and it is not {choices}.")
    listed, opener = CodeList(), Opener(_KNOWN | set(_MAYBE_CONDITION), encoding, encoding_option="--list-encoding")
    unapplied = [file.name for file in _lists_in(path) if _add_file(listed, file, opener.texts(file), systems)]
    if not listed.conditions:
        raise InputError(f"{path} lists no codes. It needs the columns condition and code.")
    if unapplied:
        advice = "To make a condition of each category, call that column `condition`."
        log.warning(
            "Each of these lists is one condition, whatever its categories: %s. %s", first_few(unapplied), advice
        )
    return listed


def _lists_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # OpenSAFELY keeps an index called codelists beside its lists.
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and stem(file) not in (*NOTES, "codelists")
        if not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    ]
    if unread := [file.name for file in found if not is_table_file(file)]:
        log.warning("These files in %s are no tables, and are not read: %s.", path, first_few(unread))
    return list(filter(is_table_file, found))


def _add_file(listed: CodeList, path: Path, table: pd.DataFrame, systems: Collection[str]) -> bool:
    """True if the file has categories that are not applied."""
    by_key = {key(name): name for name in table.columns}

    def find(names: str) -> list[str]:
        return [by_key[name] for name in names.split() if name in by_key]

    codes = {column: system for system, names in _CODE_COLUMNS.items() for column in find(names)}
    if set(codes.values()) <= {"medicine"}:
        codes |= dict.fromkeys(find("id"), "other")
    if not codes:
        raise InputError(f"{path} has no code column. Its columns are: {', '.join(table.columns[:20])}.")
    roles = {role: columns[0] for role, names in _COLUMNS.items() if (columns := find(names))}
    if re.search("phecode|ccsr", key(roles.get("condition", ""))):
        listed.is_classification = True
        table = _as_published(table, roles)
    groupings = [] if "condition" in roles else find(" ".join(_MAYBE_CONDITION))
    if named := [column for column in groupings if _names_conditions(table, column, codes)]:
        roles["condition"] = named[0]
    implied = {"condition": re.sub(r"(?i)\.\w+(\.gz|\.zst)?$", "", path.name)}
    implied |= {"kind": "medicine"} if "medicine" in codes.values() else {}
    values = {name: column.to_numpy(object, na_value="") for name, column in table.items()}
    rows = [implied | {role: values[name][row] for role, name in roles.items()} for row in range(len(table))]
    for column, system in codes.items():
        better = [values[other] for other in codes if codes[other] == _SAID_BETTER_BY.get(system or "", "")]
        cells = values[column]
        refuse_rounded(cells, str(path))
        entries = list(map(_entries, cells))
        usual = system or _system_of(entries, systems)
        for row, written, *others in zip(rows, entries, *better, strict=True):
            if written and not row["condition"]:
                raise InputError(f"{path} lists {written[0]!r} under no condition. Fill in that row's condition.")
            if written:
                name = listed.name_of(plain(row["condition"]))
                listed.conditions[name] = _described(path, listed.conditions.get(name, Condition(name, name)), row)
                _add_entries(
                    listed, path, name, system or system_named(row.get("system")) or usual, written, any(others)
                )
    return bool(groupings) and not named


def _names_conditions(table: pd.DataFrame, column: str, codes: Collection[str]) -> bool:
    """A published list of one condition numbers its categories, or puts them after each code and its term."""
    are_words = table[column].str.contains(r"[^\W\d_]{2}|\w{3}[^\d.]", na=False).any()
    has_terms = any(re.search("term|desc", key(name)) for name in table.columns)
    follows_codes = list(table.columns).index(column) > min(map(list(table.columns).index, codes))
    return bool(are_words) and not (follows_codes and (has_terms or "id" in map(key, codes)))


def _system_of(entries: list[list[str]], systems: Collection[str]) -> str:
    system = system_of_column(Counter(_first_code(entry) for cell in entries for entry in cell))
    return "icd10" if system == "icpc" and "icpc" not in systems else system


def _add_entries(listed: CodeList, path: Path, name: str, system: str, entries: list[str], is_spare: bool) -> None:
    for entry in entries:
        # Some libraries call the numbers of both of CPRD's databases medcodes.
        own = "medcodeid" if system == "medcode" and len(entry.removesuffix(".0")) > _LONGEST_MEDCODE else system
        # Entries may also be separated by spaces.
        if listed.add(name, own, entry, is_spare) or (
            " " in entry and all(listed.add(name, own, part) for part in entry.split())
        ):
            continue
        if not listed.is_classification:
            advice = "Look for a lost zero or a letter in the place of a digit, or name its system in a system column."
            raise InputError(f"{path} lists {entry!r} for {name}, which is not an ICD code, prefix or range. {advice}")


def _as_published(table: pd.DataFrame, roles: dict[str, str]) -> pd.DataFrame:
    """CCSR wraps its cells in apostrophes, and its default category is XXX000 for codes that cannot come first."""
    table = table.apply(lambda column: column.str.strip("' "))
    by_key = {key(name): name for name in table.columns}
    if {"ccsrcategory1", "ccsrcategory1description"} <= by_key.keys():
        roles |= {"condition": by_key["ccsrcategory1"], "label": by_key["ccsrcategory1description"]}
        others = [
            table.assign(
                **{roles["condition"]: table[by_key[short]], roles["label"]: table[by_key[short + "description"]]}
            )
            for short in by_key
            if re.fullmatch(r"ccsrcategory[2-9]", short)
        ]
        table = pd.concat([table, *others])
    return table[table[roles["condition"]].fillna("") != ""]


def _first_code(entry: str) -> str:
    """The first whole code of a range or prefix, by which its system can be told."""
    root = re.split(r"[-–*%]|\.[xX]| ", entry)[0]
    return root.ljust(3, "0") if entry[-1] in "*%" else root


def _entries(cell: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"[,;|]", cell) if not is_blank(entry)]


def _number(text: str, lowest: int) -> float:
    number = number_from(text)
    number = number if number.is_integer() else number_from(text, decimal=",")  # 1.095 days are three years.
    if not (lowest <= number <= _LARGEST_RULE and number.is_integer()):
        raise ValueError(text)
    return number


def _described(path: Path, condition: Condition, row: dict[Any, str]) -> Condition:
    """The condition with what a row says of it. Rows may leave a rule blank, but may not disagree."""
    readers: dict[str, Any] = {
        "kind": str.lower,
        "sex": lambda text: _SEXES[text.lower()],
        "min_records": lambda text: int(_number(text, lowest=1)),
        "min_days": lambda text: _number(text, lowest=0),
        "acute": lambda text: (NO + YES).index(text.lower()) >= len(NO),
    }
    if row.get("label") and condition.label == condition.condition:
        condition = condition._replace(label=plain(row["label"]))
    for rule, reader in readers.items():
        if not is_blank(row.get(rule, "")):
            try:
                value = reader(row[rule])
            except (KeyError, ValueError):
                raise InputError(f"{path}: {rule} cannot be {row[rule]!r} for {condition.condition}.") from None
            if getattr(condition, rule) not in (value, Condition._field_defaults[rule]):
                raise InputError(f"{path} gives {condition.condition} two values of {rule}. Keep one.")
            condition = condition._replace(**{rule: value})
    return condition
