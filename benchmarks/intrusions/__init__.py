"""Whole intrusions: on real logs, and in a made-up Windows domain."""
