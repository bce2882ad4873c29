"""Tell links that are specific to two conditions from those that unseen liabilities, shared with others, explain."""
