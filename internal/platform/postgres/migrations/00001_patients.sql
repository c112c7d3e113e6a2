-- +goose Up
CREATE TABLE users (
    id         uuid PRIMARY KEY,
    name       text NOT NULL,
    role       text NOT NULL,
    token_hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    revoked_at timestamptz
);
CREATE UNIQUE INDEX users_active_name ON users (name) WHERE revoked_at IS NULL;

CREATE TABLE audit_entries (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at             timestamptz NOT NULL,
    actor          text NOT NULL,
    role           text NOT NULL,
    action         text NOT NULL,
    encounter_id   uuid,
    patient_id     uuid,
    detail         text NOT NULL,
    correlation_id text NOT NULL
);
CREATE INDEX audit_entries_encounter ON audit_entries (encounter_id, id) WHERE encounter_id IS NOT NULL;
CREATE INDEX audit_entries_patient ON audit_entries (patient_id, id) WHERE patient_id IS NOT NULL;

CREATE TABLE idempotency_keys (
    actor        text NOT NULL,
    key          text NOT NULL,
    request_hash bytea NOT NULL,
    response     bytea NOT NULL,
    created_at   timestamptz NOT NULL,
    PRIMARY KEY (actor, key)
);

CREATE TABLE patients (
    id         uuid PRIMARY KEY,
    mrn        text NOT NULL,
    authority  text NOT NULL,
    name       text NOT NULL,
    birth_date date,
    created_at timestamptz NOT NULL,
    UNIQUE (mrn, authority)
);

-- Every change to an encounter rewrites its row, so the columns that change
-- with each reading stay out of indexes and the pages keep room for new versions.
CREATE TABLE encounters (
    id              uuid PRIMARY KEY,
    patient_id      uuid NOT NULL REFERENCES patients,
    visit           text NOT NULL,
    status          text NOT NULL CHECK (status IN ('active', 'discharged', 'cancelled')),
    ward            text NOT NULL,
    bed             text NOT NULL,
    backfill        boolean NOT NULL,
    admitted_at     timestamptz NOT NULL,
    discharged_at   timestamptz,
    disposition     text NOT NULL DEFAULT '',
    comfort_care    boolean NOT NULL DEFAULT false,
    seq             bigint NOT NULL DEFAULT 0,
    -- The latest clinical time of any reading.
    last_reading_at timestamptz,
    -- When a live reading, and one from a monitor, last arrived.
    last_heard_at   timestamptz,
    last_monitor_at timestamptz
) WITH (fillfactor = 60);
CREATE INDEX encounters_patient ON encounters (patient_id);
CREATE UNIQUE INDEX encounters_visit ON encounters (patient_id, visit) WHERE visit <> '' AND status <> 'cancelled';
CREATE INDEX encounters_active_ward ON encounters (ward) WHERE status = 'active';

CREATE TABLE encounter_moves (
    encounter_id uuid NOT NULL REFERENCES encounters,
    seq          bigint NOT NULL,
    at           timestamptz NOT NULL,
    ward         text NOT NULL,
    bed          text NOT NULL,
    PRIMARY KEY (encounter_id, seq)
);

CREATE TABLE encounter_settings (
    encounter_id uuid NOT NULL REFERENCES encounters,
    seq          bigint NOT NULL,
    effective_at timestamptz NOT NULL,
    settings     jsonb NOT NULL,
    set_by       text NOT NULL,
    ordered_by   text NOT NULL,
    reason       text NOT NULL,
    PRIMARY KEY (encounter_id, seq)
);

-- A row is never rewritten, except to end it. There is no foreign key because
-- intake holds the encounter's lock, and a check for each reading costs a query.
CREATE TABLE observations (
    id             uuid PRIMARY KEY,
    encounter_id   uuid NOT NULL,
    seq            bigint NOT NULL,
    measure        text NOT NULL,
    effective_at   timestamptz NOT NULL,
    number         numeric,
    code           text NOT NULL,
    comparator     text NOT NULL,
    reported_value text NOT NULL,
    reported_unit  text NOT NULL,
    source         text NOT NULL,
    flag           text NOT NULL,
    backfill       boolean NOT NULL,
    live           boolean NOT NULL,
    recorded_at    timestamptz NOT NULL,
    recorded_by    text NOT NULL,
    replaces       uuid,
    status         text NOT NULL DEFAULT 'current' CHECK (status IN ('current', 'amended', 'withdrawn')),
    ended_seq      bigint,
    ended_at       timestamptz,
    ended_by       text NOT NULL DEFAULT '',
    end_reason     text NOT NULL DEFAULT '',
    CHECK ((number IS NULL) = (code <> ''))
);
CREATE INDEX observations_change ON observations (encounter_id, seq);
CREATE INDEX observations_series ON observations (encounter_id, measure, effective_at);

-- A change that does more than add readings: scores from revised_from on are stale.
CREATE TABLE chart_revisions (
    encounter_id      uuid NOT NULL REFERENCES encounters,
    seq               bigint NOT NULL,
    revised_from      timestamptz NOT NULL,
    ended_observation uuid,
    PRIMARY KEY (encounter_id, seq)
);
