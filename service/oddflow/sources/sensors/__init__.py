"""Zeek and Suricata logs: rows to connections, and connections to the 41 features."""
