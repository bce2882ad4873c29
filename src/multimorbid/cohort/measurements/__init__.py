"""From rows of measurements to each person's readings: one pass to see what there is, a plan, and then each shard."""
