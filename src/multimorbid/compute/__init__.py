"""The only package that knows about compilation, threads, memory and Dask."""

from multimorbid.compute.checkpoints import checkpoints_in, resumable
from multimorbid.compute.database import connect
from multimorbid.compute.jit import kernel
from multimorbid.compute.parts import Part, derive, map_shards, map_tasks, sum_over_shards
from multimorbid.compute.resources import current, one_blas_thread, using
from multimorbid.compute.rounding import to_digits

__all__ = [
    "Part",
    "checkpoints_in",
    "connect",
    "current",
    "derive",
    "kernel",
    "map_shards",
    "map_tasks",
    "one_blas_thread",
    "resumable",
    "sum_over_shards",
    "to_digits",
    "using",
]
