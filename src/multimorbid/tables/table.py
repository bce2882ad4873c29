"""A lazily read table, and SQL that gives each of its columns a meaning."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from duckdb import DuckDBPyConnection

from multimorbid.errors import InputError
from multimorbid.tables.numbers import SPACERS, decimal_mark, grouped, thousands_beside
from multimorbid.tables.sql import literals, quoted, reading, refusal

_EXCEL_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!")
MISSING = ("", "\\n", *_EXCEL_ERRORS, *". - -- ? na n/a <na> nan nat inf -inf null none missing unknown".split())  # noqa: SIM905
"""What people type for no value, in lower case."""
YES, NO = ("1", "1.0", "true", "t", "yes", "y"), ("0", "0.0", "false", "f", "no", "n")
FEMALE = ("f", "female", "females", "w", "woman", "women", "2", "2.0", "8532")
MALE = ("m", "male", "males", "man", "men", "1", "1.0", "8507")
_BLANKS = "' \t\xa0'"
_SAMPLE = 500  # Values that tell a column's spelling. A later value that contradicts them stops the scan or is counted.


def key(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.partition("\x1f")[0].lower())


def trimmed(text: str) -> str:
    """Most values need no trimming, and asking is quicker than doing it."""
    return f"CASE WHEN {_untidy(text)} THEN nullif(trim({text}, {_BLANKS}), '') ELSE {text} END"


def _untidy(text: str) -> str:
    return f"{text} < '!' OR {text} > '~' OR suffix({text}, ' ') OR suffix({text}, chr(160))"


def is_missing(text: str) -> str:
    return f"coalesce(lower(trim({text}, {_BLANKS})), '') IN ({literals(MISSING)})"


@dataclass
class InputTable:
    connection: DuckDBPyConnection
    name: str
    sql: str
    """What follows FROM."""
    types: dict[str, str]
    dates: str | None = None
    """The user's word on how ambiguous dates are to be read."""
    _samples: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[str]:
        return [name for name in self.types if "\x1f" not in name]

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.types:
            names.setdefault(key(name), []).append(name)
        return names

    def find(self, *names: str) -> str | None:
        """The first of these columns that the table has, in any spelling."""
        for name in names:
            found = self._by_key.get(key(name), [])
            if any("\x1f" in column for column in found) or (len(found) > 1 and name not in found):
                raise InputError(f"{self.name} has two columns named {found[0]!r}. Rename or remove one.")
            if found:
                return name if name in found else found[0]
        return None

    def require(self, *names: str) -> str:
        if found := self.find(*names):
            return found
        raise InputError(f"{self.name} has no column {names[0]!r}. {self.listing()}")

    def listing(self) -> str:
        more = ", …" if len(self.columns) > 20 else ""
        return f"Its columns are: {', '.join(name[:40] for name in self.columns[:20])}{more}."

    def place(self, column: str) -> str:
        return f"{self.name}, column {column!r},"

    def fetch(self, query: str) -> list[Any]:
        with reading(self.name):
            return self.connection.sql(query).fetchall()

    def sample(self, column: str) -> list[str]:
        """Some of the values that are not missing."""
        if column not in self._samples:
            text = self.raw(column)
            query = f"SELECT {trimmed(text)} FROM {self.sql} WHERE {text} IS NOT NULL AND NOT {is_missing(text)}"
            self._samples[column] = [value for (value,) in self.fetch(f"{query} LIMIT {_SAMPLE}")]
        return self._samples[column]

    def is_number(self, column: str) -> bool:
        return bool(re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*", self.types[column]))

    def raw(self, column: str) -> str:
        """Text as it stands. A whole number has no decimal point, even where gaps made its column floating."""
        value = quoted(column)
        if self.types[column] in ("FLOAT", "DOUBLE"):
            return f"nullif(regexp_replace({value}::VARCHAR, '\\.0$', ''), 'nan')"
        return value if self.types[column] == "VARCHAR" else f"{value}::VARCHAR"

    def text(self, column: str) -> str:
        return self.raw(column) if self.is_number(column) else trimmed(self.raw(column))

    def identifier(self, column: str) -> str:
        """Text that is equal wherever the person or visit is the same."""
        value = quoted(column)
        advice = "an identifier that has been rounded as a number. Export the column as text."
        if self.types[column] in ("FLOAT", "DOUBLE"):
            exact = 2 ** (24 if self.types[column] == "FLOAT" else 53)
            return f"""CASE WHEN abs({value}) < {exact} AND {value} = trunc({value}) THEN {value}::BIGINT::VARCHAR
                WHEN abs({value}) < {exact} THEN {value}::VARCHAR
                WHEN isfinite({value}) THEN {refusal(self.place(column), f"{value}::VARCHAR", advice)} END"""
        if self.is_number(column):
            return self.raw(column)
        sample = self.sample(column)
        if rounded := next((text for text in sample if re.fullmatch(r"\d[.,]\d+[eE]\+\d+", text)), None):
            raise InputError(f'{self.place(column)} holds "{rounded}", {advice}')
        # A table with gaps, saved from pandas, writes 12 as 12.0. Another part or table may not.
        text = self.raw(column)
        whole = f"regexp_replace({trimmed(text)}, '^(-?\\d+)\\.0$', '\\1')"
        return f"CASE WHEN {_untidy(text)} OR suffix({text}, '.0') THEN {whole} ELSE {text} END"

    def days(self, column: str, *, strict: bool = True) -> str:
        """A count of days runs to thousands, so 1,461 and 1.461 are four years unless other values show decimals."""
        sample = self.sample(column)
        decimal = decimal_mark(sample) or ("," if any("." in value for value in sample) else ".")
        return self.number(column, strict=strict, decimal=decimal)

    def number(self, column: str, *, strict: bool = True, decimal: str | None = None) -> str:
        """A finite DOUBLE or NULL. Point and comma both mark decimals, unless the `decimal` mark is known.

        Other text stops the scan if `strict`, and otherwise is NULL.
        """
        if self.is_number(column):
            return f"CASE WHEN isfinite({quoted(column)}) THEN {quoted(column)}::DOUBLE END"
        text, advice = self.raw(column), "which is not a number. Mend it or leave it blank."
        sample = self.sample(column)
        if sample and not any(re.fullmatch(rf"[-+−]?[\d.,{SPACERS}]+([eE][-+]?\d+)?", value) for value in sample):
            raise InputError(f'{self.place(column)} holds "{sample[0]}", {advice}')
        tidy = f"replace({trimmed(text)}, '−', '-')"
        if decimal:
            marks = thousands_beside(decimal)
            is_grouped = f"regexp_full_match({tidy}, '{grouped(marks)}')"
            tidy = f"CASE WHEN {is_grouped} THEN regexp_replace({tidy}, '[{marks}]', '', 'g') ELSE {tidy} END"
        respelled = f"try_cast(replace({tidy}, ',', '.') AS DOUBLE)"
        # A failed cast is slow, so a column with decimal commas does not try the plain one.
        has_commas = decimal == "," or any("," in value for value in sample)
        attempts = [respelled] if has_commas else [f"try_cast({text} AS DOUBLE)", respelled]
        if strict:
            attempts.append(f"CASE WHEN NOT {is_missing(text)} THEN {refusal(self.place(column), text, advice)} END")
        # Only spellings of infinity and NaN hold an n and cast.
        otherwise = attempts[-1] if strict else "NULL"
        return f"""CASE WHEN contains({text}, 'n') OR contains({text}, 'N') THEN {otherwise}
            ELSE coalesce({", ".join(attempts)}) END"""

    def is_flag(self, column: str) -> bool:
        sample = self.sample(column)
        return bool(sample) and all(value.lower() in YES + NO for value in sample)

    def flag(self, column: str, no: tuple[str, ...] = NO) -> str:
        """1, 0 or NULL."""
        text = self.raw(column)
        advice = f"where 1 (yes), {no[0]} (no) or a blank is expected."
        return f"""CASE WHEN {text} = '1' THEN 1 WHEN {text} = '{no[0]}' THEN 0
            WHEN lower({trimmed(text)}) IN ({literals(YES)}) THEN 1
            WHEN lower({trimmed(text)}) IN ({literals(no)}) THEN 0
            WHEN NOT {is_missing(text)} THEN {refusal(self.place(column), text, advice)} END::TINYINT"""

    def not_blank(self, *columns: str | None) -> str:
        """A row that is blank in all these columns is a gap in the file, not a record."""
        tests = (
            f"{quoted(name)} >= '!' OR trim({quoted(name)}) <> ''"
            if self.types[name] == "VARCHAR"
            else f"{quoted(name)} IS NOT NULL"
            for name in columns
            if name
        )
        return " OR ".join(tests)
