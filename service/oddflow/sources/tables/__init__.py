"""Text to batches of ready-made records: CSV, ARFF and JSON."""
