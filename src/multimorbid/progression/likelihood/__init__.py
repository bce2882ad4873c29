"""The log-likelihood of a structure, with its gradient and information, as sums over shards."""
