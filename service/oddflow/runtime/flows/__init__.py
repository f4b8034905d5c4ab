"""Events in a running service: into the journal however they come, and through the pipeline by one owner."""
