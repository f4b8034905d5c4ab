"""What outlives a process: labels, incidents and checkpoints, in SQLite or PostgreSQL."""
