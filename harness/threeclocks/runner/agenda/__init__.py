"""What one start of a run has to do: all of it, the rest of it, or an extension."""
