"""Measurements behind the docs. Run them with `scripts/bench`."""
