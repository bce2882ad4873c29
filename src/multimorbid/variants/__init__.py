"""Sensitivity analyses: the saved cohort narrowed, and the main analysis's settings changed."""
