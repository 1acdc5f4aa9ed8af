"""The public classifiers: each model behind the calls of a river classifier."""
