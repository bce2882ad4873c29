"""Synthea's CSV output."""

from multimorbid.sources.covariates import sex_from
from multimorbid.sources.extract import Extract, Request, dated, events, medicines, union
from multimorbid.sources.people import gather

_CODED = ("patient", "start", "stop", "encounter", "code", "description")
_OF_OTHER_TABLES = "id|dispenses|udi|base_cost|reasoncode|reaction1|category"


def recognises(request: Request) -> bool:
    return bool(request.files_with(*_CODED))


def read(request: Request) -> Extract:
    patients = request.table("patients", "id", "birthdate", "deathdate")
    # Allergies have the same columns as conditions, so here the name decides.
    paths = [path for path in request.files_with(*_CODED) if path not in request.files_with(_OF_OTHER_TABLES)]
    paths = [path for path in paths if not path.name.lower().startswith("allerg")]
    table = request.open(paths) if paths else request.table("conditions", *_CODED, without="code")
    rows = f"{table.sql} WHERE {table.not_blank(*map(table.require, ('patient', 'code')))}"
    code, label = table.raw(table.require("code")), table.text(table.require("description"))
    system = table.raw(column) if (column := table.find("system")) else "'snomed'"
    person = table.identifier(table.require("patient"))
    query = events(rows, person, code, dated(table, "start", strict=False), system, dated(table, "stop"))
    if request.settings.medicines:
        given = request.table("medications", *_CODED, "dispenses")
        name = given.raw(given.require("description"))
        query = union([query, medicines(given, "patient", name, dated(given, "start", strict=False))])
    birth, death = dated(patients, "birthdate"), dated(patients, "deathdate")
    people = gather(
        request,
        f"{patients.sql} WHERE {patients.not_blank(*patients.columns[:3])}",
        patients.name,
        patients.identifier(patients.require("id")),
        {
            "birth": birth,
            "death": death,
            "start": birth,
            "sex": sex_from(patients.text(patients.require("gender"))),
            **{name: patients.text(column) for name in ("race", "ethnicity") if (column := patients.find(name))},
        },
    )
    notes = ["People are observed from birth."]
    labels = f"SELECT {code} AS code, {label} AS label FROM {table.sql}"
    return Extract(people.people, people.periods, query, "date", people.left_out, notes, labels)
