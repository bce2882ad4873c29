"""Which clusters, and which conditions, go together and in what order."""
