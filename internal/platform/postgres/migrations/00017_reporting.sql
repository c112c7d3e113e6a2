-- +goose Up
CREATE TABLE facilities (
    id                text PRIMARY KEY,
    settings          json NOT NULL,
    sealed_secret     bytea,
    version           integer NOT NULL DEFAULT 1,
    -- The version that Temporal's schedules have.
    scheduled_version integer NOT NULL DEFAULT 0,
    created_at        timestamptz NOT NULL,
    -- Its server has asked for no requests until then.
    paused_until      timestamptz NOT NULL DEFAULT 'epoch',
    census_at         timestamptz NOT NULL DEFAULT 'epoch'
);

CREATE TABLE census_stays (
    facility_id    text NOT NULL REFERENCES facilities,
    patient_id     text NOT NULL,
    correlation_id text NOT NULL,
    admitted_at    timestamptz NOT NULL,
    discharged_at  timestamptz,
    -- The discharge has waited out its lag.
    settled        boolean NOT NULL DEFAULT false,
    PRIMARY KEY (facility_id, patient_id, correlation_id)
);
CREATE UNIQUE INDEX census_stays_one_open ON census_stays (facility_id, patient_id) WHERE discharged_at IS NULL;

CREATE TABLE reports (
    id           uuid PRIMARY KEY,
    facility_id  text NOT NULL REFERENCES facilities,
    frequency    text NOT NULL,
    measures     text[] NOT NULL,
    starts_at    timestamptz NOT NULL,
    ends_at      timestamptz NOT NULL,
    regenerates  uuid,
    bypass       boolean NOT NULL,
    -- Without patients of its own, a report has those of the census.
    by_census    boolean NOT NULL,
    request_hash bytea NOT NULL,
    status       text NOT NULL,
    folder       text NOT NULL,
    created_at   timestamptz NOT NULL,
    changed_at   timestamptz NOT NULL
);
CREATE INDEX reports_facility ON reports (facility_id, status);

CREATE TABLE report_entries (
    report_id  uuid NOT NULL REFERENCES reports,
    patient_id text NOT NULL,
    measure    text NOT NULL,
    status     text NOT NULL DEFAULT 'PendingEvaluation',
    -- Only this work may move the entry on.
    work_id    uuid,
    findings   json NOT NULL DEFAULT '{}',
    problem    text NOT NULL DEFAULT '',
    PRIMARY KEY (report_id, patient_id, measure)
);

-- One workflow's job: a patient in a report, a census, or the wait after a discharge.
CREATE TABLE report_work (
    id             uuid PRIMARY KEY,
    facility_id    text NOT NULL REFERENCES facilities,
    report_id      uuid REFERENCES reports,
    patient_id     text NOT NULL,
    correlation_id text NOT NULL,
    event          text NOT NULL,
    phase          text NOT NULL,
    stage          text NOT NULL,
    due_at         timestamptz NOT NULL,
    evaluation     bytea
);

CREATE TABLE acquisition_log (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    work_id        uuid NOT NULL REFERENCES report_work,
    facility_id    text NOT NULL,
    report_id      uuid,
    patient_id     text NOT NULL,
    correlation_id text NOT NULL,
    phase          text NOT NULL,
    query          json NOT NULL,
    status         text NOT NULL DEFAULT 'Pending',
    execution_date timestamptz NOT NULL,
    attempts       integer NOT NULL DEFAULT 0,
    throttled_ms   bigint NOT NULL DEFAULT 0,
    completed_at   timestamptz,
    duration_ms    bigint NOT NULL DEFAULT 0,
    acquired       text[] NOT NULL DEFAULT '{}',
    notes          text[] NOT NULL DEFAULT '{}'
);
CREATE INDEX acquisition_log_work ON acquisition_log (work_id, id);
CREATE INDEX acquisition_log_report ON acquisition_log (report_id, id);
CREATE INDEX acquisition_log_census ON acquisition_log (facility_id) WHERE report_id IS NULL AND status = 'Pending';

CREATE TABLE report_resources (
    work_id    uuid NOT NULL REFERENCES report_work,
    type       text NOT NULL,
    id         text NOT NULL,
    raw        bytea NOT NULL,
    normalized bytea,
    PRIMARY KEY (work_id, type, id)
);

CREATE TABLE facility_references (
    facility_id text NOT NULL REFERENCES facilities,
    type        text NOT NULL,
    id          text NOT NULL,
    raw         bytea NOT NULL,
    fetched_at  timestamptz NOT NULL,
    PRIMARY KEY (facility_id, type, id)
);

CREATE TABLE report_audit (
    number      bigint NOT NULL GENERATED ALWAYS AS IDENTITY UNIQUE,
    event_id    uuid PRIMARY KEY,
    facility_id text NOT NULL,
    event       json NOT NULL
);

-- The version of each case that reporting has acted on.
CREATE TABLE report_cases (
    case_id uuid PRIMARY KEY,
    version integer NOT NULL
);
