"""What agents' own logs show: where the time went, and what would save the most."""
