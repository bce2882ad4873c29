"""From the text of a formula to its terms. What each factor becomes is decided later, from the data."""

import ast
import re
from collections.abc import Collection
from difflib import get_close_matches
from itertools import combinations
from typing import Literal, NamedTuple

from multimorbid.errors import InputError
from multimorbid.network.expressions import FUNCTIONS

Shape = Literal["bare", "line", "levels", "spline", "polynomial", "bands"]
_SHAPES: dict[str, Shape] = {
    "C": "levels",
    "factor": "levels",
    "poly": "polynomial",
    "bands": "bands",
    **dict.fromkeys(("spline", "bs", "cr", "ns"), "spline"),
    **dict.fromkeys(("I", "scale", "center"), "line"),
}


class Request(NamedTuple):
    """A factor as the user wrote it."""

    name: str
    variable: str
    shape: Shape = "bare"
    expression: str = "x"
    arguments: tuple[float, ...] = ()


Terms = list[tuple[Request, ...]]


def parse(formula: str, variables: Collection[str], dot: Collection[str]) -> Terms:
    """The terms but the intercept, each after those that it contains. A dot stands for the variables in `dot`."""
    everything = "(" + (" + ".join(f"`{name}`" for name in dot) or "1") + ")"
    formula = re.sub(r"(?<![\w.`])\.(?![\w.`])", lambda _: everything, formula)
    terms = [tuple(_request(text, variables) for text in term) for term in _split(formula)]
    return closed(terms)


def closed(terms: Terms) -> Terms:
    """The terms with all that they contain, once each: an interaction means nothing without its main effects."""
    contained = (part for term in terms for size in range(len(term)) for part in combinations(term, size + 1))
    return sorted({frozenset(term): term for term in contained}.values(), key=len)


def _split(formula: str) -> list[list[str]]:
    from formulaic import Formula, SimpleFormula  # Only now, since it takes a second and the defaults need no parsing.
    from formulaic.errors import FormulaicError

    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"Cannot read the formula {formula!r}: {str(error).splitlines()[0]}") from None
    if not isinstance(parsed, SimpleFormula):
        raise InputError(f"Give only the right-hand side of {formula!r}, such as 'age + sex'.")
    return [[factor.expr for factor in term.factors] for term in parsed if term.degree]


def _request(text: str, variables: Collection[str]) -> Request:
    if text in variables or not re.search(r"[()*/<>=+-]", text):
        variable = _known(text, variables)
        return Request(variable, variable)
    quoted = list(dict.fromkeys(re.findall(r"`([^`]*)`", text)))
    try:
        body = ast.parse(re.sub(r"`([^`]*)`", lambda name: f"_{quoted.index(name[1])}", text), mode="eval").body
        shape: Shape = "line"
        arguments: tuple[float, ...] = ()
        if isinstance(body, ast.Call) and (function := ast.unparse(body.func)) in _SHAPES:
            given = [*body.args[1:], *(keyword.value for keyword in body.keywords)]
            shape, arguments = _SHAPES[function], tuple(float(ast.literal_eval(value)) for value in given)
            body = body.args[0]
    except (SyntaxError, ValueError, TypeError, IndexError):
        raise InputError(f"Cannot read the term {text!r}. Its options must be numbers, as in spline(x, 4).") from None
    aliases = {f"_{place}": name for place, name in enumerate(quoted)}
    calls = [node.func for node in ast.walk(body) if isinstance(node, ast.Call)]
    for call in calls:
        if ast.unparse(call).removeprefix("np.") not in FUNCTIONS:
            known = ", ".join([*_SHAPES, *FUNCTIONS])
            raise InputError(f"The term {text!r} calls {ast.unparse(call)}. A formula may use: {known}.")
    called = {id(node) for call in calls for node in ast.walk(call)}
    names = [node for node in ast.walk(body) if isinstance(node, ast.Name) and id(node) not in called]
    used = {_known(aliases.get(node.id, node.id), variables) for node in names}
    if len(used) != 1:
        raise InputError(f"The term {text!r} must use one variable. Use ':' for a product, or add it as a column.")
    for node in names:
        node.id = "x"
    return Request(text, used.pop(), shape, ast.unparse(body).replace("np.", ""), arguments)


def _known(name: str, variables: Collection[str]) -> str:
    if name in variables:
        return name
    if len(alike := [variable for variable in variables if variable.lower() == name.lower()]) == 1:
        return alike[0]
    if name in ("age", "entry_age", "year"):
        lack = "dates of birth" if name == "year" else "ages"
        raise InputError(f"The formula uses {name}, but the cohort has no {lack}. Leave it out of --covariates.")
    nearest = ", ".join(get_close_matches(name, variables, n=10, cutoff=0)) or "none"
    raise InputError(f"The formula uses {name!r}, which the cohort lacks. It has: {nearest}.")
