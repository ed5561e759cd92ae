"""One arm, followed over its runs."""
