-- Marks for the spans that a rejudged run takes over, and for the trials of a run's extensions.

ALTER TABLE _store.spans ADD COLUMN copied BOOLEAN;
ALTER TABLE _store.spans ADD COLUMN extension INTEGER;
ALTER TABLE _store.spans ADD COLUMN drift_check BOOLEAN;

-- A trial of another harness for which no time was given.
ALTER TABLE _store.spans ADD COLUMN untimed BOOLEAN;
