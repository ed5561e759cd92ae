"""Before a run: what it could detect, and what it is likely to cost and take."""
