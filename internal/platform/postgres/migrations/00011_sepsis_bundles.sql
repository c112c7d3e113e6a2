-- +goose Up
-- The encounter's alert lock guards its bundles. There is no foreign key: checking
-- one would lock the encounter, which the scorer that opens a bundle never does.
CREATE TABLE sepsis_bundles (
    id                uuid PRIMARY KEY,
    encounter_id      uuid NOT NULL,
    -- Where the patient was when the bundle was opened.
    ward              text NOT NULL,
    protocol          text NOT NULL,
    status            text NOT NULL,
    time_zero         timestamptz NOT NULL,
    elements          jsonb NOT NULL,
    antibiotics_first boolean NOT NULL,
    screen_id         uuid,
    version           bigint NOT NULL,
    opened_at         timestamptz NOT NULL,
    opened_by         text NOT NULL,
    ended_at          timestamptz,
    ended_by          text NOT NULL,
    end_reason        text NOT NULL
);
CREATE UNIQUE INDEX sepsis_bundles_one_open ON sepsis_bundles (encounter_id) WHERE ended_at IS NULL;
CREATE INDEX sepsis_bundles_encounter ON sepsis_bundles (encounter_id, id);
