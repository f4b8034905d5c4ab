"""Sensors' logs: lines to rows, rows to columns, and columns to events."""
