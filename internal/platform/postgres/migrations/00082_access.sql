-- +goose Up
-- The sites and wards that someone is limited to. Null is no limit.
ALTER TABLE users ADD COLUMN limited_to jsonb;
ALTER TABLE sessions ADD COLUMN limited_to jsonb;

-- One person's sight of one patient beyond their limit. It goes when the stay does, and the audit trail remains.
CREATE TABLE access_grants (
    id           uuid PRIMARY KEY,
    encounter_id uuid NOT NULL REFERENCES encounters ON DELETE CASCADE,
    person       text NOT NULL,
    role         text NOT NULL,
    grounds      text NOT NULL CHECK (grounds IN ('emergency', 'page')),
    reason       text NOT NULL,
    opened_at    timestamptz NOT NULL,
    ends_at      timestamptz NOT NULL,
    reviewed_at  timestamptz,
    reviewed_by  text NOT NULL DEFAULT '',
    review_note  text NOT NULL DEFAULT ''
);
CREATE INDEX access_grants_stay ON access_grants (encounter_id);
CREATE INDEX access_grants_person ON access_grants (person, ends_at);
CREATE INDEX access_grants_unreviewed ON access_grants (id) WHERE grounds = 'emergency' AND reviewed_at IS NULL;
