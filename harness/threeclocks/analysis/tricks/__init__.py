"""Whether an arm's tricks were used and paid, and what a cascade of two arms would give."""
