-- +goose Up
-- A default that is the same for every row is added without reading any.
ALTER TABLE scores ADD COLUMN updated_at timestamptz NOT NULL DEFAULT now();

-- A score that rescoring took away. If it has come back since, its row in scores is the one that counts.
CREATE TABLE removed_scores (
    encounter_id uuid NOT NULL,
    name         text NOT NULL,
    at           timestamptz NOT NULL,
    updated_at   timestamptz NOT NULL,
    PRIMARY KEY (encounter_id, name, at)
);

CREATE VIEW score_states AS
SELECT encounter_id, name, at, updated_at, (CASE WHEN complete THEN 'final' ELSE 'preliminary' END)::text AS status FROM scores
UNION ALL
SELECT r.encounter_id, r.name, r.at, r.updated_at, 'entered-in-error' FROM removed_scores r
WHERE NOT EXISTS (SELECT FROM scores s WHERE s.encounter_id = r.encounter_id AND s.name = r.name AND s.at = r.at OFFSET 0);

-- This stands in for an index on updated_at, which could not be built while intake waits. A row lists the scores that one
-- statement wrote or removed in the 100 microseconds from its slot. It is never rewritten, so some may have changed again.
CREATE TABLE score_changes (
    slot          timestamptz NOT NULL,
    name          text NOT NULL,
    encounter_ids uuid[] NOT NULL,
    times         timestamptz[] NOT NULL
);
CREATE INDEX score_changes_in_order ON score_changes (name, slot);

-- The scores that are stored already share one updated_at, and are in no list. This has at most one row.
CREATE TABLE unlisted_scores (updated_at timestamptz NOT NULL, last_encounter_id uuid NOT NULL);
INSERT INTO unlisted_scores SELECT now(), encounter_id FROM scores ORDER BY encounter_id DESC LIMIT 1;

-- When each alert last got a new version.
CREATE TABLE alert_updates (
    alert_id   uuid PRIMARY KEY REFERENCES alerts ON DELETE CASCADE,
    updated_at timestamptz NOT NULL
);
INSERT INTO alert_updates SELECT id, now() FROM alerts;
CREATE INDEX alert_updates_in_order ON alert_updates (updated_at, alert_id);
