"""From onsets to the weights of each cluster: the two objectives, and the choice of rank."""
