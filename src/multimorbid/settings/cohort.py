"""Who and what is in the cohort."""

from dataclasses import dataclass

from multimorbid import limits
from multimorbid.settings.base import setting
from multimorbid.settings.codes import CodeSettings
from multimorbid.settings.disclosure import DisclosureSettings
from multimorbid.settings.measurements import MeasurementSettings


@dataclass(kw_only=True, repr=False, eq=False)
class CohortSettings(MeasurementSettings, DisclosureSettings, CodeSettings):
    washout: float = setting(
        1.0, "Years after the start of observation in which a first record is prevalent.", low=0, high=limits.AGE
    )
    min_age: float = setting(0.0, "Observe people only from this age.", low=0, high=limits.AGE, hassaine=16.0)
    min_follow_up: float = setting(
        0.0, "Keep people observed for at least this many years.", low=0, high=limits.AGE, hassaine=5.0, faruqui=3.0
    )
    min_conditions: int = setting(0, "Keep people who ever have this many conditions.", low=0, faruqui=2)
    study_start: str | None = setting(None, "Observe nobody before this date (YYYY-MM-DD).")
    study_end: str | None = setting(None, "Observe nobody after this date (YYYY-MM-DD).")
    until_last_record: bool = setting(
        False, "Observe people who have no end until their own last record, and not until the source's records stop."
    )
    max_loss: float = setting(
        0.2, "Stop if faults in the source lose more than this share of its people or rows.", low=0, high=1
    )
    yearly_flags: bool = setting(
        False, "Turn events into a yearly panel: two records 7 days apart, or one if acute, set a flag.", faruqui=True
    )
