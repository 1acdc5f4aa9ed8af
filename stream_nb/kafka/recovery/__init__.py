"""How a worker rebuilds the model and the label stores, and the snapshots that shorten it."""
