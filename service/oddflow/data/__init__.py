"""What every layer speaks of: schemas, records, flows, verdicts and incidents."""
