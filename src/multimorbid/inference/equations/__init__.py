"""Risks from deterministic equations, for networks of lasting conditions.

They follow, among those still alive, the chance that each condition has begun and how long ago. A rate is averaged over
the onsets that may have happened by then: over the scores together, and over each parent almost on its own.
"""

from multimorbid.inference.equations.layout import layout_of, suits_equations
from multimorbid.inference.equations.schedule import schedule_of
from multimorbid.inference.equations.stepping import solve_equations

__all__ = ["layout_of", "schedule_of", "solve_equations", "suits_equations"]
