"""What may leave of a fit of clusters."""
