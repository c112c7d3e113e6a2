-- +goose Up
-- A case is a record that one group could not handle. Its bytes stay bytes: they may be what is wrong with it.
CREATE TABLE cases (
    id               uuid PRIMARY KEY,
    consumer_group   text NOT NULL,
    topic            text NOT NULL,
    record_partition integer NOT NULL,
    record_offset    bigint NOT NULL,
    key              bytea,
    value            bytea,
    headers          json NOT NULL,
    encounter_id     uuid,
    cause_code       text NOT NULL,
    cause            text NOT NULL,
    status           text NOT NULL,
    attempts         integer NOT NULL,
    parked_at        timestamptz NOT NULL
);
