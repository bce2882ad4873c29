"""Which column plays which role: the user's word first, then the usual names."""

from collections.abc import Iterable

from multimorbid.errors import InputError
from multimorbid.tables import InputTable, key

# The likeliest name comes first, and those that often mean something else come last.
_SYNONYMS = {
    "person": "person_id patid patient_id subject_id eid f.eid participant_id desynpuf_id bene_id member_id enrolid "
    "ptnum pat_id pid usubjid studyid pseudo_id lopnr pnr patient subject participant id",
    "code": "icd10 icd10_code icd_code icd icd10cm diag_icd10 icd9 icd9_code icd9cm diagnosis_code diag_code dx_code "
    "condition_code read_code snomed_code snomed medcode diagnosis diag dx condition disease event",
    "date": "event_date diagnosis_date diag_date dx_date onset_date condition_date date_of_diagnosis record_date "
    "obsdate event_dt visit_date service_date claim_date clm_from_dt admission_date admidate epistart datetime",
    "age": "age_years event_age onset_age diagnosis_age age_at_event age_at_onset age_at_diagnosis",
    "days": "day days_from_index days_since_index",
    "year": "calendar_year years yr",
    "months": "",
    "state": "",
    "system": "code_system coding_system vocabulary vocabulary_id code_type icd_version",
    "resolved": "resolved_date resolved_age resolution_date date_resolved abatement",
    "name": "measurement measurement_name measure test test_name variable analyte parameter item code type",
    "value": "result measurement_value test_value test_result numeric_value value_as_number valuenum",
    "unit": "units unit_name unit_source_value valueuom",
    "birth": "birth_date date_of_birth dob born birth_dt bene_birth_dt birth_year year_of_birth yob",
    "start": "start_date entry_date index_date observation_start obs_start regstartdate registration_date "
    "enrolment_date enrollment_date enrolment_start enrollment_start follow_up_start baseline_date date_start "
    "date_entry date_of_entry start_dt reg_start",
    "end": "end_date exit_date observation_end obs_end regenddate censor_date enrolment_end enrollment_end "
    "follow_up_end date_end date_exit date_of_exit end_dt reg_end deregistration_date end_of_follow_up",
    "death": "death_date date_of_death dod death_dt bene_death_dt date_death date_died deceased_date death_year "
    "year_of_death",
    "start_age": "entry_age age_start age_at_start age_at_entry baseline_age age_at_baseline age_at_index",
    "end_age": "exit_age age_end age_at_end age_at_exit censor_age",
    "death_age": "age_death age_at_death",
    "follow_up": "futime follow_up_days",
    "died": "dead deceased is_dead is_deceased death_flag",
    "sex": "sex_at_birth gender bene_sex_ident_cd sex_ident_cd gndr_cd sex_cd sex_code gender_code",
    "male": "is_male",
    "female": "is_female",
}
# A bare `follow_up` could be in any unit.
NAMES = {role: [role] * (role != "follow_up") + names.split() for role, names in _SYNONYMS.items()}
EVENT_ROLES = ("person", "code", "date", "age", "days", "year", "system", "resolved")
TIMES = ("date", "age", "days", "year")
PERSON_ROLES = ("birth", "start", "end", "death", "start_age", "end_age", "death_age", "follow_up", "died")
PERSON_ROLES_AND_SEX = (*PERSON_ROLES, "sex", "male", "female")


class Roles:
    def __init__(self, given: Iterable[str]) -> None:
        self._given: list[tuple[str, str]] = []
        for pair in given:
            role, _, name = (part.strip() for part in pair.partition("="))
            role = role.lower().replace("-", "_")
            if role not in NAMES or not name:
                raise InputError(f"--column cannot be {pair!r}. Write ROLE=NAME, with a role from: {', '.join(NAMES)}.")
            self._given.append((role, name))
        self._unused = set(self._given)

    @property
    def known(self) -> set[str]:
        return {key(name) for names in NAMES.values() for name in names} | {key(name) for _, name in self._given}

    def is_given(self, role: str) -> bool:
        return any(role == given for given, _ in self._given)

    def names(self, start: str) -> bool:
        """Whether the user named a column that starts so."""
        return any(name.lower().startswith(start.lower()) for _, name in self._given)

    def given(self, table: InputTable, role: str) -> list[str]:
        """The columns of this table that the user named for a role."""
        found = {name: table.find(name) for given, name in self._given if given == role}
        self._unused -= {(role, name) for name, column in found.items() if column}
        return [column for column in found.values() if column]

    def assign(self, table: InputTable, roles: Iterable[str]) -> dict[str, str]:
        """The column for each of these roles that has one. No column gets two by its name alone."""
        roles = list(roles)
        columns = {role: given[0] for role in roles if (given := self.given(table, role))}
        for role in roles:
            free = (column for name in NAMES[role] if (column := table.find(name)) and column not in columns.values())
            if role not in columns and (column := next(free, None)):
                columns[role] = column
        return columns

    def check_all_used(self) -> None:
        for role, name in sorted(self._unused):
            raise InputError(f"--column {role}={name}: no table that needs a {role} column has one named {name!r}.")


def missing_column(table: InputTable, *roles: str) -> InputError:
    advice = f"Name it with --column {roles[0]}=NAME."
    return InputError(f"{table.name} has no {' or '.join(roles)} column. {table.listing()} {advice}")
