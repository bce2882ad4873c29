"""From the weights to how strongly each person shows each cluster at each age."""
