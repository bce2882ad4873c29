"""How far the clusters can be trusted: across halves of the people, across fits, and against published pairs."""
