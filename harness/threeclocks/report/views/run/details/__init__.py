"""The tables that explain a run's leading figures."""
