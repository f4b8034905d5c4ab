"""What outlives a process: incidents, labels and the journal in SQL, and events in Parquet."""
