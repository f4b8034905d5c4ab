"""What a host can be found doing, one behaviour a file."""
