"""The models: counters, the variants that score them, and river estimators."""
