"""oddflow in the shapes that river and scikit-learn expect."""
