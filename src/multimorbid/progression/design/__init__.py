"""From formulas and a cohort to the columns and coefficients of a fit."""
