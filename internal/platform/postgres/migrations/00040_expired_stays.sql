-- +goose Up
-- What is left of a stay that was removed: enough to finish removing it, and to know its events if they come again.
CREATE TABLE expired_stays (
    encounter_id     uuid PRIMARY KEY,
    patient_id       uuid NOT NULL,
    -- The stay's last change.
    seq              bigint NOT NULL,
    -- The reminders to sign its summary have a subject of their own, and nothing else leads from the stay to them.
    reminder_subject uuid NOT NULL UNIQUE,
    reminders        uuid[] NOT NULL,
    -- What is deleted next. See retention.step.
    next_step        text NOT NULL CHECK (next_step IN ('identifiers', 'readings', 'documents', 'done'))
);
CREATE INDEX expired_stays_patient ON expired_stays (patient_id);
CREATE INDEX expired_stays_unfinished ON expired_stays (next_step, encounter_id) WHERE next_step <> 'done';

CREATE INDEX summary_reminders_stay ON summary_reminders (encounter_id);
CREATE INDEX held_results_all_of_stay ON held_results (encounter_id) WHERE encounter_id IS NOT NULL;

-- An alert's history can be deleted only along with its stay.
CREATE OR REPLACE TRIGGER alert_history_append_only BEFORE UPDATE ON alert_history FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
CREATE FUNCTION has_expired(subject uuid) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM expired_stays WHERE encounter_id = subject OR reminder_subject = subject);
CREATE TRIGGER alert_history_kept BEFORE DELETE ON alert_history FOR EACH ROW
WHEN (NOT has_expired(OLD.subject_id)) EXECUTE FUNCTION refuse_rewrite();

-- The resources that were fetched for the report have been deleted.
ALTER TABLE reports ADD COLUMN pruned boolean NOT NULL DEFAULT false;

-- The stays in which a monitor's results may have lost their rows of versions.
CREATE TABLE pruned_stays (
    encounter_id uuid PRIMARY KEY REFERENCES encounters,
    finished     boolean NOT NULL DEFAULT false
);
