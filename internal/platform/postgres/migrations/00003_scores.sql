-- +goose Up
-- These tables have no foreign keys: checking one would lock the encounter, which scorers never do.
CREATE TABLE scorer_cursors (
    encounter_id uuid NOT NULL,
    scorer       text NOT NULL,
    previous_seq bigint NOT NULL,
    applied_seq  bigint NOT NULL,
    PRIMARY KEY (encounter_id, scorer)
) WITH (fillfactor = 60);

CREATE TABLE scores (
    encounter_id uuid NOT NULL,
    name         text NOT NULL,
    at           timestamptz NOT NULL,
    total        integer,
    complete     boolean NOT NULL,
    detail       json COMPRESSION lz4 NOT NULL,
    PRIMARY KEY (encounter_id, name, at)
);

CREATE TABLE completed_rounds (
    encounter_id uuid NOT NULL,
    taken_at     timestamptz NOT NULL,
    due_at       timestamptz NOT NULL,
    ward         text NOT NULL,
    PRIMARY KEY (encounter_id, taken_at)
);
CREATE INDEX completed_rounds_time ON completed_rounds (taken_at);

-- One row for each live stay.
CREATE TABLE observation_rounds (
    encounter_id     uuid PRIMARY KEY,
    last_round_at    timestamptz,
    interval_seconds integer NOT NULL,
    due_at           timestamptz NOT NULL,
    paused           boolean NOT NULL DEFAULT false
);
CREATE INDEX observation_rounds_due ON observation_rounds (due_at) WHERE NOT paused;
