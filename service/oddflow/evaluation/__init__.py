"""Measuring detectors on labelled records. The service imports none of it."""
