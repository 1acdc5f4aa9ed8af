"""stream-nb beside its peers. Run these from a checkout, with the `bench` extra installed."""
