"""What may be done about missing covariates, other than giving them a term of their own."""
