"""What the database holds: its runs, what was added to it, and a query's rows."""
