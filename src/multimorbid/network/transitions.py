"""How the changes that a person can undergo are numbered."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numba.extending import register_jitable

DEATH = "death"


@register_jitable
def transition_of(node: Any, present: Any, conditions: int) -> Any:
    """The change open to a node that is `present` or not. The node after the last condition is death."""
    return node + conditions * (present | (node == conditions))


@dataclass(frozen=True)
class Transitions:
    """Each condition's onset, then each condition's remission, then death."""

    conditions: int

    def __len__(self) -> int:
        return self.death + 1

    @property
    def onsets(self) -> slice:
        return slice(0, self.conditions)

    @property
    def remissions(self) -> slice:
        return slice(self.conditions, self.death)

    @property
    def death(self) -> int:
        return 2 * self.conditions

    @property
    def node(self) -> np.ndarray:
        """For each transition, the condition that changes, or for death the number of conditions."""
        return self.spread(np.arange(self.conditions), self.conditions)

    @property
    def is_remission(self) -> np.ndarray:
        return self.joined(False, True, False)

    def spread(self, by_condition: np.ndarray, death: Any) -> np.ndarray:
        """A value for each transition, from one for each condition."""
        return self.joined(by_condition, by_condition, death)

    def joined(self, onsets: Any, remissions: Any, death: Any) -> np.ndarray:
        """Values for each kind of transition, laid side by side along the last axis."""
        rows = np.broadcast_shapes(np.shape(onsets)[:-1], np.shape(remissions)[:-1])
        widths = self.conditions, self.conditions, 1
        parts = zip((onsets, remissions, death), widths, strict=True)
        return np.concatenate([np.broadcast_to(values, (*rows, width)) for values, width in parts], axis=-1)

    def at_risk(self, present: np.ndarray, allowed: np.ndarray | bool = True) -> np.ndarray:
        """… × transitions, from … × conditions: which a person has, and which they can have."""
        present = np.asarray(present, bool)
        return self.joined(~present & allowed, present, True)

    def table(self, names: Any) -> pd.DataFrame:
        """child and transition ("onset" or "remission") of each. Death is an onset."""
        children = self.spread(np.array(names, object), np.array(DEATH, object))
        return pd.DataFrame({"child": children, "transition": np.where(self.is_remission, "remission", "onset")})
