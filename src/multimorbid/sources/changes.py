"""Covariates whose value differs between a person's periods or visits."""

from collections.abc import Mapping

from multimorbid.sources.extract import Request, measurements
from multimorbid.tables import literal, quoted


def add_changes(request: Request, rows: str, time: str, columns: Mapping[str, str], people: str) -> None:
    """Pass on, as measurements, the later values of each covariate that ever differs from a person's first.

    `columns` names each covariate's column in `rows`, and `people` holds the first values.
    """
    if not columns:
        return
    pairs = [
        f"later.{quoted(column)} AS value{number}, value{number} IS DISTINCT FROM first.{quoted(name)} AS new{number}"
        for number, (name, column) in enumerate(columns.items())
    ]
    moment = f"later.{quoted(time)}"
    joined = request.opener.query(
        f"""SELECT person, CASE WHEN {moment} > origin THEN {moment} END AS moment, {", ".join(pairs)}
        FROM {rows} later JOIN ({people}) first USING (person)
            JOIN (SELECT person, min({quoted(time)}) AS origin FROM {rows} GROUP BY person) USING (person)""",
        request.name,
    )
    tests = ", ".join(f"bool_or(new{number} AND value{number} IS NOT NULL)" for number in range(len(columns)))
    (changes,) = request.fetch(f"SELECT {tests} FROM {joined.sql}")
    if not any(changes):
        return
    stored = request.opener.store(f"FROM {joined.sql}")
    for number, name in enumerate(columns):
        if changes[number]:
            value = f"value{number}"
            later = f"{stored} WHERE {value} IS NOT NULL AND (moment IS NOT NULL OR new{number})"
            typed = (value, "NULL") if joined.is_number(value) else ("NULL", value)
            request.measured.queries.append(measurements(later, "person", "moment", literal(name), *typed))
            request.measured.covariates.append(name)
