"""Swap, keep or undecided: the rule, its confidence level, its words, and the next step."""
