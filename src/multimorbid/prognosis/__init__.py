"""What follows one diagnosis: the risk of every outcome, and how much the diagnosis raises its rate."""

from multimorbid.prognosis.following import Prognosis, follow

__all__ = ["Prognosis", "follow"]
