"""Judging a run's stored work again, and copying its trials with the new verdicts."""
