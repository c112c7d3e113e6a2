-- +goose Up
-- Children and pregnant patients who are in hospital had no score, and an adult's limits. Their charts are
-- revised as for a corrected birth date, and a recheck that is due at once wakes each scorer without an event.
WITH revised AS (
    UPDATE encounters e SET seq = e.seq + 1
    FROM patients p
    WHERE p.id = e.patient_id AND e.status = 'active' AND NOT e.backfill
      AND (p.birth_date > e.admitted_at - interval '16 years' OR EXISTS (
          SELECT FROM encounter_settings s WHERE s.encounter_id = e.id AND (s.settings ->> 'pregnant')::boolean))
    RETURNING e.id, e.seq
), recorded AS (
    INSERT INTO chart_revisions (encounter_id, seq, revised_from) SELECT id, seq, '1900-01-01Z' FROM revised
)
UPDATE scorer_cursors SET recheck_at = now(), recheck_due = now() WHERE encounter_id IN (SELECT id FROM revised);
