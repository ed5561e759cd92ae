"""What an arm adds to its agent, read and checked."""
