"""Spans of time, in seconds."""

HOUR, DAY = 3600.0, 86400.0
