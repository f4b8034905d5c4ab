"""The HTTP transport: a gate, raw handlers for scoring, and FastAPI for the rest."""
