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
        "Ages to predict from, or `entry`. Default: every fifth year of age, or a panel's first visit.",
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
    evaluation_people: int = setting(300_000, "Evaluate on a random sample of at most this many people.", low=100)
    saved_model: str | None = setting(
        None, "Another study, or its progression.json, to judge on everyone here in place of a refit.", path=True
    )

    @staticmethod
    def without_effect(values: Mapping[str, Any]) -> dict[str, list[str]]:
        return {"beside --saved-model, which is judged on everyone": ["held_out"] * bool(values["saved_model"])}
