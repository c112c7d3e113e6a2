-- +goose Up
-- The stay that a reminder to sign is about. The alert's subject is a hash, which leads back to nothing.
CREATE TABLE summary_reminders (
    subject_id   uuid PRIMARY KEY,
    encounter_id uuid NOT NULL REFERENCES encounters
);

INSERT INTO summary_reminders (subject_id, encounter_id)
SELECT DISTINCT a.subject_id, e.id
FROM alerts a JOIN encounters e ON e.id::text = substring(a.explanation ->> 'summary' FROM '[0-9a-f-]{36}')
WHERE a.rule = 'discharge_summary_unsigned' AND a.ended_at IS NULL;
