"""The largest inputs that are accepted. Each is well above real use, and past it the refusal is quick."""

from multimorbid.errors import InputError

CONDITIONS = 3_000
RANK = 200
COVARIATE_COLUMNS = 200
MEASUREMENTS = 200
WINDOWS = 8
EVENTS_PER_PERSON = 1_000_000
AGE = 130  # Nobody is known to have lived past 122.


def refuse_above(limit: int, found: float, what: str, advice: str) -> None:
    if found > limit:
        raise InputError(f"There are {found:,.0f} {what}, and the limit is {limit:,}. {advice}")
