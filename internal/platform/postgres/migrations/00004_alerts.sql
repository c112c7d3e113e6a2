-- +goose Up
-- A subject is an encounter or, where encounter_id is null, something else that can need a person.
CREATE TABLE episodes (
    id           uuid PRIMARY KEY,
    subject_id   uuid NOT NULL,
    encounter_id uuid,
    ward         text NOT NULL,
    audience     text NOT NULL,
    severity     text NOT NULL,
    last_summons integer NOT NULL,
    answered     integer NOT NULL,
    answered_at  timestamptz,
    answered_by  text NOT NULL,
    corrections  bigint[] NOT NULL,
    opened_at    timestamptz NOT NULL,
    closed_at    timestamptz
);
CREATE UNIQUE INDEX episodes_one_open ON episodes (subject_id) WHERE closed_at IS NULL;
CREATE INDEX episodes_encounter ON episodes (encounter_id);

CREATE TABLE summonses (
    episode_id uuid NOT NULL REFERENCES episodes,
    number     integer NOT NULL,
    reason     text NOT NULL,
    severity   text NOT NULL,
    alert_id   uuid NOT NULL,
    rule       text NOT NULL,
    set_at     timestamptz NOT NULL,
    set_seq    bigint NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (episode_id, number)
);

CREATE TABLE alerts (
    id              uuid PRIMARY KEY,
    subject_id      uuid NOT NULL,
    encounter_id    uuid,
    -- Where the subject was when the alert was raised.
    ward            text NOT NULL,
    rule            text NOT NULL,
    raiser          text NOT NULL,
    severity        text NOT NULL,
    level           integer NOT NULL,
    status          text NOT NULL,
    historical      boolean NOT NULL,
    pages           boolean NOT NULL,
    episode_id      uuid REFERENCES episodes,
    explanation     json NOT NULL,
    evidence        uuid[] NOT NULL,
    version         bigint NOT NULL,
    onset_at        timestamptz NOT NULL,
    better_since    timestamptz,
    better_peak     text NOT NULL,
    quiet_since     timestamptz,
    recovered_at    timestamptz,
    created_at      timestamptz NOT NULL,
    acknowledged_at timestamptz,
    acknowledged_by text NOT NULL,
    snoozed_until   timestamptz,
    snooze_reason   text NOT NULL,
    ended_at        timestamptz,
    ended_by        text NOT NULL,
    end_reason      text NOT NULL
);
CREATE UNIQUE INDEX alerts_one_open ON alerts (subject_id, rule, historical) WHERE ended_at IS NULL;
CREATE INDEX alerts_overdue ON alerts (subject_id) WHERE ended_at IS NULL AND raiser = 'rounds';
CREATE INDEX alerts_subject ON alerts (subject_id, id);
