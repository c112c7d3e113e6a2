-- +goose Up
-- A change that is noted ahead of its scores waits until the primary scorer has applied this much of the stay.
ALTER TABLE result_changes ADD COLUMN after_seq bigint NOT NULL DEFAULT 0;
