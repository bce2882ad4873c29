"""Whose risks are predicted, and how far ahead."""

from dataclasses import dataclass
from typing import Literal

from multimorbid import limits
from multimorbid.settings.base import Seeded, setting, text_encoding


@dataclass(kw_only=True, repr=False, eq=False)
class PredictionSettings(Seeded):
    have: tuple[str, ...] = setting(
        (), "Conditions that the person has now. b@0.5 began half a year ago, b@0 today, and b long ago."
    )
    unknown: tuple[str, ...] = setting((), "Conditions that the person may or may not have now.")
    profile: tuple[str, ...] = setting((), "Age and covariates, such as age=50,sex=F.")
    years: tuple[float, ...] = setting((1.0, 2.0, 5.0), "Years ahead.", low=0, high=limits.AGE)
    given: tuple[str, ...] = setting((), "What is known of later, such as I10-I15@2=yes,death@5=no (years ahead).")
    query: Literal["risk", "trajectory", "next", "contributions", "years-with"] = setting(
        "risk",
        "What to answer: risk, trajectory (by month), next (the likeliest next conditions), "
        "contributions (of each condition held) or years-with (expected years with each condition).",
    )
    compare: tuple[str, ...] = setting((), "Values to compare trajectories across, such as age=30,age=50.")
    people: str | None = setting(
        None, "A file with a row for each person: identifier, age, covariates and conditions.", path=True
    )
    encoding: str = setting("utf-8", "Encoding of that file, such as cp1252 or utf-16.", check=text_encoding)
    cohort: str | None = setting(
        None, "A study whose people's risks are wanted, each from their own records.", path=True
    )
    on: str | None = setting(
        None, "The date to predict from for that cohort (YYYY-MM-DD). Default: the end of each person's observation."
    )
    saved_model: str | None = setting(
        None, "A model to use in place of the study's own, such as results/recalibrated.json.", path=True
    )
    nodes: Literal["conditions", "clusters"] = setting(
        "conditions", "Use the network among conditions, or that among clusters."
    )
    only: tuple[str, ...] = setting((), "Give the risks of these conditions alone.")
    draws: int | None = setting(
        None,
        "Draws of the coefficients behind each interval; 0 for none. Default: 100, or 20 for a file or cohort.",
        low=0,
        high=10_000,
    )
    samples: int | None = setting(
        None,
        "Trajectories for each person in a file or cohort whose risks are sampled. Default: 1,024, or 128 if all are.",
        low=8,
        high=100_000,
    )
