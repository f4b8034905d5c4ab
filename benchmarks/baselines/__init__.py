"""What oddflow is timed against."""
