"""Between the detector and the analyst: incidents, labels, the audit sample and the review queue."""
