from itertools import product

import numpy as np
import pandas as pd
import pytest
from numba import njit

from multimorbid.cohort.sex import SEXES, can_have, sex_codes, who_can_have


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_anything_but_f_and_m_is_unknown(dtype):
    assert sex_codes(pd.Series(["M", "F", None, "", "other"], dtype=dtype)).tolist() == [2, 1, 0, 0, 0]
    assert sex_codes(pd.Series([None], dtype=dtype)).tolist() == [0]


def test_a_condition_is_barred_to_the_other_sex_alone():
    codes, in_a_kernel = sex_codes(SEXES), njit(lambda sex, limited_to: can_have(sex, limited_to))
    table = who_can_have(codes, codes)
    for sex, limited_to in product(codes, repeat=2):
        possible = {SEXES[sex], SEXES[limited_to]} != {"F", "M"}
        assert table[sex, limited_to] == in_a_kernel(sex, limited_to) == possible
    assert table.dtype == np.bool_
