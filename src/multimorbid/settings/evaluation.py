"""How predictions are judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from multimorbid import limits
from multimorbid.settings.base import Seeded, setting

ModelName = Literal["fctbn", "ctbn", "mtbn", "lrmcl", "demographics", "boosting"]


@dataclass(kw_only=True, repr=False, eq=False)
class EvaluationSettings(Seeded):
    at: tuple[float | str, ...] = setting(
        (),
        "When to predict from: ages or `entry`, and `onset` for the day of each diagnosis. "
        "Default: every fifth year of age (entry, in a panel or a short study) and onset.",
        faruqui=("entry",),
    )
    years: tuple[float, ...] = setting(
        (1.0, 2.0, 5.0), "Years ahead to judge predictions at.", low=0.01, high=limits.AGE, faruqui=(1.0, 2.0, 3.0, 4.0)
    )
    models: tuple[ModelName, ...] = setting(
        ("fctbn", "demographics"), "Models to compare, from fctbn, ctbn, mtbn, lrmcl, demographics and boosting."
    )
    paper_baselines: bool = setting(False, "Add mtbn and lrmcl where they can hold the conditions.", faruqui=True)
    refit_preset: Literal["faruqui"] | None = setting(
        None, "The preset to fit with, where the study has no progression settings of its own.", faruqui="faruqui"
    )
    held_out: float = setting(
        0.25, "Share of people kept from every fit and predicted.", low=0.001, high=0.9, faruqui=7_633 / 257_633
    )
    hold_out: str | None = setting(
        None, "Hold out those with one level, as COLUMN=LEVEL, or all time from a DATE, in place of a random share."
    )
    by: tuple[str, ...] | None = setting(
        (), "Columns, or age, by whose levels accuracy and calibration are also given."
    )
    min_cases: int = setting(10, "Judge an outcome only if this many people are cases, and as many are not.", low=2)
    nodes: Literal["conditions", "clusters"] = setting(
        "conditions", "Judge the network among conditions, or that among clusters."
    )
    evaluation_people: int = setting(300_000, "Evaluate on a random sample of at most this many people.", low=100)
    saved_model: str | None = setting(
        None, "Another study, or its progression.json, to judge on everyone here in place of a refit.", path=True
    )
    recalibrate: bool = setting(
        False, "Also adjust the saved model's rates to this cohort, and judge both on the people held out."
    )

    @staticmethod
    def without_effect(values: Mapping[str, Any]) -> dict[str, list[str]]:
        saved = bool(values["saved_model"])
        return {
            "beside --saved-model, which is judged on everyone": ["held_out", "hold_out"]
            * (saved and not values["recalibrate"]),
            "beside --saved-model, which has its own": ["nodes"] * saved,
            "beside --hold-out": ["held_out"] * bool(values["hold_out"]),
            "without --saved-model": ["recalibrate"] * (not saved),
        }
