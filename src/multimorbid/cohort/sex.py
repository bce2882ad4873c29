"""Sex as a small integer, and who can have a condition that is limited to one sex."""

from typing import Any

import numpy as np
import pandas as pd
from numba.extending import register_jitable
from numpy.typing import ArrayLike

SEXES = ("", "F", "M")
"""A sex's code is its index here."""
ANY_SEX = 0
"""The code of a person whose sex is unknown, and of a condition that anyone can have."""


def sex_codes(sexes: ArrayLike) -> np.ndarray:
    """The int8 codes of people's sexes, or of the sexes that conditions are limited to."""
    return pd.Index(SEXES).get_indexer(pd.Index(sexes)).clip(ANY_SEX).astype(np.int8)


@register_jitable
def can_have(sex: Any, limited_to: Any) -> Any:
    """Whether a person can have a condition, by their codes. It takes numbers or arrays, in a kernel or outside."""
    return (sex == ANY_SEX) | (limited_to == ANY_SEX) | (sex == limited_to)


def who_can_have(sexes: np.ndarray, limited_to: np.ndarray) -> np.ndarray:
    """People × conditions, from the codes of each."""
    return can_have(sexes[:, None], limited_to)
