"""What may leave of a fitted network."""
