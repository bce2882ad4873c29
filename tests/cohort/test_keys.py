import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from multimorbid.cohort.keys import keys_of

pytestmark = pytest.mark.kernels


def literal_key(person):
    key = 0xCBF29CE484222325
    for byte in person.encode():
        key = (key ^ byte) * 0x100000001B3 % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        key = (key ^ key >> shift) * factor % 2**64
    return key


@given(st.lists(st.text(), min_size=1))
def test_keys_agree_with_the_literal_hash(persons):
    assert keys_of(pa.array(persons)[1:]).tolist() == [literal_key(person) for person in persons[1:]]


def test_consecutive_identifiers_get_uniform_keys():
    assert kstest(keys_of(pa.array(map(str, range(50_000)))) / 2.0**64, "uniform").pvalue > 0.01
