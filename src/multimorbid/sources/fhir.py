"""FHIR R4 exports, as NDJSON or Bundles: Patient, Condition, Encounter and Observation resources."""

from multimorbid.errors import InputError
from multimorbid.records import DAYS_PER_YEAR, LeftOut
from multimorbid.sources.coded_values import looked_up, names_by_code
from multimorbid.sources.covariates import sex_from
from multimorbid.sources.extract import Extract, Request, events, measurements, union
from multimorbid.sources.fhir_files import files_by_kind, kinds_in
from multimorbid.sources.people import UNDATED, gather
from multimorbid.tables import literal
from multimorbid.tables.dates import days
from multimorbid.tables.delimited import file_list
from multimorbid.tables.sql import literals

_CONCEPT = "STRUCT(coding STRUCT(system VARCHAR, code VARCHAR, display VARCHAR)[], text VARCHAR)"
_REFERENCE = "STRUCT(reference VARCHAR)"
_PERIOD = 'STRUCT(start VARCHAR, "end" VARCHAR)'
_AGE = "STRUCT(value DOUBLE, code VARCHAR, unit VARCHAR)"
_TIMINGS = {
    "DateTime": "VARCHAR",
    "Age": _AGE,
    "Period": _PERIOD,
    "Range": f"STRUCT(low {_AGE}, high {_AGE})",
    "String": "VARCHAR",
}
_RESULT = {
    "code": _CONCEPT,
    "valueQuantity": "STRUCT(value DOUBLE, comparator VARCHAR, code VARCHAR, unit VARCHAR)",
    "valueCodeableConcept": _CONCEPT,
    "valueInteger": "DOUBLE",
    "valueBoolean": "BOOLEAN",
    "valueString": "VARCHAR",
}
_ELEMENTS = {
    "Patient": {
        "id": "VARCHAR",
        "gender": "VARCHAR",
        "birthDate": "VARCHAR",
        "deceasedDateTime": "VARCHAR",
        "deceasedBoolean": "BOOLEAN",
    },
    "Encounter": {"id": "VARCHAR", "status": "VARCHAR", "subject": _REFERENCE, "period": _PERIOD},
    "Condition": {
        "subject": _REFERENCE,
        "encounter": _REFERENCE,
        "code": _CONCEPT,
        "verificationStatus": _CONCEPT,
        "recordedDate": "VARCHAR",
        **{moment + form: kind for moment in ("onset", "abatement") for form, kind in _TIMINGS.items()},
    },
    "MedicationRequest": {
        "subject": _REFERENCE,
        "status": "VARCHAR",
        "authoredOn": "VARCHAR",
        "medicationCodeableConcept": _CONCEPT,
        "medicationReference": "STRUCT(reference VARCHAR, display VARCHAR)",
        "contained": f"STRUCT(id VARCHAR, code {_CONCEPT})[]",
    },
    "Medication": {"id": "VARCHAR", "code": _CONCEPT},
    "Observation": {
        "subject": _REFERENCE,
        "status": "VARCHAR",
        **dict.fromkeys(("effectiveDateTime", "effectiveInstant", "issued"), "VARCHAR"),
        "effectivePeriod": _PERIOD,
        **_RESULT,
        "component": f"STRUCT({', '.join(f'{name} {shape}' for name, shape in _RESULT.items())})[]",
    },
}
_DAYS_IN = {"a": DAYS_PER_YEAR, "y": DAYS_PER_YEAR, "m": DAYS_PER_YEAR / 12, "w": 7, "d": 1}
_WITHDRAWN = {
    "Refuted, or entered in error": ("refuted", "entered-in-error"),
    "Only suspected": ("unconfirmed", "provisional", "differential"),
}
_NEVER_HAPPENED = literals(("entered-in-error", "cancelled", "planned", "draft"))
# By address or OID, in the order in which several codings of one diagnosis are preferred.
_SYSTEMS = (
    r"(?i)icd-?10|113883\.6\.(3|90)(\.|$)",
    r"(?i)icd-?9|113883\.6\.(2|42|103)$",
    r"(?i)snomed|113883\.6\.96$",
)


def recognises(request: Request) -> bool:
    return any(map(kinds_in, request.files))


def read(request: Request) -> Extract:
    kinds = [kind for kind in _ELEMENTS if request.settings.medicines or "Medic" not in kind]
    files = files_by_kind(request, [kind for kind in kinds if request.settings.measure or kind != "Observation"])

    def resources(kind: str) -> str:
        if kind not in files:
            raise InputError(f"{request.name} has no {kind} resources. Give the folder with the whole export.")
        columns = ", ".join(
            f"{name}: {literal(shape)}" for name, shape in {"resourceType": "VARCHAR", **_ELEMENTS[kind]}.items()
        )
        return f"""read_json({file_list(files[kind])}, format = 'newline_delimited', hive_partitioning = false,
            columns = {{{columns}}}) WHERE lower(trim(resourceType)) = '{kind.lower()}'"""

    store = request.opener.store
    patients = store(
        f"""SELECT id AS person, gender, {_day("birthDate")} AS born, {_day("deceasedDateTime")} AS died,
        coalesce(deceasedBoolean, false) AS undated FROM {resources("Patient")}"""
    )
    visits = "(SELECT '' AS visit, '' AS person, 0.0 AS began, 0.0 AS ended WHERE false)"
    if "Encounter" in files:
        visits = store(
            f"""SELECT id AS visit, {_id("subject")} AS person, {_day("period.start")} AS began,
            {_day('period."end"')} AS ended FROM {resources("Encounter")}
            AND coalesce(status, '') NOT IN ({_NEVER_HAPPENED})"""
        )
    conditions = store(_conditions(resources("Condition")))
    rows = f"""{conditions} LEFT JOIN (SELECT person, min(born) AS born FROM {patients} GROUP BY 1) USING (person)
        LEFT JOIN (SELECT visit, min(coalesce(ended, began)) AS met FROM {visits} GROUP BY 1) USING (visit)
        WHERE withdrawn IS NULL"""
    time, resolved = "coalesce(onset, born + onset_age, recorded, met)", "coalesce(abatement, born + abatement_age)"
    query = events(rows, "person", "code", time, "system", resolved)
    if request.settings.medicines:
        products = resources("Medication") if "Medication" in files else None
        query = union([query, _medicines(resources("MedicationRequest"), products)])
    if "Observation" in files:
        request.measured.queries.append(_observations(resources("Observation"), names_by_code(request)))
    # An onset may be history, told long afterwards, so only encounters and dates of recording start observation.
    seen = f"""SELECT person, min(began) AS first, max(ended) AS last FROM (
        SELECT person, began, coalesce(ended, began) AS ended FROM {visits} UNION ALL
        SELECT person, recorded, greatest(recorded, onset, abatement) FROM {conditions} WHERE withdrawn IS NULL)
        GROUP BY 1"""
    # A last diagnosis is no fair end of observation, whereas a last contact of any kind may do.
    to_last_contact = request.day("censor_date") is None and bool(request.count(f"(FROM {visits} LIMIT 1)"))
    columns = {
        "birth": "born",
        "death": f"coalesce(died, CASE WHEN undated THEN {UNDATED} END)",
        "start": "first",
        "end": f"CASE WHEN {to_last_contact} OR (undated AND died IS NULL) THEN last END",
        "sex": sex_from("gender"),
    }
    people = gather(request, f"{patients} LEFT JOIN ({seen}) USING (person)", request.name, "person", columns)
    withdrawn = request.fetch(
        f"SELECT withdrawn, 0, count(*) FROM {conditions} WHERE withdrawn IS NOT NULL GROUP BY 1 ORDER BY 1"
    )
    left_out = [*people.left_out, *(LeftOut(*row) for row in withdrawn)]
    labels = f"SELECT code, label FROM {conditions}"
    return Extract(people.people, people.periods, query, "date", left_out, [], labels, to_last_contact)


def _medicines(requests: str, products: str | None) -> str:
    """A request names its medicine, or refers to a Medication inside it or elsewhere."""

    def name(concept: str) -> str:
        return f"coalesce(({concept}).text, ({concept}).coding[1].display, ({concept}).coding[1].code)"

    listed = "SELECT '' AS product, '' AS listed WHERE false"
    if products:
        listed = f"SELECT id AS product, min({name('code')}) AS listed FROM {products} GROUP BY 1"
    inside = "list_filter(contained, lambda one: '#' || one.id = medicationReference.reference)[1].code"
    named = f"coalesce({name('medicationCodeableConcept')}, {name(inside)}, listed, medicationReference.display)"
    return events(
        f"(FROM {requests}) LEFT JOIN ({listed}) ON product = {_id('medicationReference')}",
        _id("subject"),
        f"CASE WHEN coalesce(status, '') NOT IN ({_NEVER_HAPPENED}) THEN {named} END",
        _day("authoredOn"),
        "'medicine'",
    )


def _observations(resources: str, names: dict[str, str]) -> str:
    """A blood pressure is one Observation with two components, so each of those counts as a result of its own."""
    whole = ", ".join(f"{element} := {element}" for element in _RESULT)
    time = _day('coalesce(effectiveDateTime, effectiveInstant, effectivePeriod."end", effectivePeriod.start, issued)')
    results = f"""SELECT {_id("subject")} AS person, {time} AS taken,
        unnest(list_prepend(struct_pack({whole}), component)) AS result
        FROM {resources} AND coalesce(status, '') NOT IN ({_NEVER_HAPPENED})"""
    name = f"list_min(list_transform(result.code.coding, lambda one: {looked_up('one.code', names)}))"
    quantity, answer = "result.valueQuantity", "result.valueCodeableConcept"
    return measurements(
        f"({results}) WHERE {name} IS NOT NULL",
        "person",
        "taken",
        name,
        f"""CASE WHEN {quantity}.comparator IS NULL
            THEN coalesce({quantity}.value, result.valueInteger, result.valueBoolean::DOUBLE) END""",
        f"""coalesce({quantity}.comparator, {answer}.coding[1].display, {answer}.text, {answer}.coding[1].code,
            result.valueString)""",
        f"coalesce({quantity}.code, {quantity}.unit)",
    )


def _conditions(resources: str) -> str:
    preferred = [
        f"list_filter(code.coding, lambda one: regexp_matches(one.system, '{system}'))[1]" for system in _SYSTEMS
    ]
    coding = (
        f"CASE WHEN len(code.coding) > 1 THEN coalesce({', '.join(preferred)}, code.coding[1]) ELSE code.coding[1] END"
    )
    timings = [
        f"""{_day(f"coalesce({moment}DateTime, {moment}Period.start, {moment}Period.end, {moment}String)")} AS {moment},
        {_days_old(f"coalesce({moment}Age, {moment}Range.low, {moment}Range.high)")} AS {moment}_age"""
        for moment in ("onset", "abatement")
    ]
    status = "list_transform(verificationStatus.coding, lambda one: one.code)"
    withdrawn = " ".join(
        f"WHEN list_has_any({status}, [{literals(codes)}]) THEN '{step}'" for step, codes in _WITHDRAWN.items()
    )
    return f"""SELECT {_id("subject")} AS person, {_id("encounter")} AS visit, coalesce(chosen.code, code.text) AS code,
        chosen.system AS system, coalesce(chosen.display, code.text) AS label, {", ".join(timings)},
        {_day("recordedDate")} AS recorded,
        CASE {withdrawn} END AS withdrawn
        FROM (SELECT *, {coding} AS chosen FROM {resources})"""


def _id(element: str) -> str:
    reference = f"{element}.reference"
    simple = f"CASE WHEN {reference} SIMILAR TO '[A-Za-z]+/[^/]+' THEN split_part({reference}, '/', 2) END"
    return f"coalesce({simple}, regexp_extract({reference}, '([^/:]+)(/_history/.*)?$', 1))"


def _day(text: str) -> str:
    """A year stands for 1 July and a month for its 15th. The day is that on the local calendar."""
    whole = f"CASE length({text}) WHEN 4 THEN {text} || '-07-01' WHEN 7 THEN {text} || '-15' ELSE left({text}, 10) END"
    return f"CASE WHEN {text} LIKE '____-%' OR {text} LIKE '____' THEN {days(f'try_cast({whole} AS DATE)')} END"


def _days_old(age: str) -> str:
    unit = f"left(lower(coalesce(({age}).code, ({age}).unit, 'a')), 1)"
    lengths = " ".join(f"WHEN '{name}' THEN {length}" for name, length in _DAYS_IN.items())
    return f"({age}).value * CASE {unit} {lengths} END"
