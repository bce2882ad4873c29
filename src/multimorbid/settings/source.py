"""How a source is read."""

from dataclasses import dataclass
from typing import Literal

from multimorbid.settings.base import Settings, setting, text_encoding
from multimorbid.settings.measurements import named


@dataclass(kw_only=True, repr=False, eq=False)
class SourceSettings(Settings):
    people: str | None = setting(None, "Table of people: birth, observation, death and covariates.", path=True)
    measurements: tuple[str, ...] = setting(
        (), "Table of values that change, such as blood pressure: person, date or age, name and value.", path=True
    )
    measure: tuple[str, ...] = setting(
        (), "NAME=CODE: a measurement to read from OMOP, MEDS, FHIR or CPRD, such as sbp=8480-6.", check=named
    )
    format: str | None = setting(
        None,
        "table, panel, omop, meds, fhir, cprd, ukb, mimic, synthea, claims or flags. Default: recognised.",
    )
    column: tuple[str, ...] = setting((), "ROLE=NAME: the column that plays a role, such as person=patid.")
    dates: Literal["day-first", "month-first", "excel", "stata", "sas", "spss", "r", "unix"] | None = setting(
        None, "How to read dates that are ambiguous (01/02/2020), or whose numbers count from a program's origin."
    )
    encoding: str = setting(
        "utf-8", "Encoding of the source's text files, such as cp1252, latin-1 or utf-16.", check=text_encoding
    )
    medicines: bool = setting(False, "Also read medicines, where the source has them.")
    icd10_from: str | None = setting(None, "Date (YYYY-MM-DD) from which codes are ICD-10, and before which ICD-9.")
    censor_date: str | None = setting(None, "Date (YYYY-MM-DD) up to which records are complete. UK Biobank needs it.")
    death_state: float | None = setting(None, "The value of a panel's `state` column that stands for death.")
    schema: str | None = setting(None, "Schema of the OMOP tables, where a database has several.")
