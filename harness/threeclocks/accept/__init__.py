"""Judging an agent's work by its task's acceptance criteria."""
