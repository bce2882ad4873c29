"""A file of people to predict for, read with the spellings that a cohort's table of people may have."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from multimorbid.errors import InputError
from multimorbid.sources.covariates import category_in, numbers_of, sex_from, sex_of
from multimorbid.sources.roles import Roles
from multimorbid.tables import InputTable, Opener, key, quoted, reading
from multimorbid.tables.table import is_missing

_SEX_ROLES = ("sex", "male", "female")


def read_profiles(
    source: Any,
    variables: Mapping[str, Sequence[str] | None],
    conditions: Collection[str],
    *,
    column: Sequence[str] = (),
    encoding: str = "utf-8",
    rows: int = 100_000,
) -> Iterator[pd.DataFrame]:
    """Batches of at most `rows` people, in the order of the file, each indexed by its rows' positions among all.

    `variables` has the model's, each with its levels or `None` for a number. `conditions` has the names of the
    columns that may say what a person has. `column` is the cohort's setting of that name. A batch has `person`, the
    variables under the model's names, and every other column as text. A blank, however it is spelt, is null.
    """
    roles = Roles(column)
    # Conditions' names mark no header: a row's list of them, parted by semicolons, would pass for one.
    opener = Opener(roles.known | set(map(key, variables)), encoding)
    opener.connection.execute("SET preserve_insertion_order = true")
    table = opener.open(source, "The table of people")
    selected = ", ".join(
        f"{sql} AS {quoted(name)}" for name, sql in _columns(table, roles, variables, conditions).items()
    )
    done = 0
    with reading(table.name):
        query = opener.connection.sql(f"SELECT {selected} FROM {table.sql}")
        for batch in query.to_arrow_reader(rows):
            people = batch.to_pandas().dropna(how="all")
            if len(people):
                spelt = {name: _as_levels(people[name], levels) for name in people if (levels := variables.get(name))}
                yield people.assign(**spelt).set_axis(pd.RangeIndex(done, done + len(people)))
                done += len(people)
    if not done:
        raise InputError(f"{table.name} has no rows below its header.")


def _as_levels(texts: pd.Series, levels: Sequence[str]) -> pd.Series:
    """As in a cohort, texts that differ only in case, or in how an accent is stored, are one level."""

    def folded(text: str) -> str:
        return unicodedata.normalize("NFKD", text).lower()

    known = {folded(level): level for level in levels}
    return texts.replace({text: known.get(folded(text), text) for text in set(texts.dropna().unique()) - set(levels)})


def _columns(
    table: InputTable, roles: Roles, variables: Mapping[str, Sequence[str] | None], conditions: Collection[str]
) -> dict[str, str]:
    found = roles.assign(table, ("person", "age", "start_age", "code", *_SEX_ROLES))
    if "person" not in found:
        raise InputError(f"{table.name} has no column of identifiers. Call it `person`. {table.listing()}")
    covariates = {name: column for name in variables if name not in ("age", "sex") if (column := table.find(name))}
    condition_names = set(map(key, conditions))
    held = [name for name in table.columns if key(name) in condition_names and name != found["person"]]
    if not held:
        _refuse_events(table, found["person"], None if found.get("code") in covariates.values() else found.get("code"))
    if roles.given(table, "male") or roles.given(table, "female"):
        found.pop("sex", None)
    sexes = {role: found[role] for role in _SEX_ROLES if role in found}
    age = found.get("age", found.get("start_age"))

    columns = {"person": table.identifier(found["person"])}
    if age:
        columns["age"] = table.number(age)
    if sexes and (levels := variables.get("sex")):
        columns["sex"] = _sex(table, sexes, levels)
    numbers = numbers_of(table, [column for name, column in covariates.items() if not variables[name]])
    columns |= {name: numbers.get(column) or category_in(table, column) for name, column in covariates.items()}
    used = {found["person"], age, *sexes.values(), *covariates.values()}
    return columns | {
        name: f"CASE WHEN NOT {is_missing(table.raw(name))} THEN {table.text(name)} END"
        for name in table.columns
        if name not in used
    }


def _refuse_events(table: InputTable, person: str, code: str | None) -> None:
    """Each row of such a file would be taken for a person who has no condition."""
    text = table.text(person)
    if code or table.fetch(f"SELECT count({text}) > count(DISTINCT {text}) FROM {table.sql}")[0][0]:
        sign = f"a column of codes, {code!r}" if code else "several rows for one person"
        raise InputError(
            f"{table.name} looks like a file of events: it has {sign}. Give a row for each person, with their "
            "conditions in a column `have` or in a 0/1 column each."
        )


def _sex(table: InputTable, columns: dict[str, str], levels: Sequence[str]) -> str:
    if "sex" not in columns:
        return sex_of(table, columns, [])["sex"]
    column, text = columns["sex"], table.text(columns["sex"])
    if not set(levels) <= {"F", "M"}:  # The cohort's own words, which did not say which sex is which.
        return f"CASE WHEN NOT {is_missing(text)} THEN {text} END"
    if not any(re.fullmatch(r"\d(\.0)?", value) for value in table.sample(column)):
        return sex_of(table, columns, [])["sex"]
    # Unlike a cohort, a short file may well hold only men, and so no 2.
    counts = dict(table.fetch(f"SELECT try_cast({text} AS DOUBLE), count(*) FROM {table.sql} GROUP BY 1"))
    if counts.get(0, 0) > counts.get(2, 0):
        raise InputError(f"{table.place(column)} holds 0 and 1. Call it `male` or `female`, whichever 1 stands for.")
    return sex_from(text)
