"""Exact inference, where rates depend on no time since an onset that is still to come."""
