-- +goose Up
-- What each message said of a drug, a fluid or a sample. What was given is worked out from all of a patient's reports.
-- A report outlives its message, which may expire first.
CREATE TABLE treatment_reports (
    message_id   uuid NOT NULL,
    position     integer NOT NULL,
    encounter_id uuid NOT NULL REFERENCES encounters,
    role         text NOT NULL,
    received_at  timestamptz NOT NULL,
    report       jsonb NOT NULL,
    PRIMARY KEY (message_id, position)
);
CREATE INDEX treatment_reports_stay ON treatment_reports (encounter_id, received_at);

-- Codes of drugs, routes and cultures that were in no set when they came.
CREATE TABLE unlisted_treatment_codes (
    sender    text NOT NULL,
    system    text NOT NULL,
    code      text NOT NULL,
    label     text NOT NULL,
    intravenous boolean NOT NULL,
    seen      bigint NOT NULL,
    last_seen timestamptz NOT NULL,
    PRIMARY KEY (sender, system, code)
);
