"""Which conditions come together, in what order, and what is likely next."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `multimorbid --help` loads no numerical library.
_HOMES = {
    "read": "sources",
    "Records": "records",
    "Cohort": "cohort",
    "describe": "description",
    "follow": "prognosis",
    "project": "projection",
    "TemporalNMF": "clusters",
    "FunctionalCTBN": "progression",
    "ClassicCTBN": "progression",
    "evaluate": "evaluation",
    "Study": "stages",
    "using": "compute",
    "InputError": "errors",
}
_SUBPACKAGES = ("simulation", "report")
__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"multimorbid.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"multimorbid.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("multimorbid")
    raise AttributeError(f"module 'multimorbid' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
