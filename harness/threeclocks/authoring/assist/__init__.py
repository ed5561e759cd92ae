"""Models that work on mined tasks: one writes their instructions, and one tries them."""
