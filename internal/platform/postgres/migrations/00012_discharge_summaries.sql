-- +goose Up
-- An alert that pages again is acknowledged again; a summary's response time is to the first answer.
ALTER TABLE alerts ADD COLUMN first_acknowledged_at timestamptz;

-- One row for each version. Its content never changes; the encounter's lock guards the rest.
CREATE TABLE discharge_summaries (
    encounter_id     uuid NOT NULL REFERENCES encounters,
    version          integer NOT NULL,
    status           text NOT NULL CHECK (status IN ('draft', 'signed', 'superseded', 'withdrawn')),
    content          json NOT NULL,
    -- How far the chart and the bundles had come when the content was last found to hold.
    chart_seq        bigint NOT NULL,
    bundle_changes   bigint NOT NULL,
    -- The status in which it was last stored and announced; empty before that.
    published_status text NOT NULL DEFAULT '',
    created_at       timestamptz NOT NULL,
    changed_at       timestamptz NOT NULL,
    remind_at        timestamptz NOT NULL,
    signed_at        timestamptz,
    signed_by        text NOT NULL DEFAULT '',
    PRIMARY KEY (encounter_id, version)
);
CREATE UNIQUE INDEX discharge_summaries_one_draft ON discharge_summaries (encounter_id) WHERE status = 'draft';
