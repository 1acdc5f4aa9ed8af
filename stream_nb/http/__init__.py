"""HTTP: predictions, labels, metrics and the dashboard, beside a stream or on their own."""
