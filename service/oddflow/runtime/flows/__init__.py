"""Flows, however they come, to host incidents: the intake, a journal, and one owner who judges it."""
