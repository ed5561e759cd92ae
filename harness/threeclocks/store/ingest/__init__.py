"""Other tools' traces, logs and results, rewritten as trials that every report can read."""
