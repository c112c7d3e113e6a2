-- +goose Up
-- An erasure's reason is kept for good, and may have none of these.
CREATE TABLE former_names (
    patient_id uuid NOT NULL REFERENCES patients ON DELETE CASCADE,
    name       text NOT NULL
);
CREATE INDEX former_names_patient ON former_names (patient_id);
