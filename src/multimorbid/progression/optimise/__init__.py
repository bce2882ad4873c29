"""Maximise a likelihood, with or without the group lasso."""
