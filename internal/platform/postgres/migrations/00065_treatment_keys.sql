-- +goose Up
-- Finds whose treatment an update is about. The table came with the same release, so it is empty.
CREATE INDEX treatment_reports_keys ON treatment_reports USING gin ((report -> 'keys') jsonb_path_ops);
