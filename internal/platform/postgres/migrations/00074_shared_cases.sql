-- +goose Up
ALTER TABLE cases
    -- The same in the case of each group that failed on one Kafka record.
    ADD COLUMN record_id uuid NOT NULL GENERATED ALWAYS AS (CASE WHEN record_partition < 0 THEN id ELSE encode(substr(sha256(
        decode(topic, 'escape') || int4send(record_partition) || int8send(record_offset) || timestamptz_send(record_time) || coalesce(value, '')
    ), 1, 16), 'hex')::uuid END) STORED,
    ADD COLUMN retry_failed boolean NOT NULL DEFAULT false,
    ADD COLUMN retried_at timestamptz,
    ADD COLUMN decision_id uuid,
    ADD COLUMN decided_at timestamptz,
    -- The decision was meant for every group, and so for one that parks the record later.
    ADD COLUMN decided_for_record boolean NOT NULL DEFAULT false,
    -- The decision named another group's case.
    ADD COLUMN decided_with_another boolean NOT NULL DEFAULT false,
    -- Rises only with operators' decisions and corrections, so that one operator cannot overwrite another's unseen.
    ADD COLUMN operator_version integer NOT NULL DEFAULT 0;
CREATE INDEX cases_by_record ON cases (record_id);

ALTER TABLE case_corrections ADD COLUMN only_this_group boolean NOT NULL DEFAULT false;

UPDATE cases SET retry_failed = true WHERE closed_at IS NULL AND retries > 0 AND (status = 'waiting' OR decided_by = '');

-- A case's correction_id was set only by a retry that named it. It is now the correction that any retry uses.
UPDATE cases SET correction_id = latest.id
FROM (SELECT DISTINCT ON (k.record_id) k.record_id, c.id FROM case_corrections c JOIN cases k ON k.id = c.case_id ORDER BY k.record_id, c.id DESC) latest
WHERE cases.record_id = latest.record_id AND cases.closed_at IS NULL AND cases.correction_id IS NULL;

-- What each decision did to each kind of case, for that kind's workflow to tell. A large decision has several rows.
CREATE TABLE case_decisions (
    number         bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    decision_id    uuid NOT NULL,
    consumer_group text NOT NULL,
    topic          text NOT NULL,
    cause_code     text NOT NULL,
    verdict        text NOT NULL,
    decided_by     text NOT NULL,
    decided_at     timestamptz NOT NULL,
    cases          integer NOT NULL,
    corrected      integer NOT NULL,
    -- The decision changed other groups' cases too, or was made about them.
    shared         boolean NOT NULL
);
CREATE INDEX case_decisions_by_kind ON case_decisions (consumer_group, topic, cause_code, decided_at);
