"""Coding agents' own logs on their way in. Each agent's format is read by a module of its name."""
