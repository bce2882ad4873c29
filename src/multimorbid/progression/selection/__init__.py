"""Which edges the network has."""
