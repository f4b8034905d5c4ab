"""What is derived from a stream of flows: the 41 features, and summaries of each host."""
