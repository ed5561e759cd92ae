"""The judge of a run's rubrics: opening it, and giving it the work that was kept for it."""
