"""What may leave of a projection."""

import numpy as np
import pandas as pd

from multimorbid.outputs import SavedModel, Table
from multimorbid.projection import Projection
from multimorbid.release.precision import Derived, Precision
from multimorbid.settings.disclosure import ROUND_TO

_DIFFERENCES = ("difference", "difference_low", "difference_high")
_OUTWARDS: Derived = {
    "low": lambda table: np.floor(table["low"] / ROUND_TO) * ROUND_TO,
    "high": lambda table: np.maximum(np.ceil(table["high"] / ROUND_TO) * ROUND_TO, table["people"]),
}


def released(exact: Projection, largest_hidden: int) -> dict[str, Table | SavedModel]:
    """A projection starts from real people, and a short one hardly moves them, so its numbers are counts."""
    derived = Precision(largest_hidden).decimals(0, *_DIFFERENCES) | (_OUTWARDS if largest_hidden else {})

    def table(rows: pd.DataFrame, about: str, sums: list[tuple[str, ...]]) -> Table:
        return Table(
            rows,
            about,
            counts=("people", "people_now"),
            support=("carried",),  # The model says what is added to them, so they could be worked out.
            derived=derived,
            rests_on={("low", "high", *_DIFFERENCES): ("people",)},
            sums={"people": sums, "people_now": sums},
        )

    return {
        "projection.csv": table(exact.totals, "People expected to be alive, and to have each condition.", []),
        "projection_groups.csv": table(
            exact.groups, "The same by age, sex and group.", [("scenario", "years", "measure", "by")]
        ),
    }
