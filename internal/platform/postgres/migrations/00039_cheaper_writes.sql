-- +goose Up
-- Postgres does not compress a row this small, and a receipt would take more room than its readings. The format is S2.
ALTER TABLE idempotency_keys ADD COLUMN compressed boolean NOT NULL DEFAULT false;

-- Every round moves a due time. With no index on it, and room on the page, that writes no index entry. The table has a row for each bed.
DROP INDEX observation_rounds_due;
ALTER TABLE observation_rounds SET (fillfactor = 60);
