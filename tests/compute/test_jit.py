"""The same seed gives the same bits, wherever the arrays lie in memory."""

import ast
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import multimorbid
from multimorbid.compute.sums import dot, total


def loops_that_write_and_add(source):
    """The lines of innermost loops, in kernels that may reorder sums, that write to an array and carry a sum."""
    for function in ast.walk(ast.parse(source)):
        if not any("vectorise=True" in ast.unparse(each) for each in getattr(function, "decorator_list", ())):
            continue
        for loop in (node for node in ast.walk(function) if isinstance(node, ast.For)):
            body = [node for statement in loop.body for node in ast.walk(statement)]
            if any(isinstance(node, ast.For | ast.While) for node in body):
                continue
            writes = any(isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) for node in body)
            if writes and carries_a_sum(loop, body):
                yield loop.lineno


def names_in(node):
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def carries_a_sum(loop, body):
    varying = names_in(loop.target)
    for node in body:
        if isinstance(node, ast.Assign):
            set_here = set().union(*(names_in(each) for each in node.targets if not isinstance(each, ast.Subscript)))
            if (set_here - varying) & names_in(node.value) and is_arithmetic(node.value):
                return True
            varying |= set_here
    sums = (node for node in body if isinstance(node, ast.AugAssign) and isinstance(node.op, ARITHMETIC))
    return any(not names_in(node.target) & varying and not is_a_count(node) for node in sums)


ARITHMETIC = ast.Add | ast.Sub | ast.Mult


def is_arithmetic(value):
    terms = value.elts if isinstance(value, ast.Tuple) else [value]
    return any(isinstance(term, ast.BinOp) and isinstance(term.op, ARITHMETIC) for term in terms)


def is_a_count(node):
    return ast.unparse(node.value) == "1"


@pytest.mark.parametrize(
    ("statement", "unsafe"),
    [("s += a[j]", True), ("s, t = s + a[j], t + 1", True), ("s[k] += a[j]", True), ("s[j] += a[j]", False)],
)
def test_the_check_knows_a_sum(statement, unsafe):
    source = f"@kernel(vectorise=True)\ndef f():\n for j in range(n):\n  b[j] = a[j]\n  {statement}"
    assert list(loops_that_write_and_add(source)) == [3] * unsafe


def test_no_reordered_loop_both_writes_and_adds():
    """`compute.kernel` says why."""
    paths = Path(multimorbid.__file__).parent.rglob("*.py")
    found = [f"{path}:{line}" for path in paths for line in loops_that_write_and_add(path.read_text("utf-8"))]
    assert not found


@given(st.integers(0, 200), st.sampled_from([np.float32, np.float64]))
def test_sums_are_right_at_any_alignment(length, dtype):
    values, results = np.random.default_rng(length).random((2, length)).astype(dtype), set()
    for offset in range(17):
        moved = np.empty((2, offset + length), dtype)[:, offset:]
        moved[:] = values
        results.add((total(moved[0]), dot(moved[0], moved[1])))
    (found,) = results
    assert found == pytest.approx((math.fsum(values[0]), math.fsum(values[0] * values[1])), rel=1e-5)
