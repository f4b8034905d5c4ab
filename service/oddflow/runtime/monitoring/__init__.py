"""What the service measures about itself: counters, rates, drift, and their Prometheus form."""
