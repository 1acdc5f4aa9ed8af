"""The models that count features: `adaptive` and the textbook variants."""
