"""Risks from deterministic equations, for networks of lasting conditions.

They follow, among those still alive, the chance that each condition has begun and how long ago. A rate is averaged over
the onsets that may have happened by then: over the scores together, and over each parent almost on its own.
"""

from multimorbid.inference.equations.blocks import blocks_of
from multimorbid.inference.equations.layout import layout_of, suits_equations
from multimorbid.inference.equations.stepping import solve_blocks

__all__ = ["blocks_of", "layout_of", "solve_blocks", "suits_equations"]
