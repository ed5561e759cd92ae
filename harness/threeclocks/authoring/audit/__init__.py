"""Finds what makes a mined task unfair or too easy, without a model."""
