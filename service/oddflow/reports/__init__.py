"""Incidents for people and other programs: in a terminal, as a page, and as CSV or ECS."""
