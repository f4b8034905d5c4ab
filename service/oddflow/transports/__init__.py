"""The ways in and out of a running service: HTTP, JetStream, and their clients."""
