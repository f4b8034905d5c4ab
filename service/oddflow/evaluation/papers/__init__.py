"""The experiments of the two papers behind oddflow, rerun."""
