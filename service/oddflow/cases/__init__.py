"""Incidents to cases, and which of those notify."""
