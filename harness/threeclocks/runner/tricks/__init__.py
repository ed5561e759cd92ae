"""What an arm adds to our agent: a file for each trick, behind the seam in `trick.py`."""
