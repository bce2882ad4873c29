"""Users' text inside SQL, and DuckDB's errors outside it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import duckdb

from multimorbid.errors import InputError

_OURS = "multimorbid: "


def encoding_advice(option: str | None) -> str:
    return "Save it as UTF-8" + (
        f", or name its encoding, as in {option} cp1252 or {option} utf-16." if option else "."
    )


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def literals(texts: Iterable[object]) -> str:
    return ", ".join(map(literal, texts))


def let(name: str, value: str, body: str) -> str:
    """SQL that works out a value once, for a body that uses it often. It is slow for each row, so is for rare ones."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def refusal(place: str, value: str, advice: str) -> str:
    """SQL that stops a scan at a bad value. `reading` turns it into an `InputError`."""
    before, after = literal(f'{_OURS}{place} holds "'), literal(f'", {advice}')
    return f"error({before} || left({value}, 60) || {after})"


@contextmanager
def reading(name: str = "The source", encoding_option: str | None = "--encoding") -> Iterator[None]:
    """Tables are read lazily, so a fault in a file shows wherever it is scanned. Wrap each scan in this."""
    try:
        yield
    except (duckdb.Error, OSError) as error:
        if message := _explained(str(error), name, encoding_option):
            raise InputError(message) from None
        if isinstance(error, duckdb.OutOfMemoryException):
            raise MemoryError(str(error)) from None
        if isinstance(error, duckdb.IOException):  # Such as a full disk.
            raise OSError(str(error).splitlines()[0]) from None
        raise


def _explained(text: str, name: str, encoding_option: str | None) -> str | None:
    if _OURS in text:
        return text.partition(_OURS)[2].splitlines()[0]
    if file := re.search(r'^ *file = (.+)$|[Ff]ile ["\'](.+?)["\']', text, re.MULTILINE):
        name = file[1] or file[2]
    line = re.search(r"(?:on Line:|in line) (\d+)", text)
    place = f"{name}, line {line[1]}," if line else name
    if "Invalid unicode" in text:
        return f"{place} is not UTF-8. {encoding_advice(encoding_option)}"
    if width := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text):
        return f"{place} has {width[2]} cells where the header has {width[1]}. Mend or remove that line."
    if "CSV" in text:
        return f"{place} cannot be split into cells. Look for an unclosed quote or mixed line endings."
    if "Malformed JSON" in text or "JSON transform error" in text:
        return f"{place} is not the JSON that its format requires. Each line must be one whole resource."
    if re.search(r"GZIP|gzip|zstd|Parquet file|magic bytes|TProtocolException|Snappy", text):
        return f"{name} is damaged or cut short. Copy or export it again."
    return None
