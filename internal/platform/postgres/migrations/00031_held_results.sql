-- +goose Up
-- The rows of a message that are not on a chart, or that only their sender calls critical, in the sender's own words.
CREATE TABLE held_results (
    id           uuid PRIMARY KEY,
    message_id   uuid NOT NULL REFERENCES inbound_messages ON DELETE CASCADE,
    position     integer NOT NULL,
    -- Null while the patient has no stay for it.
    encounter_id uuid,
    -- The same for every version of the result.
    result_key   bytea NOT NULL,
    cause        text NOT NULL CHECK (cause IN ('unmapped', 'unreadable', 'ignored', 'flagged', 'not_admitted')),
    reason       text NOT NULL,
    code         text NOT NULL,
    label        text NOT NULL,
    value        text NOT NULL,
    unit         text NOT NULL,
    flag         text NOT NULL,
    stated_time  text NOT NULL,
    effective_at timestamptz,
    critical     boolean NOT NULL,
    -- A superseded row stays, with the stage and issue of what replaced it, so that nothing brings it back.
    superseded   boolean NOT NULL,
    stage        integer NOT NULL,
    issued_at    timestamptz NOT NULL,
    held_at      timestamptz NOT NULL,
    -- When the operator was told of it.
    told_at      timestamptz,
    UNIQUE (message_id, position)
);
CREATE INDEX held_results_versions ON held_results (result_key);
CREATE INDEX held_results_stay ON held_results (encounter_id, id) WHERE NOT superseded;
CREATE INDEX held_results_critical ON held_results (encounter_id, id) WHERE critical AND NOT superseded;

-- Whether an alert about a reading that is not scored may be open, so that other readings need not look.
ALTER TABLE encounters ADD COLUMN unscored_alert boolean NOT NULL DEFAULT false;

-- Every reading of a backfill stay is now history. One that has lately had live readings is a patient in a bed, who must go on paging.
UPDATE encounters SET backfill = false WHERE id IN (
    SELECT DISTINCT ON (e.patient_id) e.id FROM encounters e
    WHERE e.backfill AND e.status = 'active' AND e.last_heard_at > now() - interval '7 days'
      AND NOT EXISTS (SELECT FROM encounters live WHERE live.patient_id = e.patient_id AND live.status = 'active' AND NOT live.backfill)
    ORDER BY e.patient_id, e.last_heard_at DESC);
