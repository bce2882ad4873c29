"""The living, carried forward by a fitted network: how many will have what."""

from multimorbid.projection.projecting import Projection, project

__all__ = ["Projection", "project"]
