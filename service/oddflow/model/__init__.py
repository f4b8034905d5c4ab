"""The record detector, from the encoding to the bundle."""
