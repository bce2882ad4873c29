"""Trajectories drawn from a network, and what is estimated from them."""
