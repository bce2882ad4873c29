"""How the network of conditions is learnt."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.settings.base import Seeded, condition_named, option, setting, split_names

if TYPE_CHECKING:
    from pandas import DataFrame

WINDOWS = (0.25, 1.0, 3.0)


@dataclass(kw_only=True, repr=False, eq=False)
class ProgressionSettings(Seeded):
    covariates: str | None = setting(
        None,
        "Formula for the baseline rates, such as 'age + sex + spline(bmi)'. Default: age and sex where known.",
        faruqui="bands(entry_age, 31, 41, 51) + .",
    )
    modifiers: str | None = setting(
        None,
        "Formula for what changes a parent's effect; '1' for nothing. Default: the covariates but for year and "
        "measurements, with age linear.",
    )
    missing: Literal["indicator", "complete", "impute"] = setting(
        "indicator", "Give missing values a term of their own, keep complete cases, or impute them for the ratios."
    )
    imputations: int = setting(10, "The number of imputations, with --missing impute.", low=2, high=200)
    components: int = setting(
        0,
        "Reduce the covariates other than age and year to this many principal components. 0 keeps them.",
        low=0,
        high=limits.COVARIATE_COLUMNS,
        faruqui=1,
    )
    kernel_pca: bool = setting(False, "Take the components by kernel PCA, with a Gaussian kernel.")
    penalty: Literal["cv", "bic"] | float = setting(
        "cv", "The penalty on edges: cv, bic or a number. 0 keeps every candidate edge.", low=0
    )
    penalties: tuple[float, ...] = setting(
        (),
        "The penalties to try. Default: 30, down from the one that removes every edge.",
        low=0,
        faruqui=(0.0, *(10.0**power for power in range(7))),
    )
    false_edges: float = setting(
        0.05, "The default penalties stop where about this share of edges would be false.", low=1e-9, high=1
    )
    folds: int = setting(5, "Folds of people in cross-validation.", low=2, high=20)
    group_norm: Literal["information", "plain"] = setting(
        "information", "Measure an edge's coefficients by the evidence for them, or as they stand.", faruqui="plain"
    )
    exact_path: bool = setting(
        False, "Solve the lasso on the data, and not on the quadratic model of the full fit.", faruqui=True
    )
    mixture_stop: bool = setting(
        False, "Stop early, and zero the coefficients that a Gaussian mixture puts at zero.", faruqui=True
    )
    max_parents: int = setting(
        50, "Screen each condition's possible parents down to this many. 0 fits no edges.", low=0, high=300
    )
    require: tuple[str, ...] = setting((), "Edges to keep, as PARENT->CHILD. Either may be *.")
    forbid: tuple[str, ...] = setting((), "Edges to leave out, as PARENT->CHILD. Either may be *.")
    windows: tuple[float, ...] | Literal["none"] = setting(
        WINDOWS,
        "Years since a parent's onset at which its effect may change. none: it never does, as in a panel.",
        low=0.01,
        high=limits.AGE,
        faruqui="none",
    )
    lag: float = setting(
        0.0, "Years after a parent's onset that are left out of its hazard ratios.", low=0, high=limits.AGE
    )
    panel_likelihood: Literal["auto", "joint", "two-state", "exact-times"] = setting(
        "auto", "How a panel is fitted. auto: joint up to 8 conditions, and two-state above.", faruqui="exact-times"
    )
    predict_with: Literal["calibrated", "penalised", "refit"] = setting(
        "calibrated", "The coefficients that the saved model predicts with.", faruqui="penalised"
    )
    stability_draws: int = setting(50, "Resamples of people for each edge's stability. 0 skips it.", low=0, high=1000)
    liabilities: int = setting(
        20, "The most unseen liabilities to look for. 0 does not tell specific edges from shared.", low=0, high=50
    )
    negligible: float = setting(
        1.1, "Hazard ratios between this and its inverse are too near 1 to count as edges.", low=1, high=10, faruqui=1.0
    )
    nodes: Literal["conditions", "clusters"] = setting(
        "conditions", "Learn the network among conditions, or among the study's clusters."
    )

    @staticmethod
    def without_effect(values: Mapping[str, Any]) -> dict[str, list[str]]:
        return {
            "beside --max-parents 0, which fits no edges": ["require"] * (not values["max_parents"]),
            "without --missing impute": ["imputations"] * (values["missing"] != "impute"),
            "without --components": ["kernel_pca"] * (not values["components"]),
        }

    def refuse_for(self, conditions: "DataFrame", is_panel: bool) -> None:
        """Refuse what cannot apply to a cohort with these conditions."""
        if self.nodes == "clusters" and (conditions["kind"] != "cluster").all():
            raise InputError(
                'nodes="clusters" needs a cohort of clusters. Fit a TemporalNMF, and give its as_conditions(cohort).'
            )
        if not is_panel:
            self.refuse_set(["panel_likelihood"], "on a cohort that is no panel")
        both = set(self.edges("require", conditions)) & set(self.edges("forbid", conditions))
        if any("*" not in edge for edge in both):
            raise InputError("An edge is in both --require and --forbid. Remove it from one.")

    def edges(self, name: str, conditions: "DataFrame") -> list[tuple[str, str]]:
        """The parent and child of each edge in `require` or `forbid`: a condition's name, "death" or "*"."""
        names = [*conditions["condition"], "death", "*"]
        known = dict(zip(conditions["label"], conditions["condition"], strict=True)) | {each: each for each in names}
        edges = []
        for edge in split_names(getattr(self, name), known):
            ends = [end.strip() for end in edge.replace("→", "->").split("->")]
            if len(ends) != 2:
                raise InputError(f"{option(name)} takes edges such as 'E10-E14->I20-I25', not {edge!r}.")
            edges.append((condition_named(ends[0], known, name), condition_named(ends[1], known, name)))
        return edges
