-- Marks for the spans that a rejudged run takes over, and for the trials of a run's extensions.

ALTER TABLE _store.spans ADD COLUMN copied BOOLEAN;
ALTER TABLE _store.spans ADD COLUMN extension INTEGER;
ALTER TABLE _store.spans ADD COLUMN drift_check BOOLEAN;

-- A trial of another harness for which no time was given.
ALTER TABLE _store.spans ADD COLUMN untimed BOOLEAN;

-- Each file that `logs` has looked at, as it was then. Paths and ids are stored only as digests.
CREATE TABLE _store.log_files (
    run_id VARCHAR NOT NULL,
    places VARCHAR NOT NULL,
    size_bytes BIGINT NOT NULL,
    modified_ns BIGINT NOT NULL,
    with_content BOOLEAN NOT NULL,
    source VARCHAR,
    thread_id VARCHAR,
    parent_id VARCHAR,
    issues VARCHAR NOT NULL
);

-- On the copy of a trial that got its verdict when its run was resumed: that trial's id.
ALTER TABLE _store.spans ADD COLUMN judged_later VARCHAR;
