"""Scripts that are copied into mined tasks. They need only Python 3.8's standard library."""
