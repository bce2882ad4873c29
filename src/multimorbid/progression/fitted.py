"""What both estimators offer once they hold a network."""

from collections.abc import Mapping
from typing import Any, Self, cast

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from multimorbid.errors import InputError
from multimorbid.inference import Queries
from multimorbid.network import Network, from_json, to_json
from multimorbid.settings.base import Settings

_NOT_SAVED = ("network_", "cohort_digest_")


class FittedNetwork(Queries, BaseEstimator):
    network_: Network
    edges_: pd.DataFrame
    cohort_digest_: str
    """Tells `evaluate` which cohort the model must not be judged on."""

    @classmethod
    def holding(cls, network: Network) -> Self:
        model = cls()
        model.network_, model.edges_ = network, network.edges
        return model

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """A saved model, with the settings, tables and other results that were saved with it."""
        model = cls.holding(from_json(content))
        try:
            settings = {
                name: value for name, value in content.get("settings", {}).items() if name in model.get_params()
            }
            model.set_params(**cast(Settings, cls(**settings)).checked())
            found = {name: _frame(**table) for name, table in content.get("tables", {}).items()}
            found |= content.get("results", {})
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"This saved model's settings or tables are damaged ({error}).") from None
        for name, value in found.items():
            setattr(model, f"{name}_", tuple(value) if name == "windows" else value)
        return model

    def to_dict(self) -> dict[str, Any]:
        """Its counts are exact. The model that a study writes to results/ has passed disclosure control."""
        found = {name[:-1]: value for name, value in vars(self).items() if name[-1] == "_" and name not in _NOT_SAVED}
        return saved_form(self.network_, cast(Settings, self), found)

    @property
    def _repr_html_(self) -> Any:
        if not hasattr(self, "edges_"):
            return super()._repr_html_
        return lambda: f"<p>A {repr(self.network_)[1:-1]}</p>{self.edges_.to_html(index=False, max_rows=30)}"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def saved_form(network: Network, settings: Settings, found: Mapping[str, Any]) -> dict[str, Any]:
    """What `from_dict` reads. `found` holds tables and plain values, named as attributes less the last underscore."""
    tables = {name: _columns(value) for name, value in found.items() if isinstance(value, pd.DataFrame)}
    results = {name: value for name, value in found.items() if name not in tables}
    plain = msgspec.json.decode(
        msgspec.json.encode([settings.checked(), results], enc_hook=lambda value: value.tolist())
    )
    return to_json(network) | {"settings": plain[0], "tables": tables, "results": plain[1]}


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    """JSON has no NaN or infinity, so one becomes null and the other text."""
    cells = table.astype(object).where(table.notna(), None)
    cells = cells.mask(table.isin([np.inf]), "inf").mask(table.isin([-np.inf]), "-inf")
    return {"types": table.dtypes.astype(str).to_dict(), "columns": cells.to_dict("list")}


def _frame(types: Mapping[str, str], columns: Mapping[str, list[Any]]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(values, dtype=object).astype(types[name]) for name, values in columns.items()})
