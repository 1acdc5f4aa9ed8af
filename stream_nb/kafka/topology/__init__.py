"""What an app is on a cluster: its topics, its manifest, and where each partition stands."""
