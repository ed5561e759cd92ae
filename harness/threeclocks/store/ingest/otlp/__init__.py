"""Spans on their way in: from OTLP files to trials that every report can read."""
