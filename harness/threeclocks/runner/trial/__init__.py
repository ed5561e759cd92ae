"""One trial: its attempts, what it asks of its agent, and its limits."""
