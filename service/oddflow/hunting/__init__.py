"""From events to findings, and from findings to incidents."""
