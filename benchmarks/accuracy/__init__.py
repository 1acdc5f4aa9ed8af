"""How many errors stream-nb and its peers make: `python -m benchmarks.accuracy --help`."""
