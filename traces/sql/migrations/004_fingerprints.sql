-- Every report reads its trials' fingerprints, which meant reading the attributes of all spans.

ALTER TABLE _store.spans ADD COLUMN fingerprints VARCHAR;

UPDATE _store.spans
SET fingerprints = attributes ->> '$."threeclocks.fingerprints"'
WHERE operation = 'trial';
