-- +goose Up
-- Set while the patient is off the ward. Those who already are get the usual four hours from now.
ALTER TABLE encounters ADD COLUMN off_ward_until timestamptz;
UPDATE encounters e SET off_ward_until = now() + interval '4 hours'
WHERE e.status = 'active'
  AND (SELECT (s.settings ->> 'off_ward')::boolean FROM encounter_settings s WHERE s.encounter_id = e.id ORDER BY s.seq DESC LIMIT 1);
CREATE INDEX encounters_off_ward ON encounters (off_ward_until) WHERE off_ward_until IS NOT NULL;
