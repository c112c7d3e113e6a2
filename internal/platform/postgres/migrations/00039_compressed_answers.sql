-- +goose Up
-- Postgres does not compress a row this small, and a receipt would take more room than its readings. The format is S2.
ALTER TABLE idempotency_keys ADD COLUMN compressed boolean NOT NULL DEFAULT false;
