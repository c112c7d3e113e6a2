-- +goose Up
-- One step of what a person did about a patient. A row with "withdraws" takes back that one, and repeats its step and choice.
-- There is no foreign key to the stay, since it would make a response wait for whoever has the stay locked.
CREATE TABLE responses (
    id           uuid PRIMARY KEY,
    encounter_id uuid NOT NULL,
    page_id      uuid,
    step         text NOT NULL,
    choice       text NOT NULL,
    note         text NOT NULL,
    actor        text NOT NULL,
    -- When it happened, which is never after it was recorded.
    at           timestamptz NOT NULL,
    recorded_at  timestamptz NOT NULL,
    -- It stopped the paging about some alert.
    answered     boolean NOT NULL,
    withdraws    uuid UNIQUE
);
CREATE INDEX responses_stay ON responses (encounter_id, recorded_at, id);
CREATE TRIGGER responses_append_only BEFORE UPDATE ON responses FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
CREATE TRIGGER responses_kept BEFORE DELETE ON responses FOR EACH ROW
WHEN (NOT has_expired(OLD.encounter_id)) EXECUTE FUNCTION refuse_rewrite();

-- Each step, with its withdrawal. A time that is absent is Go's zero time.
CREATE VIEW response_steps AS
SELECT r.id, r.encounter_id, r.page_id, r.step, r.choice, r.note, r.actor, r.at, r.recorded_at, r.answered,
       (w.id IS NOT NULL)::boolean AS withdrawn, coalesce(w.recorded_at, '0001-01-01Z')::timestamptz AS withdrawn_at,
       coalesce(w.actor, '')::text AS withdrawn_by, coalesce(w.note, '')::text AS withdrawn_because
FROM responses r LEFT JOIN LATERAL (SELECT x.id, x.recorded_at, x.actor, x.note FROM responses x WHERE x.withdraws = r.id LIMIT 1) w ON true
WHERE r.withdraws IS NULL;

-- What people wrote as they answered an alert or a page.
CREATE VIEW answer_notes AS
SELECT id, subject_id, at, actor, note FROM alert_history
WHERE note <> '' AND actor <> '' AND kind IN ('acknowledged', 'answered_earlier_version', 'noted');
CREATE INDEX alert_history_notes ON alert_history (subject_id, at) WHERE note <> '' AND actor <> '';

-- Neither table is rewritten, so this rises with every change to what a summary says of the response.
CREATE FUNCTION response_changes(stay uuid) RETURNS bigint LANGUAGE sql STABLE
RETURN (SELECT count(*) FROM responses WHERE encounter_id = stay) + (SELECT count(*) FROM answer_notes WHERE subject_id = stay);
ALTER TABLE discharge_summaries ADD COLUMN response_changes bigint NOT NULL DEFAULT 0;

CREATE INDEX page_requests_created ON page_requests (created_at);
