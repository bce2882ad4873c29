"""The columns of a table of people that describe them: sex, numbers and categories."""

import re

from multimorbid.errors import InputError
from multimorbid.progress import log
from multimorbid.records import PERSON_COLUMNS
from multimorbid.tables import MISSING, InputTable
from multimorbid.tables.numbers import decimal_mark, number_with
from multimorbid.tables.sql import literals
from multimorbid.tables.table import FEMALE, MALE, is_missing

_RESERVED = {*PERSON_COLUMNS, "start", "end", "age", "sex"}
_NUMBER = f"{number_with('.')}|{number_with(',')}"
_NEITHER = ("u", "unk", "i", "indeterminate", "intersex", "o", "other", "x", "not known", "not specified")
# "None" and "unknown" are answers, where they stand among other words.
_NO_CATEGORY = tuple(word for word in MISSING if word not in ("none", "unknown", "missing"))


def sex_from(text: str, female: tuple[str, ...] = FEMALE, male: tuple[str, ...] = MALE) -> str:
    """Numbers follow ISO 5218 (1 male, 2 female) or OMOP, unless others are given."""
    return f"""CASE WHEN {text} IN ('F', 'M') THEN {text} WHEN lower({text}) IN ({literals(female)}) THEN 'F'
        WHEN lower({text}) IN ({literals(male)}) THEN 'M' END"""


def sex_of(table: InputTable, columns: dict[str, str], notes: list[str]) -> dict[str, str]:
    if "sex" not in columns:
        for role, signs in (("male", "MF"), ("female", "FM")):
            if role in columns:
                flag = table.flag(columns[role], no=("0", "0.0", "false", "no", "2", "2.0"))
                return {"sex": f"CASE {flag} WHEN 1 THEN '{signs[0]}' WHEN 0 THEN '{signs[1]}' END"}
        return {}
    return {"sex": _sex_in(table, columns["sex"], notes)}


def _sex_in(table: InputTable, column: str, notes: list[str]) -> str:
    text, sample = table.text(column), [value.lower() for value in table.sample(column)]
    unrestricted = "so conditions of one sex are not restricted to it."
    if any(re.fullmatch(r"\d(\.0)?", value) for value in sample):
        counts = dict(table.fetch(f"SELECT try_cast({text} AS DOUBLE), count(*) FROM {table.sql} GROUP BY 1"))
        # Beside 0 and 1, a few of 2 are "other", as beside 1 and 2 a few of 0 are "unknown".
        if counts.get(2, 0) > counts.get(0, 0):
            notes.append("Sex 1 is read as male and 2 as female (ISO 5218).")
            return sex_from(text)
        notes.append(f"Sex is coded 0 and 1, {unrestricted}")
        log.warning("%s Say which is 1 with --column male=%s or --column female=%s.", notes[-1], column, column)
        return f"CASE try_cast({text} AS DOUBLE) WHEN 0 THEN '0' WHEN 1 THEN '1' END"
    if 4 * sum(value not in FEMALE + MALE + _NEITHER for value in sample) > len(sample):
        notes.append(f"Sex is not coded F and M, {unrestricted}")
        log.warning(notes[-1])
        # In lower case, since beside H (hombre) an M (mujer) is not to be taken for male.
        return f"CASE WHEN NOT {is_missing(text)} THEN lower({text}) END"
    return sex_from(text)


def covariates_of(table: InputTable, columns: list[str]) -> dict[str, str]:
    """SQL for each column: DOUBLE if all its values are numbers, and otherwise text."""
    usual = _usual_mark(table, columns)
    return {name + "_given" * (name.lower() in _RESERVED): _typed(table, name, usual) for name in columns}


def numbers_of(table: InputTable, columns: list[str]) -> dict[str, str]:
    """SQL for columns that must hold numbers, which may be spelt as a covariate's are."""
    usual = _usual_mark(table, columns)
    return {name: _typed(table, name, usual, must_be_number=True) for name in columns}


def category_in(table: InputTable, column: str) -> str:
    text = table.text(column)
    return f"CASE WHEN lower({text}) NOT IN ({literals(_NO_CATEGORY)}) THEN {text} END"


def _usual_mark(table: InputTable, columns: list[str]) -> str | None:
    numeric = [name for name in columns if not table.is_number(name) and _holds_numbers(table.sample(name))]
    return decimal_mark(value for name in numeric for value in table.sample(name))


def _holds_numbers(sample: list[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(_NUMBER, value)) for value in sample) >= len(sample)


def _typed(table: InputTable, column: str, usual_mark: str | None, *, must_be_number: bool = False) -> str:
    """`usual_mark` is the decimal mark that the table's covariates show."""
    if table.is_number(column):
        return table.number(column)
    text, raw, sample = table.text(column), table.raw(column), table.sample(column)
    if sample and all(value.lower() in ("true", "false") for value in sample):
        return f"({table.flag(column)})::DOUBLE"
    if not (must_be_number or _holds_numbers(sample)):
        return category_in(table, column)
    commas = f"contains({raw}, ',')"
    ((word, with_comma, with_decimal_comma),) = table.fetch(
        f"""SELECT min({text}) FILTER (NOT regexp_full_match({text}, '{_NUMBER}')), min({text}) FILTER ({commas}),
            min({text}) FILTER ({commas} AND NOT regexp_full_match({text}, '{number_with(".")}'))
        FROM {table.sql}
        WHERE CASE WHEN isfinite(try_cast({raw} AS DOUBLE)) THEN false ELSE NOT {is_missing(raw)} END"""
    )
    shown = decimal_mark(sample) or ("," if with_decimal_comma else None)
    mark = shown or usual_mark
    doubtful = (not mark and with_comma) or (not shown and mark != "," and _with_doubtful_point(sample))
    if word is not None and not must_be_number:
        log.warning('%s holds "%s" among numbers, so it is read as categories.', table.place(column), word[:60])
    elif doubtful:
        advice = "whose mark could be for decimals or thousands. Write numbers with a decimal point and no other mark."
        raise InputError(f'{table.place(column)} holds "{doubtful}", {advice}')
    else:
        return table.number(column, decimal=mark or ".")
    return category_in(table, column)


def _with_doubtful_point(sample: list[str]) -> str | None:
    """A program that wrote 12.500 for twelve and a half would not have written 950 without its zeros."""
    has_whole = any(re.fullmatch(r"[1-9]\d*", value) for value in sample)
    return next((value for value in sample if has_whole and re.fullmatch(r"\d+\.\d\d0", value)), None)
