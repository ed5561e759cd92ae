"""The criterion `rubric`: plain sentences that a model checks, after the other criteria."""
