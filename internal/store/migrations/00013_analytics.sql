-- +goose Up
-- An alert that worsens is acknowledged again, and its own row keeps only the latest time.
CREATE TABLE first_acknowledgements (
    alert_id uuid PRIMARY KEY REFERENCES alerts ON DELETE CASCADE,
    at       timestamptz NOT NULL
);

CREATE INDEX alerts_onset ON alerts (onset_at);
CREATE INDEX sepsis_bundles_time_zero ON sepsis_bundles (time_zero);
