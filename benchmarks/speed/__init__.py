"""How fast stream-nb and its peers are: `python -m benchmarks.speed --help`."""
