-- +goose Up
-- Every ward that a stay or the rota has had. Migration 85, which is in Go, fills it.
CREATE TABLE wards (
    -- The name without case or spacing.
    key           text PRIMARY KEY,
    name          text NOT NULL,
    -- As a feed writes it. Empty until one names the ward with a site.
    feed_site     text NOT NULL,
    -- Every name that other tables have it under.
    spellings     text[] NOT NULL,
    -- Spellings that migration 85 replaced, which older events and search documents still have.
    replaced      text[] NOT NULL DEFAULT '{}',
    first_seen_at timestamptz NOT NULL
);
-- Finds "7A" together with "7A (SOUTH)".
CREATE INDEX wards_by_stem ON wards (split_part(key, '(', 1));
