"""An app's topics, and how a worker creates or joins them."""
