"""What reaches out: to a running service, to a growing log, and for the public data."""
