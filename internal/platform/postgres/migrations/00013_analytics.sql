-- +goose Up
CREATE INDEX alerts_onset ON alerts (onset_at);
CREATE INDEX sepsis_bundles_time_zero ON sepsis_bundles (time_zero);
