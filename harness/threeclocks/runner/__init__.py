"""Running trials, and writing their spans."""
