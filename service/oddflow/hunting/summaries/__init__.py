"""Summaries of what each home host does, kept in the traffic's own time and in bounded memory."""
