"""A pipeline that cleans batches of records, one stage after another."""
