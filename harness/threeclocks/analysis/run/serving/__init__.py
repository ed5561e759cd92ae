"""How a run's models were served: their servers, their hardware, and their load."""
