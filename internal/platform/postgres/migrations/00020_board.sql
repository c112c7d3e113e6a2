-- +goose Up
CREATE TABLE sessions (
    token_hash bytea PRIMARY KEY,
    name       text NOT NULL,
    role       text NOT NULL,
    -- Activity moves idle_until on, but never past ends_at.
    idle_until timestamptz NOT NULL,
    ends_at    timestamptz NOT NULL
);

-- What people did to a stay, without the reads and the stream of readings around it.
CREATE INDEX audit_entries_deeds ON audit_entries (encounter_id, id)
WHERE encounter_id IS NOT NULL AND action NOT LIKE '%.read' AND action <> 'observation.record';

CREATE INDEX alerts_notices ON alerts (id) WHERE encounter_id IS NULL AND ended_at IS NULL;
