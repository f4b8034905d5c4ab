"""The one way from events to incidents. `hunt`, `serve` and `consume` all come here."""
