"""The parts of the data of a run, which `records.py` reads together for its report."""
