-- +goose Up
-- A record that a merge has retired stays, as an alias of the one that absorbed it.
ALTER TABLE patients ADD COLUMN merged_into uuid REFERENCES patients CHECK (merged_into <> id);
CREATE INDEX patients_merged ON patients (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX observations_successor ON observations (replaces) WHERE replaces IS NOT NULL;

CREATE TABLE senders (
    name     text PRIMARY KEY,
    settings json NOT NULL
);

-- A null measure means that nobody has mapped the code, and an empty one that it is ignored.
CREATE TABLE sender_codes (
    sender    text NOT NULL,
    system    text NOT NULL,
    code      text NOT NULL,
    label     text NOT NULL DEFAULT '',
    measure   text,
    seen      bigint NOT NULL DEFAULT 0,
    last_seen timestamptz,
    PRIMARY KEY (sender, system, code)
);

CREATE TABLE inbound_messages (
    id          uuid PRIMARY KEY,
    format      text NOT NULL,
    sender      text NOT NULL,
    role        text NOT NULL,
    control_id  text NOT NULL,
    event       text NOT NULL,
    fingerprint bytea NOT NULL,
    raw         bytea NOT NULL,
    received_at timestamptz NOT NULL,
    repeats     integer NOT NULL DEFAULT 0,
    status      text NOT NULL CHECK (status IN ('applied', 'held', 'refused')),
    notes       text[] NOT NULL DEFAULT '{}',
    -- What a held message waits for: record numbers and codes. It is due when one of them has come.
    awaits      text[] NOT NULL DEFAULT '{}',
    due         boolean NOT NULL DEFAULT false,
    UNIQUE (sender, fingerprint)
);
CREATE INDEX inbound_messages_awaits ON inbound_messages USING gin (awaits) WHERE status = 'held';
CREATE INDEX inbound_messages_due ON inbound_messages (id) WHERE due;
CREATE INDEX inbound_messages_unsettled ON inbound_messages (status, id) WHERE status <> 'applied';

-- Ties each HL7 result to its reading, so that a later version can replace it.
CREATE TABLE result_versions (
    encounter_id   uuid NOT NULL,
    series         bytea NOT NULL,
    at             timestamptz NOT NULL,
    collected_at   timestamptz NOT NULL,
    issued_at      timestamptz NOT NULL,
    stage          integer NOT NULL,
    -- Null for a withdrawal that came before its result.
    observation_id uuid,
    PRIMARY KEY (encounter_id, series, at)
);

-- The readings that came in one Observation, whose id is that of the first.
CREATE TABLE fhir_results (
    id        uuid PRIMARY KEY,
    readings  uuid[] NOT NULL,
    status    text NOT NULL,
    issued_at timestamptz NOT NULL
);

CREATE TABLE fhir_identifiers (
    resource_type text NOT NULL,
    value         text NOT NULL,
    system        text NOT NULL,
    resource_id   uuid NOT NULL,
    PRIMARY KEY (resource_type, value, system, resource_id)
);
CREATE INDEX fhir_identifiers_resource ON fhir_identifiers (resource_id);
CREATE INDEX encounters_by_visit ON encounters (visit) WHERE visit <> '';
