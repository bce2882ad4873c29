"""What may leave of an evaluation."""
