"""The first tables of a study: who has how many conditions, which, in what order, and for how long."""

from multimorbid.description.describing import Description, describe

__all__ = ["Description", "describe"]
