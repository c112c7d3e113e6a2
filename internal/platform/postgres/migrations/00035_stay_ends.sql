-- +goose Up
-- ended_with is the change to the stay that ended an alert. One that is then raised again continues the first of its line.
ALTER TABLE alerts ADD COLUMN ended_with text NOT NULL DEFAULT '', ADD COLUMN continues uuid;

-- A person who resolves an alert may give the same words as their reason.
UPDATE alerts a SET ended_with = known.change
FROM (VALUES ('the patient was discharged', 'discharged'), ('the patient died', 'died'),
             ('the admission was cancelled', 'admission_cancelled'), ('the discharge was cancelled', 'discharge_cancelled')) known (words, change)
WHERE a.end_reason = known.words AND NOT EXISTS (
    SELECT FROM audit_entries d
    WHERE d.encounter_id = a.encounter_id AND d.action = 'alert.resolve' AND d.at = a.ended_at AND starts_with(d.detail, 'alert ' || a.id));

UPDATE alerts a SET continues = line.first_id
FROM (SELECT DISTINCT ON (later.id) later.id, earlier.id AS first_id
      FROM alerts earlier JOIN alerts later ON later.subject_id = earlier.subject_id AND later.rule = earlier.rule AND later.onset_at = earlier.onset_at
      WHERE earlier.ended_with <> '' AND later.id <> earlier.id AND later.created_at >= earlier.ended_at AND NOT later.historical
      ORDER BY later.id, earlier.created_at, earlier.id) line
WHERE line.id = a.id;

-- Where a call said that the patient was. The calls of open episodes are taken to have named the stay's own bed.
ALTER TABLE calls ADD COLUMN bed text NOT NULL DEFAULT '', ADD COLUMN discharged boolean NOT NULL DEFAULT false;
UPDATE calls c SET bed = CASE WHEN stay.status = 'active' THEN stay.bed ELSE '' END, discharged = stay.status <> 'active'
FROM episodes e JOIN encounters stay ON stay.id = e.encounter_id
WHERE e.id = c.episode_id AND e.closed_at IS NULL;

-- The stay that says where a stay's patient is now: itself, unless it has ended and they have been admitted again.
CREATE VIEW present_stays AS
SELECT stay.id AS encounter_id, coalesce(
    (SELECT live.id FROM encounters live
     WHERE stay.status <> 'active' AND live.patient_id = stay.patient_id AND live.status = 'active' AND NOT live.backfill
     ORDER BY live.admitted_at DESC LIMIT 1),
    stay.id)::uuid AS present_id
FROM encounters stay;
