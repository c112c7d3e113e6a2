-- +goose Up
-- A case is a message that one group could not handle. Its bytes stay bytes, and never change: they may be what is wrong with it.
CREATE TABLE cases (
    id               uuid PRIMARY KEY,
    number           bigint NOT NULL GENERATED ALWAYS AS IDENTITY UNIQUE,
    consumer_group   text NOT NULL,
    topic            text NOT NULL,
    -- Both are -1 for a message that was never on the broker.
    record_partition integer NOT NULL,
    record_offset    bigint NOT NULL,
    record_time      timestamptz NOT NULL,
    key              bytea,
    value            bytea,
    -- An object whose values are base64.
    headers          json NOT NULL,
    encounter_id     uuid,
    cause_code       text NOT NULL,
    cause            text NOT NULL,
    status           text NOT NULL,
    -- Attempts came before parking, and retries after it.
    attempts         integer NOT NULL,
    retries          integer NOT NULL DEFAULT 0,
    -- Rises with each change, so that a retry in progress cannot overwrite an operator's decision.
    version          integer NOT NULL DEFAULT 0,
    parked_at        timestamptz NOT NULL,
    retry_at         timestamptz,
    closed_at        timestamptz,
    decided_by       text NOT NULL DEFAULT '',
    reason           text NOT NULL DEFAULT '',
    correction_id    uuid
);
CREATE INDEX cases_open ON cases (consumer_group, topic, cause_code, retry_at) WHERE closed_at IS NULL;
CREATE INDEX cases_encounter ON cases (encounter_id) WHERE closed_at IS NULL AND encounter_id IS NOT NULL;

CREATE TABLE case_corrections (
    id         uuid PRIMARY KEY,
    case_id    uuid NOT NULL REFERENCES cases,
    key        bytea,
    value      bytea,
    headers    json NOT NULL,
    created_by text NOT NULL,
    reason     text NOT NULL,
    created_at timestamptz NOT NULL
);
CREATE INDEX case_corrections_case ON case_corrections (case_id);
