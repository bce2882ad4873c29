"""What both estimators offer once they hold a network."""

from collections.abc import Mapping
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator

from multimorbid.inference import Queries
from multimorbid.network import Network, from_json, to_json


class FittedNetwork(Queries, BaseEstimator):
    network_: Network
    edges_: pd.DataFrame

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """A saved model, ready for queries. Its tables are in the study's results."""
        model = cls()
        model.network_ = from_json(content)
        return model

    def to_dict(self) -> dict[str, Any]:
        return to_json(self.network_)

    @property
    def _repr_html_(self) -> Any:
        if not hasattr(self, "edges_"):
            return super()._repr_html_
        return lambda: f"<p>A {repr(self.network_)[1:-1]}</p>{self.edges_.to_html(index=False, max_rows=30)}"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
