"""What a network predicts: exactly where that is cheap, and otherwise by equations or by sampling."""

from multimorbid.inference.batch import risks_of
from multimorbid.inference.inputs.question import horizons
from multimorbid.inference.people import People, people_at
from multimorbid.inference.queries import Predictor, Queries
from multimorbid.inference.sampling.cohorts import Futures, carry_forward

__all__ = ["Futures", "People", "Predictor", "Queries", "carry_forward", "horizons", "people_at", "risks_of"]
