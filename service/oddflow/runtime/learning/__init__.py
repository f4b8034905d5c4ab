"""A service that trains its own bundles: the sample, the training process, and its gate."""
