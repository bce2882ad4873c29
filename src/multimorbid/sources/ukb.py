"""UK Biobank: first occurrences, summary hospital diagnoses and the record-level hospital tables."""

from dataclasses import replace

from multimorbid.errors import InputError
from multimorbid.sources.covariates import sex_from
from multimorbid.sources.extract import HOSPITAL_RECORDS_BEGIN, Extract, Request, born, dated, events, medicines, union
from multimorbid.sources.people import PeopleQueries, gather
from multimorbid.sources.ukb_fields import field_of, first_occurrence_in
from multimorbid.tables import InputTable, literal
from multimorbid.tables.dates import read_date
from multimorbid.tables.sql import literals

_PERSON = ("eid", "f.eid", "n_eid", "participant.eid", "Participant ID")
_OF_PEOPLE = _SEX, _YEAR, _MONTH, _ASSESSED, _LOST, _DIED = 31, 34, 52, 53, 191, 40000
# Hospital diagnoses and the cancer register: the field of codes, that of their dates, and the system.
_PAIRED = {41270: (41280, "icd10"), 41271: (41281, "icd9"), 40006: (40005, "icd10"), 40013: (40005, "icd9")}
_ARRAYS = (41270, 41271)
_MONTHS = "janfebmaraprmayjunjulaugsepoctnovdec"


def _fields(table: InputTable, number: int) -> dict[tuple[int, int], str]:
    """The columns of a field, by instance and position in its array."""
    found = ((field_of(name), name) for name in table.columns)
    return {(field.instance, field.position): name for field, name in found if field and field.number == number}


def _wide(request: Request) -> list[InputTable]:
    return [table for table in request.tables if table.find(*_PERSON)]


def recognises(request: Request) -> bool:
    return bool(request.files_with("eid", "ins_index", "diag_icd10")) or any(
        any(map(first_occurrence_in, table.columns)) or _fields(table, 41270) or _fields(table, _ASSESSED)
        for table in _wide(request)
    )


def read(request: Request) -> Extract:
    censor = request.day("censor_date")
    if censor is None and not (request.people and request.roles.assign(request.people, ["end"])):
        raise InputError(
            "UK Biobank's files do not say when follow-up ends. Give its censoring date with --censor-date."
        )
    firsts = [query for table in _wide(request) if (query := _first_occurrences(request, table))]
    queries = firsts + [
        query for table in _wide(request) for field in _PAIRED if (query := _paired(request, table, field))
    ]
    # The record-level tables are written day first.
    portal = replace(request, opener=replace(request.opener, dates=request.opener.dates or "day-first"))
    if diagnoses := portal.optional("eid", "ins_index", "diag_icd10"):
        queries.append(_hospital(request, portal.table("hesin", "eid", "ins_index", "epistart|admidate"), diagnoses))
    if not queries:
        raise InputError(f"{request.name} has no first occurrences, fields 41270 or 40006, or hesin_diag table.")
    if request.settings.medicines:
        table = portal.table("gp_scripts", "eid", "issue_date", "drug_name")
        time = dated(table, "issue_date", strict=False)
        queries.append(medicines(table, "eid", table.raw(table.require("drug_name")), time))
    people = _people(request, portal.optional("eid", "ins_index", "date_of_death"), censor, from_birth=bool(firsts))
    notes = ["Rates count time only from the first assessment, since nobody who took part can have died before it."]
    for path, table in request.headers.items():
        if read := [name for name in table.columns if table.find(*_PERSON) and _is_read(name)]:
            request.ledger.pass_over(request.open([path]), read)
    return Extract(people.people, people.periods, union(queries), "date", people.left_out, notes)


def _is_read(header: str) -> bool:
    field = field_of(header)
    return bool(first_occurrence_in(header) or (field and field.number in (*_OF_PEOPLE, *_PAIRED)))


def _person(table: InputTable) -> str:
    return table.identifier(table.require(*_PERSON))


def _unpivoted(request: Request, table: InputTable, codes: str, dates: list[str], system: str, keep: str) -> str:
    """Events from SQL for a list of codes and for the date of each. A label in place of a date says it is unknown."""
    cells = f"""SELECT {_person(table)} AS person, unnest({codes}) AS code, unnest([{", ".join(dates)}]) AS cell
        FROM {table.sql}"""
    is_label = "cell >= 'A' AND contains(lower(cell), 'date')"
    query = f"""SELECT person, code, CASE WHEN {is_label} THEN '1900-01-01' ELSE cell END AS date
        FROM ({cells}) WHERE {keep}"""
    long = request.opener.query(query, table.name)
    return events(long.sql, "person", "code", read_date(long, "date", strict=False), literal(system))


def _first_occurrences(request: Request, table: InputTable) -> str | None:
    columns = {name: code for name in table.columns if (code := first_occurrence_in(name))}
    if not columns:
        return None
    return _unpivoted(
        request, table, f"[{literals(columns.values())}]", list(map(table.raw, columns)), "icd10", "cell > ' '"
    )


def _paired(request: Request, table: InputTable, field: int) -> str | None:
    (dates_field, system), codes = _PAIRED[field], _fields(table, field)
    if not codes:
        return None
    dates = _fields(table, dates_field)
    if not dates:
        raise InputError(f"{table.name} has field {field} without its dates. Add field {dates_field} to the same file.")
    slots = sorted(codes.keys() | dates.keys())
    listed = f"[{', '.join(_code(table, codes[slot]) if slot in codes else 'NULL' for slot in slots)}]"
    if field in _ARRAYS and len(codes) == 1:
        # The research platform puts the whole array in one cell, perhaps with each code's title.
        slots = [(0, position) for position in range(slots[-1][1] + 1)]
        pattern = r"""(?:^|[|"'\[,])([A-Z]\d\d[.\dX]*|\d{3}[.\d]*)"""
        (column,) = codes.values()
        cell = table.raw(column)
        tidy = f"replace({cell}, ', ', ',')" if table.types[column].endswith("[]") else cell
        listed = f"regexp_extract_all({tidy}, {literal(pattern)}, 1)"
    cells = [table.raw(dates[slot]) if slot in dates else "NULL" for slot in slots]
    # The two fields of cancers share their dates, so there a date without a code belongs to the other.
    return _unpivoted(request, table, listed, cells, system, "code <> ''" + " OR cell > ' '" * (field in _ARRAYS))


def _code(table: InputTable, column: str) -> str:
    """Without the title that follows it where codings were replaced by their meanings."""
    code = table.text(column)
    return f"CASE WHEN contains({code}, ' ') THEN split_part({code}, ' ', 1) ELSE {code} END"


def _hospital(request: Request, episodes: InputTable, diagnoses: InputTable) -> str:
    def index(table: InputTable) -> str:
        return table.identifier(table.require("ins_index"))

    day = dated(episodes, "epistart", "admidate", "epiend", "disdate", strict=False)
    days = f"""SELECT {_person(episodes)} AS patient, {index(episodes)} AS episode, min({day}) AS began
        FROM {episodes.sql} GROUP BY 1, 2"""
    rows = f"{diagnoses.sql} LEFT JOIN ({days}) ON patient = {_person(diagnoses)} AND episode = {index(diagnoses)}"
    tenth = _code(diagnoses, diagnoses.require("diag_icd10"))
    ninth = _code(diagnoses, column) if (column := diagnoses.find("diag_icd9")) else "NULL"
    coded = f"(SELECT {_person(diagnoses)} AS person, {tenth} AS tenth, {ninth} AS ninth, began FROM {rows})"
    return events(coded, "person", "coalesce(tenth, ninth)", "began", "if(tenth IS NULL, 'icd9', 'icd10')")


def _people(request: Request, deaths: InputTable | None, censor: float | None, from_birth: bool) -> PeopleQueries:
    """The fields may be spread over several files."""
    queries = []
    found: set[int] = set()
    for table in _wide(request):
        columns = {number: column for number in _OF_PEOPLE if (column := _fields(table, number).get((0, 0)))}
        if columns:
            values = [f"{_value(table, number, columns)} AS f{number}" for number in columns]
            queries.append(f"SELECT {_person(table)} AS person, {', '.join(values)} FROM {table.sql}")
            found |= columns.keys()
    if deaths:
        queries.append(
            f"SELECT {_person(deaths)} AS person, {dated(deaths, 'date_of_death')} AS f{_DIED} FROM {deaths.sql}"
        )
    for number, what in ((_YEAR, "year of birth"), (_ASSESSED, "date of assessment")):
        if number not in found:
            raise InputError(f"{request.name} lacks field {number} ({what}). Add it to the extract.")
    blanks = [f"NULL::DOUBLE AS f{number}" for number in (_MONTH, _LOST, _DIED)]
    queries.append(f"SELECT NULL::VARCHAR AS f{_SEX}, {', '.join(blanks)} WHERE false")
    rows = f"(SELECT person, min(COLUMNS('^f')) FROM ({union(queries)}) WHERE person IS NOT NULL GROUP BY person)"
    birth = born(f"f{_YEAR}", f"f{_MONTH}")
    return gather(
        request,
        rows,
        request.name,
        "person",
        {
            "birth": birth,
            "entry": f"f{_ASSESSED}",
            "death": f"f{_DIED}",
            "start": birth if from_birth else f"greatest({birth}, {HOSPITAL_RECORDS_BEGIN})",
            "end": f"least(f{_LOST}, {'NULL' if censor is None else censor})",
            "sex": f"f{_SEX}",
        },
    )


def _value(table: InputTable, number: int, columns: dict[int, str]) -> str:
    column = columns[number]
    text = table.text(column)
    if number == _SEX:
        return sex_from(text, ("0", "0.0", "f", "female"), ("1", "1.0", "m", "male"))
    if number == _MONTH:
        return f"coalesce(try_cast({text} AS DOUBLE), nullif(instr('{_MONTHS}', lower(left({text}, 3))) + 2, 2) / 3)"
    if number == _YEAR:
        return table.number(column)
    return read_date(table, column, beside=[name for number, name in columns.items() if number >= _ASSESSED])
