-- +goose Up
-- What has been reported of a patient's comings and goings. A stay from before this table gets its events when it next changes.
CREATE TABLE stay_events (
    id           uuid PRIMARY KEY,
    patient_id   uuid NOT NULL REFERENCES patients ON DELETE CASCADE,
    -- Null while the event belongs to no stay, as for a discharge that has come before its admission.
    encounter_id uuid,
    -- The event bears on its own stay alone, as those of a backfill do.
    apart        boolean NOT NULL DEFAULT false,
    event        jsonb NOT NULL
);
CREATE INDEX stay_events_patient ON stay_events (patient_id);
CREATE INDEX stay_events_encounter ON stay_events (encounter_id);

-- As of when a patient's name and birth date are known.
CREATE TABLE patient_detail_times (
    patient_id    uuid PRIMARY KEY REFERENCES patients ON DELETE CASCADE,
    name_at       timestamptz NOT NULL,
    birth_date_at timestamptz NOT NULL
);

-- A ward's bare name belongs to the first site that was seen with it.
CREATE TABLE ward_sites (
    ward text PRIMARY KEY,
    site text NOT NULL
);
