"""Offline training: from batches of records to a bundle."""
