"""Tell links that are specific to two conditions from those that unseen liabilities, shared with others, explain."""

from multimorbid.progression.liabilities.associations import Associations
from multimorbid.progression.liabilities.separation import Separation, separate

__all__ = ["Associations", "Separation", "separate"]
