"""A network as JSON, in the present format or an earlier one."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from multimorbid.errors import InputError, refuse_newer
from multimorbid.network.design import Design
from multimorbid.network.initial import InitialState
from multimorbid.network.network import TERMS, Network
from multimorbid.network.terms import Baseline, Interactions, Parents, Scores, Term, whenever_present
from multimorbid.network.windows import stage_count

FORMAT = 2


def to_json(network: Network) -> dict[str, Any]:
    """Lists, numbers and text, ready for `json.dump`."""
    content = {field.name: getattr(network, field.name) for field in fields(network)}
    content["uncertainty"] = {str(transition): _packed(root) for transition, root in network.uncertainty.items()}
    return {"format": FORMAT, **msgspec.to_builtins(content, enc_hook=lambda values: values.tolist())}


def from_json(content: Mapping[str, Any]) -> Network:
    try:
        refuse_newer("This model", content["format"], FORMAT)
        return _decoded(_from_format_1(content) if content["format"] == 1 else content)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"This is not a saved progression model, or it is damaged ({error}).") from None


def _from_format_1(content: Mapping[str, Any]) -> dict[str, Any]:
    """It had no windows, and one score: the number of conditions."""
    conditions = len(content["conditions"])
    terms = {
        "baseline": Baseline.of(np.array(content["baseline"])),
        "scores": Scores.of(np.array(content["burden"])[:, None], whenever_present(np.ones((1, conditions)), ())),
        "parents": Parents(content["transition"], content["effect"], content["parent"]),
        "interactions": Interactions.of(content["joint"], conditions),
    }
    return {**content, "windows": (), **{name: vars(term) for name, term in terms.items()}}


def _decoded(content: Mapping[str, Any]) -> Network:
    design, windows = msgspec.convert(content["design"], Design), tuple(map(float, content["windows"]))
    conditions = len(content["conditions"])
    # An empty list has forgotten its shape.
    shapes: dict[str, dict[str, tuple[int, ...]]] = {
        "scores": {"weights": (-1, conditions, stage_count(windows))},
        "parents": {"coefficients": (-1, len(design.modifier_names) + len(windows))},
        "interactions": {"coefficients": (-1, 1), "members": (-1, conditions)},
    }
    initial = content["initial"] and InitialState(
        **{name: np.array(content["initial"][name], np.int64) for name in ("order", "parent", "child")},
        **{name: np.array(content["initial"][name], float) for name in ("baseline", "weight")},
    )
    parts: dict[str, Any] = {name: _term(kind, content[name], shapes.get(name, {})) for name, kind in TERMS.items()}
    parts |= {name: tuple(content[name]) for name in ("conditions", "labels", "sex")}
    return Network(
        **parts,
        design=design,
        windows=windows,
        possible=np.array(content["possible"], bool),
        uncertainty={int(transition): _unpacked(**root) for transition, root in content["uncertainty"].items()},
        initial=initial,
    )


def _term(kind: type[Term], content: Mapping[str, Any], shapes: dict[str, tuple[int, ...]]) -> Term:
    values = dict(content)
    for field in fields(kind):
        if field.type is np.ndarray:
            array = np.array(content[field.name], np.int64 if field.name in kind.whole_numbers else float)
            values[field.name] = array.reshape(shapes.get(field.name, array.shape))
    return kind(**values)


def coarsened(root: np.ndarray) -> np.ndarray:
    """A covariance's root to the few digits with which it is saved."""
    return _unpacked(**_packed(root))


def _packed(root: np.ndarray) -> dict[str, list[Any]]:
    scale = np.array([float(f"{size:.{1 if size > 0.2 else 2}g}") for size in np.abs(root).max(axis=1)])
    steps = root / np.where(scale > 0, scale, 1.0)[:, None] * 1000
    # Packing twice must change nothing, so each row's largest entry becomes its scale exactly.
    steps *= 1000 / np.maximum(np.abs(steps).max(axis=1, keepdims=True), 1.0)
    return {"scale": scale.tolist(), "thousandths": np.rint(steps[np.tril_indices(len(root))]).astype(int).tolist()}


def _unpacked(scale: list[float], thousandths: list[int]) -> np.ndarray:
    root = np.zeros((len(scale), len(scale)))
    root[np.tril_indices(len(scale))] = thousandths
    return root * np.array(scale)[:, None] / 1000
