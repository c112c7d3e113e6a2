-- +goose Up
CREATE TABLE erasures (
    id           uuid PRIMARY KEY,
    patient_id   uuid NOT NULL UNIQUE,
    requested_at timestamptz NOT NULL,
    requested_by text NOT NULL,
    reason       text NOT NULL,
    -- When Vigil first knew of the patient. Nothing older can be about them.
    known_since  timestamptz NOT NULL,
    -- By then, any work that had read the patient before the request has ended.
    recheck_at   timestamptz NOT NULL,
    -- The process that took the request had these servers, so a worker without them cannot finish it.
    has_search   boolean NOT NULL,
    has_buckets  boolean NOT NULL,
    -- The names and numbers by which copies are found. Null once it has finished.
    identity     json,
    -- Why the step in hand last failed.
    problem      text NOT NULL DEFAULT '',
    finished_at  timestamptz
);
CREATE INDEX erasures_unfinished ON erasures (id) WHERE finished_at IS NULL;

-- These are kept for good, so that a replayed event is known for that of an erased patient.
CREATE TABLE erased_ids (
    id         uuid PRIMARY KEY,
    erasure_id uuid NOT NULL REFERENCES erasures,
    -- See erasure.idKind.
    kind       text NOT NULL
);
CREATE INDEX erased_ids_of_erasure ON erased_ids (erasure_id);
CREATE INDEX erased_ids_in_lake ON erased_ids (id) WHERE kind IN ('stay', 'notice');

-- Reporting's messages from before erased_at are not applied to this patient. The digest is of the facility's id for them.
CREATE TABLE erased_report_patients (
    facility_id text NOT NULL,
    digest      bytea NOT NULL,
    erased_at   timestamptz NOT NULL,
    PRIMARY KEY (facility_id, digest)
);

CREATE OR REPLACE FUNCTION has_expired(subject uuid) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM expired_stays WHERE encounter_id = subject OR reminder_subject = subject)
    OR EXISTS (SELECT FROM erased_ids WHERE id = subject);
