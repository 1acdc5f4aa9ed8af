"""What is stored: packets, their versions, and snapshots on disk."""
