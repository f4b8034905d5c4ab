"""Finding what hosts do: detection on the benchmark site, what escapes, and speed."""
