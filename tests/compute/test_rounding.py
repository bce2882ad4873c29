import numpy as np

from multimorbid.compute import to_digits


def test_digits_are_those_that_python_would_write():
    random = np.random.default_rng(0)
    values = random.normal(size=5_000) * 10.0 ** random.integers(-40, 40, 5_000)
    values[:7] = 0, np.nan, np.inf, -np.inf, 1000, 0.001, 9.996
    digits = random.integers(1, 7, len(values))
    written = [float(f"{value:.{kept}g}") for value, kept in zip(values, digits, strict=True)]
    np.testing.assert_array_equal(to_digits(values, digits), written)
