"""Telling people: what is told, how each kind of receiver words and takes it, and sending from the outbox."""
