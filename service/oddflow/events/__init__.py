"""What sensors report: one table for each kind of event, and how events are put in order."""
