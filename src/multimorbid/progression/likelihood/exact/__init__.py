"""Changes seen at their exact times."""
