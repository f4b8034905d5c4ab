"""An engine that stays running: with its state, counters and webhook, and with no transport."""
